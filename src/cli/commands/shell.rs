//! `ssm-tunnel shell`

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use clap::Args;
use tracing::info;

use crate::aws::targets::{TAGS_HINT, USER_HINT};
use crate::aws::{Aws, Settings};
use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, ExitCode, StopRequests};
use crate::base::progress::while_connecting;
use crate::base::scope::Scope;
use crate::cli::flags::{PositionalTarget, SavedTargetArgs};
use crate::cli::stopping;
use crate::remote::fleet::{FleetJob, Format};
use crate::remote::{CommandInput, CommandLauncher, OwnStreams, RemoteCommand, ShellJob};
use crate::tunnel::settings::{IdentityArgs, TargetArgs};

const FLEET: &str = "Fleet options";
/// A shell's status for a program that it can't find.
const NOT_FOUND: u8 = 127;

/// Open a shell on a target, or run one command there
///
/// In a shell, type ~. at the start of a line to leave. A command gets stdin, and its stdout, stderr and exit status
/// come back exactly. After --, it gets its arguments as given, with no shell in between. Without --, the words after
/// the target are joined and given to the target's shell, as in ssh. The status is 255 if ssm-tunnel itself fails, or
/// if no status arrives.
///
/// With --all, each line comes after its node's name, and the status is the highest of any node's.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel shell bastion
  ssm-tunnel shell i-0123456789abcdef0 -- systemctl is-active nginx
  ssm-tunnel shell bastion 'df -h | sort -k5'
  ssm-tunnel shell --all tag:Role=web -- systemctl is-active nginx
  ssm-tunnel shell bastion -t -- top
  pg_dump app | ssm-tunnel shell bastion -- psql app
  rsync -a -e 'ssm-tunnel shell' site/ bastion:site/")]
#[command(mut_arg("saved", |flag| flag.conflicts_with("positional_target")))]
pub struct ShellArgs {
    #[command(flatten)]
    pub positional: PositionalTarget,

    #[command(flatten)]
    pub from_file: SavedTargetArgs,

    /// Leave stdin alone, and give the command an empty input
    #[arg(short = 'n', long, conflicts_with = "stdin")]
    pub no_stdin: bool,

    /// Fail if the command can't be given stdin, even when that is a terminal
    #[arg(short = 'i', long, requires = "command", conflicts_with_all = ["tty", "document", "parameters"])]
    pub stdin: bool,

    /// Run the command on a pty, where stderr joins stdout
    #[arg(short = 't', long, requires = "command")]
    pub tty: bool,

    /// ssh's way to name a user, which rsync passes for user@host. It is taken only to say why it can't work.
    #[arg(short = 'l', hide = true, value_name = "USER")]
    pub login_name: Option<String>,

    /// Run this session document
    #[arg(long, value_name = "NAME")]
    pub document: Option<String>,

    /// A parameter for the document; repeat it for more
    #[arg(long = "parameter", value_name = "KEY=VALUE", value_parser = parameter)]
    pub parameters: Vec<(String, String)>,

    /// The command and its arguments [default: a shell]
    #[arg(last = true)]
    pub command: Vec<String>,

    /// Whether the command came with no `--` before it, which takes [`with_bare_words`].
    #[arg(skip)]
    pub is_line: bool,

    #[command(flatten)]
    pub node: TargetArgs,

    #[command(flatten)]
    pub fleet: FleetArgs,
}

#[derive(Debug, Args)]
pub struct FleetArgs {
    /// Run the command on every node that the target matches, or in every task of an ECS service
    #[arg(long, requires = "command", help_heading = FLEET)]
    #[arg(conflicts_with_all = ["any", "stdin", "tty", "document", "parameters"])]
    pub all: bool,

    /// Run it on at most this many nodes at once [default: all of them]
    #[arg(long, value_name = "N", requires = "all", help_heading = FLEET)]
    parallel: Option<NonZeroUsize>,

    /// Print a line of JSON for each node once it has finished, with its id, status and output
    #[arg(long, requires = "all", help_heading = FLEET)]
    json: bool,
}

