//! Joins this process's terminal, or its streams, to a shell or a command on the target.

use std::future::ready;
use std::io;
use std::pin::pin;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::sync::mpsc;

use super::CommandInput;
use super::ends::{CommandOutput, OwnStreams, Stops};
use super::keys::{CTRL_D, Escape, PtyReader, Typist};
use super::stop::{CTRL_C, SIGNAL_TIME, await_interrupted};
use super::text::TextCheck;
use super::trailer::Trailer;
use crate::base::os::{self, Output, RawMode, StopRequest, TerminalChanges};
use crate::protocol::{OutputKind, SessionType, StreamEnd};
use crate::tunnel::transport::session::{Session, Stream};

/// The size to report when there is no terminal. It is wide, so that little is wrapped.
const DEFAULT_SIZE: (u16, u16) = (300, 100);

/// How many reads of the keyboard may wait to be sent: 16 MB at the most.
const READS_AHEAD: usize = 4096;

const END_OF_INPUT_INTERVAL: Duration = Duration::from_millis(500);

/// How a session's input and output are joined to ours.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AttachMode {
    /// Input is sent if the session has a pty, and `~.` leaves.
    Interactive,
    /// Stdin is left alone, and a pty is told that its input has ended.
    EmptyInput,
    /// No input is sent, even if the session is taken for a terminal, as it is while its handshake is late.
    OutputOnly,
    /// As AWS's plugin does it: there is no `~.`, and a command's stderr and exit code go to stdout.
    Plugin,
}

impl AttachMode {
    pub(super) fn for_pty(input: CommandInput) -> Self {
        if input == CommandInput::None { Self::EmptyInput } else { Self::Interactive }
    }
}

/// Why [`attach`] returned.
pub enum AttachEnd {
    Remote {
        end: StreamEnd,
        exit_code: Option<u8>,
        /// Whether all output was UTF-8, which is all that the agent leaves as it is.
        is_text: bool,
    },
    /// The trailer came, with this status.
    Finished(u8),
    /// The user typed `~.`.
    Escaped,
    Stopped(StopRequest),
}

/// A session's one stream, and how to carry it.
pub(super) struct Attachment<'a> {
    pub session: &'a Session,
    pub stream: &'a Stream,
    pub mode: AttachMode,
    /// Output that has been read from the stream already.
    pub early_output: &'a [u8],
    /// The mark in the trailer that ends the output, if the command is wrapped in `terminal.sh`.
    pub mark: Option<&'a str>,
}

/// Carries the session's one stream until it ends or we are asked to stop. The terminal is then restored.
pub async fn attach(session: &Session, mode: AttachMode, stops: &mut impl Stops) -> io::Result<AttachEnd> {
    attach_to(&mut OwnStreams, session, mode, stops).await
}

/// [Attaches](attach) a session whose output goes to `sink`.
pub(super) async fn attach_to(
    sink: &mut impl CommandOutput,
    session: &Session,
    mode: AttachMode,
    stops: &mut impl Stops,
) -> io::Result<AttachEnd> {
    let stream = &session.open().map_err(io::Error::other)?;
    let attachment = Attachment { session, stream, mode, early_output: b"", mark: None };
    attachment.carry(sink, stops).await
}

