//! Tips for a command line that is wrong. Those who come from ssh, Docker or the AWS CLI guess at a meaning, where
//! clap's own tips go by spelling, and so would often mislead them.

use std::env;

use clap::error::{ContextKind, ContextValue, ErrorKind};

use super::commands::shell;
use super::parsing::{grammar, subcommand};

/// How alike two words must be for one to be taken for a slip of the other, from 0 to 1.
const MIN_LIKENESS: f64 = 0.6;
const REVERSE_FORWARD: &str =
    "Session Manager has no reverse forward, but `ssh -R` works over it; `ssm-tunnel ssh-config` sets ssh up";

/// Gives an error our tip in place of clap's, or takes away one of clap's that is unlikely to be right.
pub fn add(mut error: clap::Error) -> clap::Error {
    let command = subcommand().unwrap_or_default();
    let tip = match error.kind() {
        ErrorKind::InvalidSubcommand => {
            let word = text_of(&error, ContextKind::InvalidSubcommand);
            keep_only_slips(&mut error, ContextKind::SuggestedSubcommand, &word);
            for_command(&command, &word).map(String::from)
        }
        ErrorKind::UnknownArgument => {
            let flag = text_of(&error, ContextKind::InvalidArg);
            keep_only_slips(&mut error, ContextKind::SuggestedArg, &flag);
            // clap says how to pass the flag as a value, and only a file's name is likely to start with a dash.
            if command != "cp" {
                error.remove(ContextKind::Suggested);
            }
            for_flag(&command, &flag).map(String::from).or_else(command_tip)
        }
        _ => command_tip(),
    };
    if let Some(tip) = tip {
        error.remove(ContextKind::SuggestedSubcommand);
        error.remove(ContextKind::SuggestedArg);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

fn for_command(parent: &str, word: &str) -> Option<&'static str> {
    Some(match word {
        _ if !parent.is_empty() => return None,
        "down" | "kill" | "close" | "disconnect" => {
            "`ssm-tunnel stop NAME` ends a tunnel, and `stop --all` ends every one"
        }
        "ls" | "list" | "ps" => {
            "`ssm-tunnel status` lists the running tunnels, `up --list` the saved ones, and `targets` the nodes"
        }
        "connect" | "open" | "start" | "start-session" | "ssm" => {
            "`ssm-tunnel shell TARGET` opens a shell, `forward TARGET --port PORT` a port, and `up NAME` a saved tunnel"
        }
        "ssh" => "`ssm-tunnel shell TARGET` opens a shell, and `ssh-config` sets up ssh itself",
        "scp" | "copy" => "`ssm-tunnel cp FILE TARGET:PATH` copies files",
        "restart" => "`ssm-tunnel up NAME --restart` restarts a saved tunnel",
        _ => return None,
    })
}

fn for_flag(command: &str, flag: &str) -> Option<&'static str> {
    Some(match (command, flag) {
        ("forward" | "exec" | "stdio" | "doctor", "--host" | "--hostname") => {
            "--remote-host is the host to reach, and --target is the node to go through"
        }
        ("shell" | "cp" | "ssh-config", "--host" | "--hostname") => "--target names the node",
        ("rds", "--host") => "--hostname is the database's host",
        ("forward" | "up", "-d" | "-f" | "--background" | "--daemon") => "--detach goes into the background",
        ("forward" | "exec" | "stdio" | "shell", "-R") => REVERSE_FORWARD,
        ("cp", "-R") => "-r copies folders",
        ("stdio" | "shell", "-L" | "-D") => "`ssm-tunnel forward` takes -L and -D",
        ("forward", "--tunnel" | "--config") => "`ssm-tunnel up NAME` starts a saved tunnel",
        ("up" | "status" | "logs" | "env" | "stop", "--tunnel" | "--name") => {
            "give the tunnel's name by itself"
        }
        (_, "--document-name") => "--document names a session document",
        _ => return None,
    })
}

fn text_of(error: &clap::Error, kind: ContextKind) -> String {
    error.get(kind).map(ToString::to_string).unwrap_or_default()
}

/// Keeps those of clap's suggestions that `written` is a slip or a part of. An alias that help hides is never offered.
fn keep_only_slips(error: &mut clap::Error, kind: ContextKind, written: &str) {
    let mut words = match error.remove(kind) {
        Some(ContextValue::String(word)) => vec![word],
        Some(ContextValue::Strings(words)) => words,
        _ => return,
    };
    let grammar = grammar();
    let written = written.trim_start_matches('-');
    words.retain(|word| {
        let is_alias = grammar.find_subcommand(word).is_some_and(|command| command.get_name() != word);
        let word = word.trim_start_matches('-');
        let is_like = strsim::normalized_damerau_levenshtein(written, word) >= MIN_LIKENESS;
        !is_alias && (is_like || word.starts_with(written))
    });
    if !words.is_empty() {
        error.insert(kind, ContextValue::Strings(words));
    }
}

/// Returns the tip for `shell --target T echo hi`, where the command's first word is taken for a second target.
fn command_tip() -> Option<String> {
    let matches = shell::with_bare_words(grammar()).ignore_errors(true).try_get_matches().ok()?;
    let arguments = matches.subcommand_matches("shell")?;
    let flag_index = arguments.index_of("target").or(arguments.index_of("saved"))?;
    let follows_the_flag = arguments.index_of("positional_target")? > flag_index;
    let words: Vec<_> = env::args_os().collect();
    if !follows_the_flag || words.iter().any(|word| word == "--") {
        return None;
    }
    // The rest is taken as it was typed, since some of it may have been read as our own flags.
    let first = arguments.get_raw("positional_target")?.next()?;
    let start = words
        .windows(2)
        .position(|pair| pair[1] == first && pair[0] != "--target" && pair[0] != "--tunnel")?
        + 1;
    let command = shell_words::join(words[start..].iter().map(|word| word.to_string_lossy()));
    Some(format!("if that is the command, write '-- {command}'"))
}