pub async fn run(args: ShellArgs, identity: IdentityArgs, scope: &Scope) -> Result<ExitCode> {
    let settings = identity.resolve()?;
    if let Some(user) = &args.login_name {
        return Err(Kind::Usage.because(format!("can't log in as {user}")).hint(USER_HINT).into());
    }
    args.check_bare_words()?;
    let mut stops = stopping::watch()?;
    let status = match args.remote_command() {
        Some(command) if args.fleet.all => on_every_node(command, &args, settings, scope, &mut stops).await,
        _ => on_one_node(&args, settings, scope, &mut stops).await,
    };
    stopping::exit_on_interrupt(stops);
    if let (Ok(NOT_FOUND), Some(line)) = (&status, args.line_taken_for_a_program()) {
        info!(
            "hint: after --, that is one program's name; for the target's shell to read {line}, leave out the --"
        );
    }
    status.map(ExitCode::from).map_err(stopping::if_stdout_closed)
}

async fn on_one_node(
    args: &ShellArgs,
    settings: Settings,
    scope: &Scope,
    stops: &mut StopRequests,
) -> Result<u8> {
    let document = args.document.clone();
    let job =
        ShellJob::new(args.remote_command(), args.tty, args.input(), document, args.parameters.clone())?;
    let target = args.node.required()?;
    let start = async { job.start(&args.launcher(&Aws::load(settings).await?, scope)?).await };
    let text = format!("Connecting to {target}");
    let started = stopping::unless(stops.next(), while_connecting(&text, start)).await?;
    started.wait(&target, &mut OwnStreams, stops).await
}

async fn on_every_node(
    command: RemoteCommand,
    args: &ShellArgs,
    settings: Settings,
    scope: &Scope,
    stops: &mut StopRequests,
) -> Result<u8> {
    args.input().require_none("--all gives the command no input").context("can't run the command")?;
    let target = args.node.required()?;
    let wait = args.node.wait.unwrap_or_default();
    let find = async {
        let aws = Aws::load(settings).await?;
        Ok((aws.fleet(&target, wait).await?, aws))
    };
    let text = format!("Looking for {target}");
    let (nodes, aws) = stopping::unless(stops.next(), while_connecting(&text, find)).await?;
    let job = FleetJob {
        command,
        nodes,
        format: if args.fleet.json { Format::Json } else { Format::Lines },
        parallel: args.fleet.parallel.map_or(usize::MAX, usize::from),
        waits_for_offline: !wait.is_zero(),
    };
    job.run(&args.launcher(&aws, scope)?, stops).await
}

impl ShellArgs {
    fn launcher(&self, aws: &Aws, scope: &Scope) -> Result<CommandLauncher> {
        let wait = self.node.wait.unwrap_or_default();
        Ok(CommandLauncher::new(aws.clone(), self.node.required()?, self.node.reason.clone(), wait, scope))
    }

    /// Refuses bare words that may start with a second target. A shell would fail to run that, and go on after a `;`.
    fn check_bare_words(&self) -> Result<(), Failure> {
        let words = if self.is_line { &self.command[..] } else { &[] };
        match words {
            [first, ..] if first.starts_with("tag:") => {
                Err(Kind::Usage.because(format!("{first} would be taken for the command")).hint(TAGS_HINT))
            }
            [first, _, ..] if self.fleet.all => Err(Kind::Usage
                .because(format!("can't tell whether {first} is a second target or the command"))
                .hint("--all takes one target, and then a command that is after -- or in quotes")),
            _ => Ok(()),
        }
    }

    /// The command, quoted, if it came after `--` as one word that has spaces.
    fn line_taken_for_a_program(&self) -> Option<String> {
        match &self.command[..] {
            [word] if !self.is_line && word.contains(char::is_whitespace) => {
                Some(os::quote_for_shell(word).to_string())
            }
            _ => None,
        }
    }

    fn remote_command(&self) -> Option<RemoteCommand> {
        if self.command.is_empty() {
            None
        } else if self.is_line {
            Some(RemoteCommand::Line(self.command.join(" ")))
        } else {
            Some(RemoteCommand::Argv(self.command.clone()))
        }
    }

    fn input(&self) -> CommandInput {
        if self.no_stdin {
            CommandInput::None
        } else if self.stdin {
            CommandInput::Required
        } else {
            CommandInput::Stdin
        }
    }
}

/// Changes the grammar so that a command starts at the first word after the target, as in ssh. To clap, one argument
/// can't come both that way and after `--`.
pub fn with_bare_words(cli: clap::Command) -> clap::Command {
    cli.mut_subcommand("shell", |shell| {
        shell.mut_arg("command", |words| words.last(false).trailing_var_arg(true))
    })
}

fn parameter(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.into(), value.into())),
        _ => Err("expected KEY=VALUE".into()),
    }
}
