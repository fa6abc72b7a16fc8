//! The command line, which is also the source of `man/` and `completions/`.

pub mod commands;
pub mod display;
mod flags;
#[cfg(test)]
mod generated;
pub mod hints;
mod saved;
mod unused;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, Parser};

use commands::{Command, shell};
use flags::GlobalArgs;
use unused::GivenFlags;

/// Reach private AWS hosts through Session Manager, with no AWS CLI or plugin
#[derive(Debug, Parser)]
#[command(
    name = "ssm-tunnel",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  ssm-tunnel forward --target i-0123456789abcdef0 --remote-host db.internal \\
      --port 5432
  ssh -o ProxyCommand='ssm-tunnel stdio --target %h --port %p' \\
      ec2-user@i-0123456789abcdef0
  ssm-tunnel eks get-token --cluster-name prod"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    #[command(flatten)]
    pub global: GlobalArgs,

    #[arg(skip)]
    pub given: GivenFlags,
}

/// Parses this process's arguments. As in the AWS CLI, the last of a repeated global flag counts, and an empty profile
/// or region is none: scripts pass variables that may not be set.
pub fn parse() -> Result<Cli, clap::Error> {
    let last_counts = |flag: Arg| match flag.get_action() {
        ArgAction::Set | ArgAction::SetTrue if flag.is_global_set() => {
            let id = flag.get_id().clone();
            flag.overrides_with(id)
        }
        _ => flag,
    };
    let grammar = || Cli::command().mut_args(last_counts);
    let mut command = grammar();
    let mut matches = command.try_get_matches_from_mut(std::env::args_os());
    let has_bare_words =
        matches.as_ref().is_err_and(is_stray_word) && subcommand().as_deref() == Some("shell");
    if has_bare_words {
        command = shell::with_bare_words(grammar());
        matches = command.try_get_matches_from_mut(std::env::args_os());
    }
    let matches = matches.map_err(with_target_tip)?;
    let mut cli = Cli::from_arg_matches(&matches).map_err(|error| error.format(&mut command))?;
    if let Command::Shell(args) = &mut cli.command {
        args.is_line = has_bare_words;
        if let Some(target) = args.positional_target.take() {
            args.node.target = Some(target);
        }
    }
    cli.given = GivenFlags::of(&command, &matches);
    let global = &mut cli.global;
    global.drops_profile = global.profile.take_if(|name| name.is_empty()).is_some();
    global.region.take_if(|name| name.is_empty());
    global.verbose = global.verbose.max(global.aws_cli.debug.into());
    Ok(cli)
}

fn is_stray_word(error: &clap::Error) -> bool {
    let Some(ContextValue::String(word)) = error.get(ContextKind::InvalidArg) else { return false };
    error.kind() == ErrorKind::UnknownArgument && !word.starts_with('-')
}

/// Adds a tip to the error for a stray word that may be a target, since `shell` takes one that way.
fn with_target_tip(mut error: clap::Error) -> clap::Error {
    if let (ErrorKind::UnknownArgument, Some(ContextValue::String(word))) =
        (error.kind(), error.get(ContextKind::InvalidArg))
        && !word.starts_with('-')
        && !std::env::args_os().any(|it| it.as_encoded_bytes().starts_with(b"--target"))
        && matches!(subcommand().as_deref(), Some("forward" | "stdio" | "doctor"))
    {
        let tip = format!("if that is the target, write '--target {word}'");
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

/// Whether the command line, even if it is wrong, is for a command that exits with another program's status.
pub fn runs_a_program() -> bool {
    matches!(subcommand().as_deref(), Some("exec" | "shell"))
}

/// The command that the command line names, even if the rest is wrong.
fn subcommand() -> Option<String> {
    let matches = Cli::command().args_override_self(true).ignore_errors(true).try_get_matches();
    matches.ok()?.subcommand_name().map(Into::into)
}
