//! Joins this process's terminal, or its streams, to a shell or a command on the target.

use std::io;
use std::pin::pin;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use super::keys::{Escape, LineEndings};
use crate::os::{self, RawMode, StopRequest, StopRequests, TerminalChanges};
use crate::protocol::{Outlet, SessionType, StreamEnd};
use crate::session::{Session, Stream};

/// The size to report when there is no terminal. It is wide, so that little is wrapped.
const DEFAULT_SIZE: (u16, u16) = (300, 100);

/// How many reads of the keyboard may wait to be sent: 16 MB at the most.
const READS_AHEAD: usize = 4096;

const CTRL_C: u8 = 0x03;
const INTERRUPT_TIME: Duration = Duration::from_secs(5);

const CTRL_D: u8 = 0x04;
const END_OF_INPUT_INTERVAL: Duration = Duration::from_millis(500);

/// How a session's input and output are joined to ours.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Input is sent if the session has a pty, and `~.` leaves.
    Interactive,
    /// No input is sent, even if the session is taken for a terminal, as it is while its handshake is late.
    OutputOnly,
    /// As AWS's plugin does it: there is no `~.`, and a command's stderr and exit code go to stdout.
    Plugin,
}

/// Why [`attach`] returned.
pub enum Ending {
    Remote {
        end: StreamEnd,
        exit_code: Option<u8>,
    },
    /// The user typed `~.`.
    Escaped,
    Stopped(StopRequest),
}

/// Carries the session's one stream until it ends or we are asked to stop. The terminal is then restored.
///
/// Ctrl-C first interrupts the command, and waits a moment for its last output. Ending the session would kill only
/// the top process, and give it no chance to clean up.
pub async fn attach(session: &Session, mode: Mode, stops: &mut StopRequests) -> io::Result<Ending> {
    let stream = session.open().map_err(io::Error::other)?;
    let mut carrying = pin!(carry(session, &stream, mode));
    let stop = tokio::select! {
        ending = &mut carrying => return ending,
        stop = stops.next() => stop,
    };
    if stop == StopRequest::INTERRUPT && stream.queue(&[CTRL_C]) {
        tokio::select! {
            _ = carrying => {}
            _ = stops.next() => {}
            () = tokio::time::sleep(INTERRUPT_TIME) => {}
        }
    }
    Ok(Ending::Stopped(stop))
}

async fn carry(session: &Session, stream: &Stream, mode: Mode) -> io::Result<Ending> {
    crate::report::flushed().await;
    let _any_output = os::allow_any_output();
    if mode == Mode::OutputOnly || session.agent().session_type != SessionType::Terminal {
        return show_output(stream, mode).await;
    }
    let raw = RawMode::enter();
    let input = async {
        match &raw {
            Some(terminal) => send_keys(terminal, stream, mode != Mode::Plugin).await,
            None => send_lines(stream).await,
        }
    };
    tokio::select! {
        biased;
        ending = follow_size(session) => ending,
        ending = show_output(stream, mode) => ending,
        ending = input => ending,
    }
}

/// Copies output until the stream ends. Bytes are not decoded, so a character split between messages stays whole.
async fn show_output(stream: &Stream, mode: Mode) -> io::Result<Ending> {
    let (mut stdout, mut stderr, mut exit_code) = (os::stdout(), os::stderr(), None);
    loop {
        let chunk = match stream.read().await {
            Ok(chunk) => chunk,
            Err(end) => return Ok(Ending::Remote { end, exit_code }),
        };
        let writer: &mut (dyn AsyncWrite + Unpin) = match chunk.outlet {
            _ if mode == Mode::Plugin => &mut stdout,
            Outlet::Main => &mut stdout,
            Outlet::Stderr => &mut stderr,
            Outlet::ExitCode => {
                exit_code = parse_exit_code(&chunk.bytes);
                continue;
            }
        };
        writer.write_all(&chunk.bytes).await?;
        writer.flush().await?;
    }
}

/// Parses an exit code. One that doesn't fit a byte, such as -1 for a killed command, gives 255 and never wraps to 0.
fn parse_exit_code(text: &[u8]) -> Option<u8> {
    let number: i64 = str::from_utf8(text).ok()?.rsplit(':').next()?.trim().parse().ok()?;
    Some(number.try_into().unwrap_or(u8::MAX))
}

async fn follow_size(session: &Session) -> io::Result<Ending> {
    let mut resized = TerminalChanges::watch()?;
    loop {
        let (columns, rows) = os::terminal_size().unwrap_or(DEFAULT_SIZE);
        session.set_terminal_size(columns, rows);
        resized.next().await;
        #[cfg(debug_assertions)]
        assert!(std::env::var_os("SSM_TUNNEL_TEST_PANIC_ON_RESIZE").is_none(), "a test asked for this panic");
    }
}

/// Sends what is typed. Reading runs ahead of sending, because `~.` is wanted most when nothing can be sent.
async fn send_keys(terminal: &RawMode, stream: &Stream, has_escape: bool) -> io::Result<Ending> {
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

async fn read_keys(
    terminal: &RawMode,
    queue: &mpsc::Sender<Vec<u8>>,
    has_escape: bool,
) -> io::Result<Ending> {
    let mut escape = Escape::default();
    loop {
        let typed = Some(terminal.read_keys().await?).filter(|typed| !typed.is_empty());
        let keys = if has_escape { typed.and_then(|typed| escape.filter(&typed)) } else { typed };
        let Some(keys) = keys else { return Ok(Ending::Escaped) };
        let _ = queue.send(keys).await;
    }
}

async fn send_lines(stream: &Stream) -> io::Result<Ending> {
    let (mut stdin, mut buffer, mut lines) = (os::stdin(), [0; 4096], LineEndings::default());
    while let len @ 1.. = stdin.read(&mut buffer).await? {
        stream.write(&lines.as_typed(&buffer[..len])).await;
    }
    stream.write(lines.finish()).await;
    // A pty has no lasting end of input. Ctrl-D ends just one read, and is lost if the shell changes the
    // terminal's mode first, so it is repeated until the far end leaves.
    loop {
        stream.write(&[CTRL_D]).await;
        tokio::time::sleep(END_OF_INPUT_INTERVAL).await;
    }
}
