//! A command and its input, as the user gave them.

use super::quote::quote;
use super::start::Lack;
use crate::base::failure::{Failure, Kind};
use crate::base::os;

/// The characters that mean something only to a shell.
const SHELL_SYNTAX: &str = "|&;<>()$`*?[~#\n";

/// A command to run on the target.
#[derive(Clone)]
pub enum RemoteCommand {
    /// A program and its exact arguments.
    Argv(Vec<String>),
    /// A line for the target's shell, as ssh takes one.
    Line(String),
}

/// What a command gets on its stdin.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommandInput {
    /// Our stdin. Where no input can be passed, a terminal is taken to have none.
    Stdin,
    /// Our stdin, even if it is a terminal.
    Required,
    /// An empty input.
    None,
}

impl RemoteCommand {
    /// The arguments on a target that has `sh`.
    pub(super) fn argv(&self) -> Vec<String> {
        match self {
            Self::Argv(argv) => argv.clone(),
            Self::Line(line) => vec!["sh".into(), "-c".into(), line.clone()],
        }
    }

    /// The parameter for a document of the user's own, which decides how it is read.
    pub(super) fn parameter(&self) -> String {
        match self {
            Self::Argv(argv) => quote(argv),
            Self::Line(line) => line.clone(),
        }
    }

    /// The parameter for one of AWS's documents, on a target that can't run our scripts.
    pub(super) fn bare(&self, lack: Lack) -> Result<String, Failure> {
        match (self, lack) {
            (Self::Argv(_), _) | (_, Lack::Tool) => Ok(quote(&self.argv())),
            // PowerShell joins its arguments again.
            (Self::Line(line), Lack::Posix) => {
                let words: Vec<_> = line.split(' ').collect();
                Ok(quote(&words))
            }
            (Self::Line(line), Lack::Shell) => match shell_words::split(line) {
                Ok(words) if !line.contains(|it| SHELL_SYNTAX.contains(it)) => Ok(quote(&words)),
                _ => Err(Kind::Usage
                    .because("the target has no shell to read the command")
                    .hint("put -- before a program and its arguments")),
            },
        }
    }
}

impl CommandInput {
    /// Fails if there is input, which can't be passed for this `reason`.
    pub fn require_none(self, reason: &str) -> Result<(), Failure> {
        let has_input = match self {
            Self::Stdin => os::has_piped_input(),
            Self::Required => true,
            Self::None => false,
        };
        if has_input {
            return Err(Kind::Usage
                .because(format!("stdin can't be passed to it, so it was not started: {reason}"))
                .hint("pass -n if the command needs no input"));
        }
        Ok(())
    }
}
