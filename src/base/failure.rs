//! Errors that the user can act on, and the exit code that each one leads to.

use std::error::Error;

use serde::{Deserialize, Serialize};

/// The exit code for our own failures in commands that pass on another program's status, as ssh does.
pub const OWN_FAILURE: u8 = 255;

/// An error that says what failed, on what, and what to try. It can be cloned, because one failed session may be the
/// answer to many waiting connections.
#[derive(Debug, Clone, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
pub struct Failure {
    pub kind: Kind,
    pub message: String,
    pub hint: Option<String>,
}

/// The class of a failure, which gives the exit code and decides what is retried.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Other,
    /// Bad arguments or configuration.
    Usage,
    /// Credentials that are missing, expired or not recognised.
    Credentials,
    Denied,
    /// The target isn't there or isn't online, though it may be soon.
    TargetAbsent,
    TargetAmbiguous,
    Destination,
    Bind,
    Unreachable,
    Throttled,
    /// The session was lost for good.
    Lost,
}

impl Kind {
    /// The process's exit code. Scripts depend on these numbers.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Other => 1,
            Self::Usage => 2,
            Self::Credentials | Self::Denied => 3,
            Self::TargetAbsent | Self::TargetAmbiguous => 4,
            Self::Destination => 5,
            Self::Bind => 6,
            Self::Unreachable | Self::Throttled | Self::Lost => 7,
        }
    }

    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { kind: self, message: message.into(), hint: None }
    }
}

impl Failure {
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Puts what we were doing in front of what went wrong.
    pub fn context(self, context: impl std::fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// The message, and below it the hint.
    pub fn explained(&self) -> String {
        match &self.hint {
            Some(hint) => format!("{}\nhint: {hint}", self.message),
            None => self.message.clone(),
        }
    }

    /// The outermost failure among an error's causes.
    pub fn within<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a Self> {
        causes(error).find_map(|cause| cause.downcast_ref())
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let message = format!("{error:#}");
        match Self::within(error.as_ref()) {
            Some(failure) => Self { message, ..failure.clone() },
            None => Kind::Other.because(message),
        }
    }
}

/// An error, its source, and so on down.
pub fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// The innermost cause, which is the one that says something in the AWS SDK's long chains.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}
