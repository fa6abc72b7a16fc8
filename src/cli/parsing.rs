//! Reads this process's arguments, where that takes more than clap does by itself.

use std::env;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches};

use super::Cli;
use super::commands::{Command, shell};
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
    let matches = matches.map_err(with_tip)?;
    let mut cli = Cli::from_arg_matches(&matches).map_err(|error| error.format(&mut command))?;
    if let Command::Shell(args) = &mut cli.command {
        args.finish_parsing(has_bare_words);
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

fn grammar() -> clap::Command {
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
fn subcommand() -> Option<String> {
    let matches = Cli::command().args_override_self(true).ignore_errors(true).try_get_matches();
    matches.ok()?.subcommand_name().map(Into::into)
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

fn with_tip(mut error: clap::Error) -> clap::Error {
    if let Some(tip) = target_tip(&error).or_else(command_tip) {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

/// Returns the tip for a stray word that may be a target, since `shell` takes one that way.
fn target_tip(error: &clap::Error) -> Option<String> {
    let word = stray_word(error)?;
    let takes_a_target = matches!(subcommand().as_deref(), Some("forward" | "stdio" | "doctor"));
    if !takes_a_target || has_target_flag() {
        return None;
    }
    Some(format!("if that is the target, write '--target {word}'"))
}

/// Returns the tip for `shell --target T echo hi`, where the command's first word is taken for a second target.
fn command_tip() -> Option<String> {
    let matches = shell::with_bare_words(grammar()).ignore_errors(true).try_get_matches().ok()?;
    let arguments = matches.subcommand_matches("shell")?;
    let follows_the_flag = arguments.index_of("positional_target")? > arguments.index_of("target")?;
    let words: Vec<_> = env::args_os().collect();
    if !follows_the_flag || words.iter().any(|word| word == "--") {
        return None;
    }
    // The rest is taken as it was typed, since some of it may have been read as our own flags.
    let first = arguments.get_raw("positional_target")?.next()?;
    let start = words.windows(2).position(|pair| pair[1] == first && pair[0] != "--target")? + 1;
    let command = shell_words::join(words[start..].iter().map(|word| word.to_string_lossy()));
    Some(format!("if that is the command, write '-- {command}'"))
}

fn has_target_flag() -> bool {
    env::args_os().any(|word| word.as_encoded_bytes().starts_with(b"--target"))
}
