//! `ssm-tunnel shell`

use anyhow::Result;
use clap::Args;

use crate::aws::Aws;
use crate::aws::targets::{Selector, Target};
use crate::base::failure::{Failure, Kind};
use crate::base::os::ExitCode;
use crate::base::progress::while_connecting;
use crate::base::scope::Scope;
use crate::cli::stopping;
use crate::remote::{CommandInput, CommandLauncher, RemoteCommand, ShellJob};
use crate::tunnel::settings::{IdentityArgs, TargetArgs};

const USER_HINT: &str =
    "Session Manager chooses the user, so leave the user out, and use sudo to act as another";

/// Open a shell on a target, or run one command there
///
/// In a shell, type ~. at the start of a line to leave. A command gets stdin, and its stdout, stderr and exit status
/// come back exactly. After --, it gets its arguments as given, with no shell in between. Without --, the words after
/// the target are joined and given to the target's shell, as in ssh. The status is 255 if ssm-tunnel itself fails, or
/// if no status arrives.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel shell bastion
  ssm-tunnel shell i-0123456789abcdef0 -- systemctl is-active nginx
  ssm-tunnel shell bastion 'df -h | sort -k5'
  ssm-tunnel shell bastion -t -- top
  pg_dump app | ssm-tunnel shell bastion -- psql app
  rsync -a -e 'ssm-tunnel shell' site/ bastion:site/")]
pub struct ShellArgs {
    /// The same as --target
    #[arg(value_name = "TARGET", value_parser = Target::parse, conflicts_with = "target")]
    positional_target: Option<Target>,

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

    /// Whether the command came with no `--` before it.
    #[arg(skip)]
    is_line: bool,

    #[command(flatten)]
    pub node: TargetArgs,
}

pub async fn run(args: ShellArgs, identity: IdentityArgs, scope: &Scope) -> Result<ExitCode> {
    let settings = identity.resolve()?;
    if let Some(user) = &args.login_name {
        return Err(Kind::Usage.because(format!("can't log in as {user}")).hint(USER_HINT).into());
    }
    let job = ShellJob::new(args.remote_command(), args.tty, args.input(), args.document, args.parameters)?;
    let target = args.node.required()?;
    let start = async {
        let aws = Aws::load(settings).await?;
        let wait = args.node.wait.unwrap_or_default();
        let launcher = CommandLauncher::new(aws, target.clone(), args.node.reason, wait, scope);
        job.start(&launcher).await.map_err(|error| with_user_hint(error.into(), &target).into())
    };
    let text = format!("Connecting to {target}");
    let mut stops = stopping::watch()?;
    let status = match stopping::unless(stops.next(), while_connecting(&text, start)).await {
        Ok(started) => started.wait(&target, &mut stops).await.map_err(stopping::if_stdout_closed),
        Err(error) => Err(error),
    };
    stopping::exit_on_interrupt(stops);
    status.map(ExitCode::from)
}

/// Explains a target that was not found and looks like ssh's `user@host`. It is looked up first, since a name may have
/// an `@`.
fn with_user_hint(failure: Failure, target: &Target) -> Failure {
    match &target.selector {
        Selector::Name(name) if failure.kind == Kind::TargetAbsent && name.contains('@') => {
            failure.hint(USER_HINT)
        }
        _ => failure,
    }
}

impl ShellArgs {
    /// Completes the arguments once they are parsed. `is_line` says whether that took [`with_bare_words`].
    pub fn finish_parsing(&mut self, is_line: bool) {
        self.is_line = is_line;
        if let Some(target) = self.positional_target.take() {
            self.node.target = Some(target);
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
