//! Errors that the user can act on, and the exit code that each one leads to.

use std::error::Error;

use serde::{Deserialize, Deserializer, Serialize};

use super::cause::Cause;

/// The exit code for our own failures in commands that pass on another program's status, as ssh does.
pub const OWN_FAILURE: u8 = 255;

/// An error that says what failed, on what, and what to try. It can be cloned, because one failed session may be the
/// answer to many waiting connections.
#[derive(Debug, Clone, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
pub struct Failure {
    pub kind: Kind,
    pub message: String,
    /// A hint that suits every front end. To show a hint, use [`Self::advice`].
    pub hint: Option<String>,
    #[serde(default, deserialize_with = "known_cause")]
    pub cause: Option<Cause>,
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
    /// The credentials work, but are not in the account that the user has named.
    WrongAccount,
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
            Self::Credentials | Self::Denied | Self::WrongAccount => 3,
            Self::TargetAbsent | Self::TargetAmbiguous => 4,
            Self::Destination => 5,
            Self::Bind => 6,
            Self::Unreachable | Self::Throttled | Self::Lost => 7,
        }
    }

    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { kind: self, message: message.into(), hint: None, cause: None }
    }
}

impl Failure {
    /// Says what to try, in words that name no flag or attribute. A hint that would name one needs a [`Cause`].
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Says what else to try, after any advice that it has.
    pub fn or_try(self, alternative: &str) -> Self {
        match self.advice() {
            Some(advice) => self.hint(format!("{advice}; or {alternative}")),
            None => self.hint(alternative),
        }
    }

    /// Names the cause, whose hint takes the place of any earlier one.
    pub fn caused_by(self, cause: Cause) -> Self {
        Self { hint: None, cause: Some(cause), ..self }
    }

    /// What to try: the failure's own hint, or else the front end's for its cause.
    pub fn advice(&self) -> Option<String> {
        match &self.hint {
            Some(hint) => Some(hint.clone()),
            None => self.cause.as_ref()?.hint(),
        }
    }

    /// Puts what we were doing in front of what went wrong.
    pub fn context(self, context: impl std::fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// The message, and below it the hint.
    pub fn explained(&self) -> String {
        match self.advice() {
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

/// Reads a cause. A tunnel of another version may name one that we don't know, and must still be listed.
fn known_cause<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Cause>, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    Ok(serde_json::from_value(value).ok())
}

/// An error, its source, and so on down.
pub fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// The innermost cause, which is the one that says something in the AWS SDK's long chains.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_read_whether_its_cause_is_known_unknown_or_missing() {
        let sent = serde_json::to_string(&Kind::Lost.because("cut").caused_by(Cause::ReplyCutOff)).unwrap();
        for (json, cause) in [
            (sent.as_str(), Some(Cause::ReplyCutOff)),
            (r#"{"kind": "Lost", "message": "cut", "hint": null, "cause": {"Newer": {"a": 1}}}"#, None),
            (r#"{"kind": "Lost", "message": "cut", "hint": "try again"}"#, None),
        ] {
            let failure: Failure = serde_json::from_str(json).unwrap();
            assert_eq!(failure.message, "cut");
            assert_eq!(failure.cause, cause);
        }
    }
}
