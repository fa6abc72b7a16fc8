//! Why a script did not start, which decides whether its command may be run in another way.

use crate::base::failure::{Failure, Kind};

/// A word in every error from PowerShell, whatever the machine's language.
const POWERSHELL_ERROR: &str = "FullyQualifiedErrorId";
/// What the agent says of a program that it can't start, with a pty and without.
const AGENT_ERRORS: [&str; 2] = ["Unable to start command", "Error occurred starting the command"];
/// What `unfit` in `script.sh` says.
const TOOL_ERRORS: [&str; 2] = [" is not installed", " is not usable"];

/// The failure of a script's start.
pub enum StartError {
    /// AWS denied the call that starts the session, so nothing ran.
    Denied(Failure),
    /// The target can't run the script, and has run none of the command.
    Unfit(Lack, Failure),
    /// Any other failure, after which no other way is tried.
    Failed(Failure),
}

/// What keeps a target from running a script.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lack {
    /// A program that the script needs is missing or unusable.
    Tool,
    /// It has no `sh`.
    Shell,
    /// It runs Windows.
    Posix,
}

impl StartError {
    /// Explains the `failure` of a script that never got ready, by what the target has `printed`.
    pub fn explain(failure: Failure, printed: &[u8]) -> Self {
        let printed = String::from_utf8_lossy(printed);
        let printed = printed.trim();
        if printed.contains(POWERSHELL_ERROR) {
            let failure = Kind::Other
                .because("the target runs Windows, and this needs a POSIX shell there")
                .hint("use scp or ssh, which `ssm-tunnel ssh-config` sets up");
            return Self::Unfit(Lack::Posix, failure);
        }
        let said = if printed.is_empty() { &failure.message } else { printed };
        let refusal =
            Kind::Other.because(said).hint("the target needs a POSIX shell, with GNU's tools or BusyBox's");
        if AGENT_ERRORS.iter().any(|error| printed.contains(error) || failure.message.contains(error)) {
            Self::Unfit(Lack::Shell, refusal)
        } else if TOOL_ERRORS.iter().any(|error| printed.contains(error)) {
            Self::Unfit(Lack::Tool, refusal)
        } else if printed.is_empty() {
            Self::Failed(failure)
        } else {
            Self::Failed(refusal)
        }
    }

    /// Explains a session that did not open, as one doesn't whose program is missing.
    pub fn before_output(self) -> Self {
        match self {
            Self::Failed(failure) => Self::explain(failure, b""),
            other => other,
        }
    }
}

impl From<Failure> for StartError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<StartError> for Failure {
    fn from(error: StartError) -> Self {
        match error {
            StartError::Denied(failure) | StartError::Unfit(_, failure) | StartError::Failed(failure) => {
                failure
            }
        }
    }
}