impl Attachment<'_> {
    /// Carries the stream, as [`attach`] does.
    ///
    /// Ctrl-C first interrupts the command, and waits a moment for its last output. Ending the session would kill only
    /// the top process, and give it no chance to clean up.
    pub async fn carry(
        &self,
        sink: &mut impl CommandOutput,
        stops: &mut impl Stops,
    ) -> io::Result<AttachEnd> {
        tokio::select! {
            _ = crate::base::report::flushed() => {}
            stop = stops.next() => return Ok(AttachEnd::Stopped(stop)),
        }
        let _any_output = os::allow_any_output();
        let has_pty =
            self.mode != AttachMode::OutputOnly && self.session.agent().session_type == SessionType::Terminal;
        let raw = if has_pty && self.mode != AttachMode::EmptyInput { RawMode::enter() } else { None };
        let mut output = pin!(self.show_output(sink));
        let stop = tokio::select! {
            biased;
            stop = stops.next() => stop,
            ending = follow_size(self.session), if has_pty => return ending,
            ending = &mut output => return ending,
            ending = self.send_input(raw.as_ref()), if has_pty => return ending,
        };
        if stop == StopRequest::INTERRUPT && self.stream.queue(&[CTRL_C]) {
            await_interrupted(ready(()), output, stops.next()).await;
        }
        Ok(AttachEnd::Stopped(stop))
    }

    /// Copies output until it ends. Bytes are not decoded, so a character split between messages stays whole.
    async fn show_output(&self, sink: &mut impl CommandOutput) -> io::Result<AttachEnd> {
        let mut trailer = Trailer::new(self.mark);
        let mut stdout_check = TextCheck::default();
        let mut stderr_check = TextCheck::default();
        let mut exit_code = None;
        sink.write(Output::Stdout, &trailer.filter(self.early_output)).await?;
        loop {
            if let Some(status) = trailer.status() {
                return Ok(AttachEnd::Finished(status));
            }
            let chunk = match self.stream.read().await {
                Ok(chunk) => chunk,
                Err(end) => {
                    let is_text = stdout_check.is_text() && stderr_check.is_text();
                    return Ok(AttachEnd::Remote { end, exit_code, is_text });
                }
            };
            match chunk.kind {
                _ if self.mode == AttachMode::Plugin => sink.write(Output::Stdout, &chunk.bytes).await?,
                OutputKind::Main => {
                    stdout_check.add(&chunk.bytes);
                    sink.write(Output::Stdout, &trailer.filter(&chunk.bytes)).await?;
                }
                OutputKind::Stderr => {
                    stderr_check.add(&chunk.bytes);
                    sink.write(Output::Stderr, &chunk.bytes).await?;
                }
                OutputKind::ExitCode => exit_code = parse_exit_code(&chunk.bytes),
            }
        }
    }

    async fn send_input(&self, terminal: Option<&RawMode>) -> io::Result<AttachEnd> {
        if let Some(terminal) = terminal {
            return send_keys(terminal, self.stream, self.mode != AttachMode::Plugin).await;
        }
        if self.mode != AttachMode::EmptyInput {
            let reader = if self.mark.is_some() { PtyReader::Command } else { PtyReader::Unknown };
            send_lines(self.stream, Typist::new(reader)).await?;
        }
        // A pty has no lasting end of input. Ctrl-D ends just one read, and is lost if the shell changes the
        // terminal's mode first, so it is repeated until the far end leaves.
        loop {
            self.stream.write(&[CTRL_D]).await;
            tokio::time::sleep(END_OF_INPUT_INTERVAL).await;
        }
    }
}

/// Parses an exit code. One that doesn't fit a byte, such as -1 for a killed command, gives 255 and never wraps to 0.
fn parse_exit_code(text: &[u8]) -> Option<u8> {
    let text = str::from_utf8(text).ok()?;
    let digits = text.rsplit(':').next()?.trim();
    let number: i64 = digits.parse().ok()?;
    Some(number.try_into().unwrap_or(u8::MAX))
}

/// Tells the far pty the size of our terminal.
pub(super) fn send_size(session: &Session) {
    let (columns, rows) = os::terminal_size().unwrap_or(DEFAULT_SIZE);
    session.set_terminal_size(columns, rows);
}

/// Sends the terminal's size now, and again whenever it may have changed.
async fn follow_size(session: &Session) -> io::Result<AttachEnd> {
    let mut resized = TerminalChanges::watch()?;
    loop {
        send_size(session);
        resized.next().await;
        #[cfg(debug_assertions)]
        assert!(std::env::var_os("SSM_TUNNEL_TEST_PANIC_ON_RESIZE").is_none(), "a test asked for this panic");
    }
}

/// Sends what is typed. Reading runs ahead of sending, because `~.` is wanted most when nothing can be sent.
async fn send_keys(terminal: &RawMode, stream: &Stream, has_escape: bool) -> io::Result<AttachEnd> {
    let (queue, mut queued) = mpsc::channel::<Vec<u8>>(READS_AHEAD);
    let send = async {
        while let Some(keys) = queued.recv().await {
            stream.write(&keys).await;
        }
    };
    tokio::select! {
        biased;
        ending = read_keys(terminal, &queue, has_escape) => ending,
        () = send => unreachable!("the queue outlives its reader"),
    }
}

/// Queues what is typed, until the user leaves with `~.` or the terminal closes.
async fn read_keys(
    terminal: &RawMode,
    queue: &mpsc::Sender<Vec<u8>>,
    has_escape: bool,
) -> io::Result<AttachEnd> {
    let mut escape = Escape::default();
    loop {
        let mut keys = terminal.read_keys().await?;
        if keys.is_empty() {
            return Ok(AttachEnd::Escaped);
        }
        if has_escape {
            let Some(filtered) = escape.filter(&keys) else { return Ok(AttachEnd::Escaped) };
            keys = filtered;
        }
        let _ = queue.send(keys).await;
    }
}

/// Types stdin into the pty, until it ends.
async fn send_lines(stream: &Stream, mut typist: Typist) -> io::Result<()> {
    let mut stdin = os::stdin();
    let mut buffer = [0; 4096];
    loop {
        let len = stdin.read(&mut buffer).await?;
        if len == 0 {
            break;
        }
        stream.write(&typist.keys_for(&buffer[..len])).await;
    }
    tokio::time::sleep(SIGNAL_TIME).await;
    stream.write(typist.finish()).await;
    Ok(())
}
