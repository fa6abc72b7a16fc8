//! The `shell` and `plugin` commands.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::TargetArgs;
use crate::aws::targets::Target;
use crate::remote::{CommandInput, RemoteCommand};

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
    pub(super) positional_target: Option<Target>,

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
    pub(super) is_line: bool,

    #[command(flatten)]
    pub node: TargetArgs,
}

impl ShellArgs {
    pub fn remote_command(&self) -> Option<RemoteCommand> {
        if self.command.is_empty() {
            None
        } else if self.is_line {
            Some(RemoteCommand::Line(self.command.join(" ")))
        } else {
            Some(RemoteCommand::Argv(self.command.clone()))
        }
    }

    pub fn input(&self) -> CommandInput {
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
pub(super) fn with_bare_words(cli: clap::Command) -> clap::Command {
    cli.mut_subcommand("shell", |shell| {
        shell.mut_arg("command", |words| words.last(false).trailing_var_arg(true))
    })
}

/// Stand in for AWS's session-manager-plugin
#[derive(Debug, Subcommand)]
#[command(after_help = "\
Examples:
  ssm-tunnel plugin install")]
pub enum PluginCommand {
    Install(PluginInstallArgs),
}

/// Link this binary as session-manager-plugin, so that the AWS CLI uses it
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel plugin install
  sudo ssm-tunnel plugin install --dir /usr/local/bin --force")]
pub struct PluginInstallArgs {
    /// The folder for the link, which should be on your PATH [default: the one that holds this binary]
    #[arg(long)]
    pub dir: Option<PathBuf>,

    /// Replace a session-manager-plugin that is there already
    #[arg(long)]
    pub force: bool,
}

fn parameter(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("expected KEY=VALUE")?;
    Ok((key.into(), value.into()))
}
