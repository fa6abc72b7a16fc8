//! A command whose three streams are pipes, so that its input, output and status pass exactly.

use std::cell::Cell;
use std::convert::Infallible;
use std::future::pending;
use std::io;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::AsyncReadExt;
use tokio::sync::{Notify, Semaphore};
use tokio::time::timeout;
use tracing::warn;

use super::ends::{CommandOutput, Stops};
use super::frames::{Frames, show_output};
use super::piped_script::{UnixText, log_lines};
use super::script::code;
use super::start::StartError;
use super::stop::{SIGNAL_TIME, await_interrupted};
use super::{CommandInput, CommandLauncher, Script};
use crate::base::os::{self, StopRequest};

const BODY: &str = concat!(include_str!("frames.sh"), include_str!("signals.sh"), include_str!("piped.sh"));
const MAX_BLOCK: usize = 32 << 10;
/// How much input may be ahead of the command. It fits the script's `buffer`, so an interrupt is never stuck behind it.
const INPUT_WINDOW: usize = 256 << 10;
/// The silences after which the agent is prodded. The gateway can pause it, and it then sends nothing until any message
/// reaches it. The prods stop, so that the idle timeout still applies.
const PROD_AFTER_SECONDS: [u64; 5] = [1, 2, 4, 8, 16];
/// The frame that answers `exit`. A window's worth of a script's lines may still be logged before it.
const RELEASED: &[u8] = b"\x1ed\n";
const MAX_BEFORE_RELEASED: usize = 16 * INPUT_WINDOW;
const RELEASE_TIME: Duration = Duration::from_secs(60);

/// A script that is ready to run a command. Until [`Self::run`], the command has not run.
pub struct PipedCommand {
    script: Script,
    /// A permit for each byte of input that may be sent. There are none until the command is running.
    window: Semaphore,
    frames_arrived: Notify,
    interrupt_arrived: Notify,
    is_running: Cell<bool>,
    /// Whether the command is a shell, and its input a script.
    reads_script: bool,
}

/// Why the carrying of a command's streams ended, other than by a failure.
enum CommandEnd {
    Exited(u8),
    Stopped(StopRequest),
}

impl PipedCommand {
    pub async fn start(launcher: &CommandLauncher, argv: &[String]) -> Result<Self, StartError> {
        let document = Script::on_a_pty(BODY, argv).with_fallback();
        let script = Script::launch(launcher, &document).await?;
        Ok(Self::new(script, false))
    }

    /// Takes a session that is running [`Self::code`], with a shell for its command.
    pub fn for_script(script: Script) -> Self {
        Self::new(script, true)
    }

    /// The script's code, for a shell that is to be given it as input.
    pub fn code() -> String {
        code(BODY)
    }

    fn new(script: Script, reads_script: bool) -> Self {
        Self {
            script,
            window: Semaphore::new(0),
            frames_arrived: Notify::new(),
            interrupt_arrived: Notify::new(),
            is_running: Cell::new(false),
            reads_script,
        }
    }

    /// Runs the command, carries its streams until it has ended, and returns the status to exit with.
    pub async fn run(
        self,
        input: CommandInput,
        sink: &mut impl CommandOutput,
        stops: &mut impl Stops,
    ) -> Result<u8> {
        let outcome = self.carry(input, sink, stops).await;
        if let Ok(CommandEnd::Exited(_)) = outcome {
            self.release(stops).await;
        } else {
            self.script.end_with(b"stop\n").await;
        }
        match outcome? {
            CommandEnd::Exited(status) => Ok(status),
            CommandEnd::Stopped(stop) => Ok(stop.exit_code()),
        }
    }

    /// Tells the script that the command has ended by itself. If the session ended before the script had read that, it
    /// would stop the jobs that the command has left.
    async fn release(&self, stops: &mut impl Stops) {
        self.script.queue(b"exit\n");
        tokio::select! {
            answer = timeout(RELEASE_TIME, self.script.read_until(RELEASED, MAX_BEFORE_RELEASED)) => {
                if answer.is_err() {
                    warn!("the target has stopped answering, so it may end any job that the command has left running");
                }
                self.script.await_end().await;
            }
            _ = stops.next() => {}
        }
    }

