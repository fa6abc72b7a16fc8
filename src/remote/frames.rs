//! The frames in which `frames.sh` sends a command's output, and the writing of that output.

use std::cell::Cell;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};

use super::Script;
use super::ends::CommandOutput;
use crate::base::os::{self, Output};

/// The byte that starts a frame. A tag follows it, and then the rest of the line is the frame's content.
const FRAME: u8 = 0x1e;
const MAX_LINE: usize = 64 << 10;
const DAMAGED: &str = "something else wrote to the target's terminal";

/// The content of the frames that have arrived together.
#[derive(Default)]
pub struct Frames {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    /// The id of the command's first process.
    pub leader: Option<u32>,
    /// The number of bytes of input that the command has taken.
    pub taken: usize,
    /// Whether the command has been sent the SIGINT that we asked for.
    pub is_interrupted: bool,
    status: Option<u8>,
}

/// Writes a command's output to `sink` until it has ended, and returns its status. `on_frames` sees frames as
/// they arrive, even while a reader is holding up the output.
///
/// Ctrl-C also ends whatever reads our output. So once the command `is_interrupted`, it may tidy up unheard.
pub async fn show_output(
    script: &Script,
    sink: &mut impl CommandOutput,
    is_interrupted: &Cell<bool>,
    on_frames: impl Fn(&Frames),
) -> Result<u8> {
    crate::base::report::flushed().await;
    let _any_output = os::allow_any_output();
    let max_unwritten = sink.room();
    let room = Semaphore::new(max_unwritten);
    let (queue, mut queued) = mpsc::unbounded_channel::<(Frames, SemaphorePermit<'_>)>();
    let receive = async {
        // The queue closes when this ends, which in turn ends `show`.
        let queue = queue;
        loop {
            let frames = Frames::read(script).await?;
            on_frames(&frames);
            let status = frames.status;
            let size = (size_of::<Frames>() + frames.stdout.len() + frames.stderr.len()).min(max_unwritten);
            let permit = room.acquire_many(size as u32).await?;
            let _ = queue.send((frames, permit));
            if let Some(status) = status {
                return anyhow::Ok(status);
            }
        }
    };
    let show = async {
        while let Some((frames, _room)) = queued.recv().await {
            let stdout = sink.write(Output::Stdout, &frames.stdout).await.context("can't write to stdout");
            let stderr = sink.write(Output::Stderr, &frames.stderr).await.context("can't write to stderr");
            if !is_interrupted.get() {
                stdout.and(stderr)?;
            }
        }
        anyhow::Ok(())
    };
    // What arrived before a failure is still shown.
    let (status, ()) = tokio::try_join!(async { Ok(receive.await) }, show)?;
    status
}

impl Frames {
    /// Waits for a frame, and reads it with all others that have arrived.
    async fn read(script: &Script) -> Result<Self> {
        let mut frames = Self::default();
        loop {
            let line = script.read_until(b"\n", MAX_LINE).await?;
            frames.add(&line)?;
            if frames.status.is_some() || !script.has_line() {
                return Ok(frames);
            }
        }
    }

    /// Adds a line from the script. What is not in a frame was printed by its shell, and counts as stderr.
    fn add(&mut self, line: &[u8]) -> Result<()> {
        let frame_start = memchr::memchr(FRAME, line).unwrap_or(line.len());
        let (text, frame) = line.split_at(frame_start);
        self.stderr.extend(text);
        match frame {
            [] => self.stderr.push(b'\n'),
            [_, b'o', data @ ..] => BASE64_STANDARD.decode_vec(data, &mut self.stdout).context(DAMAGED)?,
            [_, b'e', data @ ..] => BASE64_STANDARD.decode_vec(data, &mut self.stderr).context(DAMAGED)?,
            [_, b'p', id @ ..] => self.leader = Some(number(id).context(DAMAGED)?),
            [_, b't', size @ ..] => self.taken += usize::from(number::<u16>(size).context(DAMAGED)?),
            [_, b'x', status @ ..] => self.status = Some(number(status).context("no exit status came")?),
            [_, b'i'] => self.is_interrupted = true,
            // That is only for the session's log.
            [_, b'l', ..] => {}
            [_, b'!'] => bail!("a tool that carries its streams failed on the target"),
            _ => bail!(DAMAGED),
        }
        Ok(())
    }
}

fn number<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}
