//! A command on a pty, wrapped in `terminal.sh` so that it has a status.

use anyhow::Context;

use super::attach::{AttachEnd, AttachMode, Attachment, send_size};
use super::document::{ON_A_PTY, SessionDocument};
use super::ends::{OwnStreams, Stops};
use super::quote::{one_line, script_line};
use super::script::{await_end, new_mark};
use super::start::StartError;
use super::{CommandLauncher, Script};
use crate::base::failure::Failure;

const WRAPPER: &str = include_str!("terminal.sh");
/// Ends the wrapper's last `read`, whatever mode the pty is in.
const RELEASE: &[u8] = b"\r\n";

/// A session on a pty in which nothing of the user's has run until [`Self::carry`].
pub struct Terminal {
    script: Script,
    /// The random word in all that the wrapper prints, or `None` if there is no wrapper.
    mark: Option<String>,
}

impl Terminal {
    /// Starts the wrapper for a command.
    pub async fn for_command(launcher: &CommandLauncher, argv: &[String]) -> Result<Self, StartError> {
        let mark = new_mark();
        let mut arguments = vec![mark.clone()];
        arguments.extend_from_slice(argv);
        let line = script_line(&one_line(WRAPPER), &arguments);
        let document = SessionDocument::for_command(ON_A_PTY, line).waiting_for_us();
        let script = Script::open(launcher, &document).await?;
        script.expect(format!("{mark}:ready;").as_bytes()).await?;
        Ok(Self { script, mark: Some(mark) })
    }

    /// Takes a shell that can't run the wrapper.
    pub fn unwrapped(script: Script) -> Self {
        Self { script, mark: None }
    }

    /// Whether the status of what runs will come back.
    pub fn has_status(&self) -> bool {
        self.mark.is_some()
    }

    /// Lets the command run, and carries the pty until it has ended.
    pub async fn carry(self, mode: AttachMode, stops: &mut impl Stops) -> anyhow::Result<AttachEnd> {
        if let Some(mark) = &self.mark {
            tokio::select! {
                running = self.release_command(mark) => running.map_err(Failure::from)?,
                stop = stops.next() => return Ok(AttachEnd::Stopped(stop)),
            }
        }
        let (session, stream, early_output) = self.script.into_parts();
        let attachment = Attachment {
            session: &session,
            stream: &stream,
            mode,
            early_output: &early_output,
            mark: self.mark.as_deref(),
        };
        let ending = attachment.carry(&mut OwnStreams, stops).await;
        if let Ok(AttachEnd::Finished(_)) = ending {
            stream.queue(RELEASE);
            await_end(&stream).await;
        }
        ending.context("can't use the terminal")
    }

    /// Tells the wrapper to run the command, and waits for it to say that it has.
    async fn release_command(&self, mark: &str) -> Result<(), StartError> {
        // The size goes first, so that the command never sees another.
        send_size(self.script.session());
        self.script.queue(b"\r");
        self.script.expect(format!("{mark}:running;").as_bytes()).await?;
        Ok(())
    }
}
