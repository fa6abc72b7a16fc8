//! Reads this process's arguments, where that takes more than clap does by itself.

use std::env;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches};

use super::Cli;
use super::commands::{self, Command, shell};
use super::tips;
use super::unused::GivenFlags;

/// Parses this process's arguments. As in the AWS CLI, the last of a repeated global flag counts, and an empty profile
/// or region is none: scripts pass variables that may not be set.
pub fn parse() -> Result<Cli, clap::Error> {
    let mut command = grammar();
    let mut matches = command.try_get_matches_from_mut(env::args_os());
    let has_stray_word = matches.as_ref().is_err_and(|error| stray_word(error).is_some());
    let has_bare_words = has_stray_word && subcommand().as_deref() == Some("shell");
    if has_bare_words {
        command = shell::with_bare_words(grammar());
        matches = command.try_get_matches_from_mut(env::args_os());
    }
    if matches.as_ref().is_err_and(clap::Error::use_stderr) {
        fail_any_reader(&command);
    }
    let matches = matches.map_err(tips::add)?;
    let mut cli = Cli::from_arg_matches(&matches).map_err(|error| error.format(&mut command))?;
    if let Command::Shell(args) = &mut cli.command {
        args.is_line = has_bare_words;
    }
    cli.given = GivenFlags::of(&command, &matches);

    let identity = &mut cli.global.identity;
    identity.drops_profile = identity.profile.take_if(|name| name.is_empty()).is_some();
    identity.region.take_if(|name| name.is_empty());
    if cli.global.aws_cli.debug {
        cli.global.verbose = cli.global.verbose.max(1);
    }
    Ok(cli)
}

/// Whether the command line, even if it is wrong, is for a command that exits with another program's status.
pub fn runs_a_program() -> bool {
    matches!(subcommand().as_deref(), Some("exec" | "shell"))
}

/// Makes the shell that reads `env` fail too, even for a mistake that comes before that word.
fn fail_any_reader(grammar: &clap::Command) {
    let first_command = || env::args_os().skip(1).find(|word| grammar.find_subcommand(word).is_some());
    match understood_part() {
        Some((name, understood)) if name == "env" => commands::env::fail_reader(&understood),
        None if first_command().is_some_and(|word| word == "env") => {
            commands::env::fail_reader(&ArgMatches::default());
        }
        _ => {}
    }
}

pub(super) fn grammar() -> clap::Command {
    Cli::command().mut_args(let_the_last_count)
}

fn let_the_last_count(flag: Arg) -> Arg {
    let has_one_value = matches!(flag.get_action(), ArgAction::Set | ArgAction::SetTrue);
    if !has_one_value || !flag.is_global_set() {
        return flag;
    }
    let id = flag.get_id().clone();
    flag.overrides_with(id)
}

/// Returns the command that the command line names, even if the rest is wrong.
pub(super) fn subcommand() -> Option<String> {
    understood_part().map(|(name, _)| name)
}

/// Returns the command that the command line names, and its arguments up to any mistake.
fn understood_part() -> Option<(String, ArgMatches)> {
    let matches = Cli::command().args_override_self(true).ignore_errors(true).try_get_matches();
    matches.ok()?.remove_subcommand()
}

/// Returns the word that an error is about, if it is neither a flag nor expected.
fn stray_word(error: &clap::Error) -> Option<&str> {
    match error.get(ContextKind::InvalidArg) {
        Some(ContextValue::String(word))
            if error.kind() == ErrorKind::UnknownArgument && !word.starts_with('-') =>
        {
            Some(word)
        }
        _ => None,
    }
}
