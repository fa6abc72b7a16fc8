//! A session that runs no script of ours, so that all we learn of it is what the agent tells.

use anyhow::{Context, Result, bail};
use tracing::info;

use super::CommandInput;
use super::attach::{AttachEnd, AttachMode, attach_to};
use super::document::SessionDocument;
use super::ends::{CommandOutput, Stops};
use crate::aws::targets::Target;
use crate::base::failure::{Kind, OWN_FAILURE};
use crate::base::os;
use crate::protocol::{SessionType, StreamEnd};
use crate::tunnel::transport::session::Session;

/// What must be true of a session's end for it to be a success.
#[derive(Clone, Copy)]
pub struct ExpectedEnd {
    /// Whether an exit status must have come.
    pub status: bool,
    /// Whether its output must be UTF-8, because it is not for a terminal and the agent alters anything else.
    pub text: bool,
}

/// Attaches to the session that runs `document`, and returns the status to exit with.
pub async fn wait(
    session: &Session,
    document: &SessionDocument,
    input: CommandInput,
    target: &Target,
    sink: &mut impl CommandOutput,
    stops: &mut impl Stops,
) -> Result<u8> {
    let session_type = session.agent().session_type;
    if session_type == SessionType::Port {
        bail!(Kind::Usage.because("that document forwards a port").hint("use `forward` or `stdio`"));
    }
    let is_command = session_type == SessionType::Command;
    let separates_streams = document.separates_streams();
    let mode = if separates_streams.is_some() { AttachMode::OutputOnly } else { AttachMode::for_pty(input) };
    let expected = ExpectedEnd {
        // Another document may have no way to report a status, but a failed command must not look like success.
        status: separates_streams.unwrap_or(is_command && document.has_command),
        text: is_command || separates_streams.is_some(),
    };
    // Only the handshake shows that a document of the user's own has no pty, and by then its command is running.
    let drops_input = is_command && input != CommandInput::None && os::has_piped_input();
    let ending = attach_to(sink, session, mode, stops).await.context("can't use the terminal")?;
    let status = conclude(ending, expected, target)?;
    if status == 0 && drops_input {
        let failure = Kind::Usage.because("the command ran without stdin, which that document can't pass");
        bail!(failure.hint("pass -n if the command needs no input"));
    }
    Ok(status)
}

/// The status to exit with after an attached session.
pub fn conclude(ending: AttachEnd, expected: ExpectedEnd, target: &Target) -> Result<u8> {
    match ending {
        AttachEnd::Finished(status) => Ok(status),
        AttachEnd::Stopped(stop) => Ok(stop.exit_code()),
        AttachEnd::Escaped => {
            // The far prompt is still on this line.
            info!("\nYou left the session on {target}.");
            Ok(OWN_FAILURE)
        }
        AttachEnd::Remote { is_text: false, .. } if expected.text => {
            bail!("the output from {target} is not UTF-8, so its agent may have altered it")
        }
        // Output arrives in order, so a status means that all of it has.
        AttachEnd::Remote { exit_code: Some(code), .. } => Ok(code),
        AttachEnd::Remote { end: StreamEnd::Lost(end), .. } => {
            bail!("the session on {target} ended, so its output may be incomplete: {end}")
        }
        AttachEnd::Remote { end: StreamEnd::Unanswered(Some(reason)), .. } => {
            bail!("the session on {target} ended: {reason}")
        }
        AttachEnd::Remote { .. } if expected.status => {
            bail!("no exit status came from {target}, so the output may be incomplete")
        }
        AttachEnd::Remote { .. } => Ok(0),
    }
}
