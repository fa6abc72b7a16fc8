//! A shell script on a target, and the conversation with it.

use std::cell::RefCell;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use memchr::memmem;
use tokio::time::timeout;

use super::CommandLauncher;
use super::document::{ON_A_PTY, SessionDocument, WITHOUT_A_PTY};
use super::quote::{code_lines, script_line};
use super::start::StartError;
use crate::base::failure::{Failure, Kind};
use crate::protocol::{OutputKind, StreamEnd};
use crate::tunnel::transport::session::{Session, Stream};
use crate::tunnel::transport::stream::stalled_for;

const PRELUDE: &str = include_str!("script.sh");
/// The command that runs a script. With no controlling terminal, a program such as sudo can't open the pty by
/// itself, to take input from it or change its modes.
const RUNNER: &str = r#"$(command -v setsid) sh -c "$@"; exit"#;
/// The command that runs a script with no pty. The script takes its place, because the agent signals only that process.
const EXEC_RUNNER: &str = r#"exec sh -c "$@""#;
const READY: &[u8] = b"ssm-tunnel ready\n";

const MAX_BEFORE_READY: usize = 64 << 10;
const READY_TIMEOUT: Duration = Duration::from_secs(30);
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// A running script, which receives every byte exactly as it is sent.
///
/// Its output passes through the agent's filter, so it must never print U+FFFD, and must follow anything that isn't
/// UTF-8 with three bytes that are. It must also go on until it reads the line `exit`: once it has ended, the agent
/// resends lost output for only two seconds.
pub struct Script {
    session: Session,
    stream: Stream,
    unread: RefCell<BytesMut>,
}

impl Script {
    /// Runs `body` after the functions in `script.sh`, and waits for it to call `serve`.
    pub async fn start(
        launcher: &CommandLauncher,
        body: &str,
        arguments: &[String],
    ) -> Result<Self, Failure> {
        let document = Self::on_a_pty(body, arguments);
        Ok(Self::launch(launcher, &document).await?)
    }

    /// The document for a script on a pty, which must do nothing until it has read a line.
    pub(super) fn on_a_pty(body: &str, arguments: &[String]) -> SessionDocument {
        SessionDocument::for_command(ON_A_PTY, line(RUNNER, body, arguments)).waiting_for_us()
    }

    pub(super) fn without_a_pty(body: &str, arguments: &[String]) -> SessionDocument {
        SessionDocument::for_command(WITHOUT_A_PTY, line(EXEC_RUNNER, body, arguments))
    }

    /// Starts the script in a document, and waits for it to say that it is ready.
    pub(super) async fn launch(
        launcher: &CommandLauncher,
        document: &SessionDocument,
    ) -> Result<Self, StartError> {
        let script = Self::open(launcher, document).await?;
        script.expect_ready().await?;
        Ok(script)
    }

    pub(super) async fn expect_ready(&self) -> Result<(), StartError> {
        self.expect(READY).await?;
        Ok(())
    }

    /// Starts a session, whatever runs in it.
    pub(super) async fn open(
        launcher: &CommandLauncher,
        document: &SessionDocument,
    ) -> Result<Self, StartError> {
        let session = launcher.start(document).await.map_err(StartError::before_output)?;
        let stream = session.open()?;
        Ok(Self { session, stream, unread: RefCell::default() })
    }

    /// Reads past a mark that the target prints as it starts, and returns what came before it.
    pub(super) async fn expect(&self, mark: &[u8]) -> Result<BytesMut, StartError> {
        let failure = match timeout(READY_TIMEOUT, self.read_until(mark, MAX_BEFORE_READY)).await {
            Ok(Ok(before)) => return Ok(before),
            Ok(Err(failure)) => failure,
            Err(_) => Kind::Lost.because("its shell did not start in time"),
        };
        Err(StartError::explain(failure, &self.unread.borrow()))
    }

    pub(super) fn session(&self) -> &Session {
        &self.session
    }

    /// Gives up the session, its stream, and the output that has arrived but is yet to be read.
    pub(super) fn into_parts(self) -> (Session, Stream, BytesMut) {
        (self.session, self.stream, self.unread.into_inner())
    }

    /// Queues input. Memory stays bounded only if the caller waits for [`Self::has_room`].
    pub fn queue(&self, input: &[u8]) {
        self.stream.queue(input);
    }

    pub async fn has_room(&self) {
        self.stream.has_room().await;
    }

    /// Reads past the next `delimiter`, and returns the at most `limit` bytes before it. It is safe to cancel.
    pub async fn read_until(&self, delimiter: &[u8], limit: usize) -> Result<BytesMut, Failure> {
        let mut searched = 0;
        loop {
            {
                let mut unread = self.unread.borrow_mut();
                if let Some(offset) = memmem::find(&unread[searched..], delimiter) {
                    let output = unread.split_to(searched + offset);
                    unread.advance(delimiter.len());
                    return Ok(output);
                }
                searched = unread.len().saturating_sub(delimiter.len());
            }
            if searched > limit {
                return Err(Kind::Other.because("the target sent more than was expected"));
            }
            let chunk = self.stream.read().await.map_err(ended)?;
            if chunk.kind != OutputKind::ExitCode {
                self.unread.borrow_mut().extend_from_slice(&chunk.bytes);
            }
        }
    }

    /// Whether a whole line has arrived, and is yet to be read.
    pub fn has_line(&self) -> bool {
        self.unread.borrow().contains(&b'\n')
    }

    /// Waits until the session loses its link, or has moved nothing for a long time.
    pub async fn interrupted(&self) -> Failure {
        let stalled = stalled_for(&self.stream, STALL_TIMEOUT, |_| true);
        tokio::select! {
            () = self.session.link_lost() => Kind::Lost.because("the connection to AWS was lost"),
            () = stalled => Kind::Lost.because("the target stopped answering"),
        }
    }

    /// Lets the script exit, which ends the session even for a caller who may not terminate it.
    pub async fn finish(self) {
        self.end_with(b"exit\n").await;
    }

    /// Sends the last of the input, and waits a moment for the script to exit.
    pub(super) async fn end_with(self, input: &[u8]) {
        self.queue(input);
        self.await_end().await;
    }

    pub(super) async fn await_end(&self) {
        await_end(&self.stream).await;
    }
}

/// Waits a moment for a script that is about to exit.
pub(super) async fn await_end(stream: &Stream) {
    let _ = timeout(EXIT_TIMEOUT, stream.ended()).await;
}

/// The command line for a script. `runner` is the code that runs it.
fn line(runner: &str, body: &str, arguments: &[String]) -> String {
    let mut words = vec![code(body), "sh".into()];
    words.extend_from_slice(arguments);
    script_line(runner, &words)
}

/// The whole of a script, as it is sent.
pub(super) fn code(body: &str) -> String {
    let lines: Vec<_> = code_lines(PRELUDE).chain(code_lines(body)).collect();
    lines.join("\n")
}

/// A random word, which tells what a script prints from any other output.
pub(super) fn new_mark() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// The failure for a stream that ended while output was still expected.
fn ended(end: StreamEnd) -> Failure {
    Kind::Lost.because(match end {
        StreamEnd::Lost(end) => format!("the session ended: {end}"),
        StreamEnd::Unanswered(Some(reason)) => format!("the session ended: {reason}"),
        _ => "the session ended early".into(),
    })
}
