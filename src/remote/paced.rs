//! A command with no input, whose output and status pass exactly through a session that has no pty.

use std::cell::Cell;
use std::future::ready;
use std::pin::pin;

use anyhow::Result;

use super::ends::{CommandOutput, Stops};
use super::frames::show_output;
use super::start::StartError;
use super::stop::{CTRL_C, await_interrupted};
use super::{CommandLauncher, Script};
use crate::base::os::StopRequest;

const BODY: &str = concat!(include_str!("frames.sh"), include_str!("signals.sh"), include_str!("paced.sh"));

/// A script that is running a command. It can't be sent anything, so it doesn't wait for us.
pub struct PacedCommand(Script);

impl PacedCommand {
    pub async fn start(launcher: &CommandLauncher, argv: &[String]) -> Result<Self, StartError> {
        let document = Script::without_a_pty(BODY, argv);
        let script = Script::launch(launcher, &document).await?;
        Ok(Self(script))
    }

    /// Shows the command's output until it has ended, and returns the status to exit with.
    pub async fn wait(self, sink: &mut impl CommandOutput, stops: &mut impl Stops) -> Result<u8> {
        let is_interrupted = Cell::new(false);
        let mut output = pin!(show_output(&self.0, sink, &is_interrupted, |_| {}));
        let stop = tokio::select! {
            biased;
            stop = stops.next() => stop,
            status = &mut output => {
                let status = status?;
                self.0.await_end().await;
                return Ok(status);
            }
        };
        if stop == StopRequest::INTERRUPT {
            self.0.queue(&[CTRL_C]);
            is_interrupted.set(true);
            await_interrupted(ready(()), output, stops.next()).await;
        }
        Ok(stop.exit_code())
    }
}