    async fn carry(
        &self,
        input: CommandInput,
        sink: &mut impl CommandOutput,
        stops: &mut impl Stops,
    ) -> Result<CommandEnd> {
        let is_interrupted = Cell::new(false);
        let mut output =
            pin!(show_output(&self.script, sink, &is_interrupted, |frames| self.on_frames(frames)));
        // Ctrl-C also ends whatever feeds stdin, and the command must not take that for the end of its input.
        let stop = tokio::select! {
            biased;
            stop = stops.next() => stop,
            status = &mut output => return status.map(CommandEnd::Exited),
            Err(error) = self.send_input(input) => return Err(error).context("can't read stdin"),
            never = self.prod_when_silent() => match never {},
        };
        if stop == StopRequest::INTERRUPT && self.is_running.get() {
            self.script.queue(b"interrupt\n");
            is_interrupted.set(true);
            await_interrupted(self.interrupt_arrived.notified(), output, stops.next()).await;
        }
        Ok(CommandEnd::Stopped(stop))
    }

    fn on_frames(&self, frames: &Frames) {
        if let Some(leader) = frames.leader {
            self.script.queue(format!("go {leader}\n").as_bytes());
            self.is_running.set(true);
            self.window.add_permits(INPUT_WINDOW);
        }
        if frames.is_interrupted {
            self.interrupt_arrived.notify_one();
        }
        self.window.add_permits(frames.taken);
        self.frames_arrived.notify_one();
    }

    /// Sends an empty line after each of the first few silences, and starts over whenever frames arrive.
    async fn prod_when_silent(&self) -> Infallible {
        'silence: loop {
            for seconds in PROD_AFTER_SECONDS {
                let arrival = timeout(Duration::from_secs(seconds), self.frames_arrived.notified()).await;
                if arrival.is_ok() {
                    continue 'silence;
                }
                self.script.queue(b"\n");
            }
            self.frames_arrived.notified().await;
        }
    }

    async fn send_input(&self, input: CommandInput) -> io::Result<Infallible> {
        // The window opens only once the command is running.
        self.reserve(1).await;
        if input != CommandInput::None {
            self.send_stdin().await?;
            tokio::time::sleep(SIGNAL_TIME).await;
        }
        self.script.queue(b"0\n");
        pending().await
    }

    async fn send_stdin(&self) -> io::Result<()> {
        let mut stdin = os::stdin();
        let mut block = vec![0; MAX_BLOCK];
        let mut unix = UnixText::default();
        loop {
            let len = stdin.read(&mut block).await?;
            if len == 0 {
                break;
            }
            if self.reads_script {
                self.script.queue(log_lines(&block[..len]).as_bytes());
                self.send_block(&unix.filter(&block[..len])).await;
            } else {
                self.send_block(&block[..len]).await;
            }
        }
        self.send_block(&unix.finish()).await;
        Ok(())
    }

    async fn send_block(&self, block: &[u8]) {
        // A size of 0 would end the input.
        if !block.is_empty() {
            self.reserve(block.len()).await;
            self.script.queue(format!("{}\n", block.len()).as_bytes());
            self.script.queue(block);
        }
    }

    async fn reserve(&self, bytes: usize) {
        let permit = self.window.acquire_many(bytes as u32).await.expect("the window is never closed");
        // The room comes back when the script says that the command has taken the bytes.
        permit.forget();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Empty lines cost the most to log, and the frame that logs a line is no longer than the line that asks for it.
    #[test]
    fn the_log_of_all_input_that_may_be_ahead_fits_before_the_release() {
        let ahead = vec![b'\n'; INPUT_WINDOW + MAX_BLOCK];
        assert!(log_lines(&ahead).len() < MAX_BEFORE_RELEASED);
    }
}
