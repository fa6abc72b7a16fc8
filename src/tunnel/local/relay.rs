//! The one copy loop: it carries a local client's bytes to and from its stream, and accounts for all of them.
//!
//! A relay lasts until its input is known to be delivered or lost, even after the client has left. So a tunnel that
//! is stopping only has to wait for its relays.

use std::borrow::Borrow;
use std::future::pending;
use std::io::{self, ErrorKind};
use std::pin::{Pin, pin};
use std::time::Duration;

use futures_util::future::{MaybeDone, maybe_done};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::{debug, info};

use super::half_close::ReplyWait;
use super::input::{BULK, Input, InputState, READ_SIZE};
use crate::base::failure::{Failure, Kind};
use crate::base::os::{ClientReader, Presence};
use crate::base::scope::DELIVERY_STALL_TIME;
use crate::protocol::{Chunk, End, StreamEnd};
use crate::tunnel::route::Route;
use crate::tunnel::transport::session::Stream;

const SLOW_DELIVERY: Duration = Duration::from_secs(3);
const PROGRESS_CHECK: Duration = Duration::from_millis(500);

/// How long a client must send nothing to count as idle, when we are stopping and when its stream has failed.
pub const IDLE_AT_STOP: Duration = Duration::from_millis(100);
const IDLE_AT_FAILURE: Duration = Duration::from_millis(5);
/// The same at a stop, for a long input on stdin. A thread reads that, which a busy machine can hold up, and its writer
/// may never learn that it was cut off.
const LONG_STDIN_IDLE_AT_STOP: Duration = Duration::from_secs(2);

/// How long a reader gets to take what arrived before its session was lost. It is going to be reset either
/// way, and a stalled one must not hold on to a dead session's memory.
const DRAIN_OUTPUT_TIME: Duration = Duration::from_secs(1);

/// The size of a goodbye, such as TLS's, that crosses the destination's close. TCP drops those without a word too.
const MAX_GOODBYE: usize = 256;

/// One local connection's relay.
pub struct Relay<'a> {
    pub route: &'a Route,
    pub client: ClientKind,
    /// A token that the caller cancels to have the relay deliver what the client has written, and end.
    pub stop: &'a CancellationToken,
    /// A token that the relay cancels if the client ends its input with nothing sent, while it has no stream.
    pub left_empty: &'a CancellationToken,
}

/// What a local client is connected by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClientKind {
    /// The only kind that can be reset, and so be told of a loss.
    Tcp,
    /// A Unix socket, or a pipe within this process.
    Pipe,
    Stdio,
}

/// How a relay ended. A socket is closed cleanly only if it is complete.
#[derive(Debug)]
pub enum Relayed {
    Complete,
    /// The client left or we stopped, and none of its input was lost without its knowing.
    Dropped,
    /// Something was lost, and the client is still there to see the reset.
    Failed(Failure),
    /// Input was lost, and the client may never know.
    InputLost(Failure),
}

/// Why copying in both directions stopped.
enum Interruption {
    NoStream(Failure),
    Ended { end: StreamEnd, had_output: bool },
    WriteFailed(io::Error),
    ReadFailed,
    Stopped,
}

impl Relay<'_> {
    pub async fn run(
        self,
        (reader, writer): (impl ClientReader, impl AsyncWrite + Unpin),
        opening: impl Future<Output = Result<impl Borrow<Stream>, Failure>>,
    ) -> Relayed {
        let (mut input, mut opening) = (Input::new(reader), pin!(maybe_done(opening)));
        let copy = async {
            tokio::select! {
                biased;
                () = &mut opening => {}
                () = self.watch_waiting_client(&mut input) => return Interruption::ReadFailed,
            }
            match opening.as_mut().output_mut().expect("it is done") {
                Ok(stream) => self.copy(&mut input, writer, (*stream).borrow()).await,
                Err(failure) => Interruption::NoStream(failure.clone()),
            }
        };
        let interruption = self.stop.run_until_cancelled(pin!(copy)).await.unwrap_or(Interruption::Stopped);
        // Boxed, so that an open connection's task has no room for what comes after.
        Box::pin(self.wind_up(interruption, &mut input, opening)).await
    }

    /// Accounts for the input, once copying has stopped.
    async fn wind_up(
        &self,
        interruption: Interruption,
        input: &mut Input<impl ClientReader>,
        mut opening: Pin<&mut MaybeDone<impl Future<Output = Result<impl Borrow<Stream>, Failure>>>>,
    ) -> Relayed {
        let opened =
            opening.as_mut().output_mut().and_then(|opened| opened.as_ref().ok()).map(Borrow::borrow);
        let write_error = match interruption {
            Interruption::NoStream(failure) => return self.fail(input, failure).await,
            Interruption::Ended { end, had_output } => return self.conclude(input, end, had_output).await,
            // It was sent nothing, so the reset was deliberate.
            Interruption::ReadFailed if opened.is_none() => return Relayed::Dropped,
            Interruption::WriteFailed(error) => Some(error),
            Interruption::ReadFailed | Interruption::Stopped => None,
        };
        // A TCP client is told of this by its reset.
        let cuts_reply_short = self.client != ClientKind::Tcp
            && opened.is_some_and(Stream::is_awaiting_close)
            && input.presence() == Presence::Reading;
        let is_long_stdin = self.client == ClientKind::Stdio && input.total() > READ_SIZE as u64;
        let rest =
            input.read_remaining(if is_long_stdin { LONG_STDIN_IDLE_AT_STOP } else { IDLE_AT_STOP }).await;
        let is_sending = input.unsent() > 0 || opened.is_some_and(Stream::is_delivering);
        let lost = |why: &str| Kind::Lost.because(format!("{why} {}", self.route));
        match (rest, self.client) {
            (InputState::StillSending | InputState::Idle, ClientKind::Tcp) if is_sending => {
                return Relayed::Failed(lost("it was still sending to"));
            }
            (InputState::StillSending | InputState::Idle, ClientKind::Tcp) => return Relayed::Dropped,
            (InputState::StillSending, _) => {
                return Relayed::InputLost(lost("the input was cut off on its way to"));
            }
            _ if input.total() == 0 && !cuts_reply_short => {
                return self.explain_departure(input, write_error);
            }
            (_, ClientKind::Stdio) if opened.is_none() => {
                return Relayed::InputLost(lost("stopped before any input was sent to"));
            }
            _ => {}
        }
        let opening = async {
            opening.as_mut().await;
            opening.as_mut().take_output().expect("it is done")
        };
        match self.deliver(input, opening).await {
            Ok(()) if cuts_reply_short && write_error.is_none() => {
                Relayed::Failed(lost("stopped while waiting for the rest of the reply from"))
            }
            Ok(()) => self.explain_departure(input, write_error),
            Err(failure) => Relayed::InputLost(failure),
        }
    }

    /// Returns only if a socket's client resets its connection.
    async fn watch_waiting_client(&self, input: &mut Input<impl ClientReader>) {
        input.read_start().await;
        if input.error().is_some() && self.client != ClientKind::Stdio {
            return;
        }
        if input.total() == 0 {
            self.left_empty.cancel();
        }
        pending().await
    }

    /// Copies in both directions. The end of the input is not the end: the reply is still to come.
    async fn copy(
        &self,
        input: &mut Input<impl ClientReader>,
        writer: impl AsyncWrite + Unpin,
        stream: &Stream,
    ) -> Interruption {
        let reply_wait = ReplyWait::default();
        let first = tokio::select! {
            biased;
            () = self.upload(input, stream, false, &reply_wait) => return Interruption::ReadFailed,
            first = stream.read() => first,
        };
        let had_output = first.is_ok();
        if had_output && self.client == ClientKind::Tcp {
            input.let_burst_end(stream).await;
        }
        let lost = async {
            let end @ StreamEnd::Lost(_) = stream.ended().await else { return None };
            sleep(DRAIN_OUTPUT_TIME).await;
            Some(end)
        };
        let read_ahead = self.client == ClientKind::Tcp;
        // The upload goes first, so that it has read ahead before any output is written.
        let end = tokio::select! {
            biased;
            () = self.upload(input, stream, read_ahead, &reply_wait) => return Interruption::ReadFailed,
            written = download(first, stream, writer) => written,
            Some(end) = lost => Ok(end),
        };
        end.map_or_else(Interruption::WriteFailed, |end| Interruption::Ended { end, had_output })
    }

    /// Returns only if reading fails.
    async fn upload(
        &self,
        input: &mut Input<impl ClientReader>,
        stream: &Stream,
        read_ahead: bool,
        reply_wait: &ReplyWait,
    ) {
        input.copy_to(stream, read_ahead).await;
        if input.error().is_none() {
            tokio::join!(
                reply_wait.run::<()>(stream, self.route, || input.presence()),
                self.mention_slow_delivery::<()>(stream),
            );
        }
    }

    /// Delivers the input of a client that is no longer reading.
    async fn deliver(
        &self,
        input: &mut Input<impl ClientReader>,
        opening: impl Future<Output = Result<impl Borrow<Stream>, Failure>>,
    ) -> Result<(), Failure> {
        let stream = tokio::select! {
            stream = opening => stream?,
            failure = self.stalled_while_stopping(|| 0) => return Err(failure),
        };
        let stream: &Stream = stream.borrow();
        let flush = async {
            input.flush_to(stream).await;
            stream.close();
            self.mention_slow_delivery(stream).await
        };
        let end = tokio::select! {
            biased;
            never = flush => never,
            end = async { download(stream.read().await, stream, tokio::io::sink()).await } => end,
            failure = self.stalled_while_stopping(|| stream.progress()) => return Err(failure),
        };
        match self.with_unsent(end.expect("a sink takes every write"), input, stream.has_had_output()) {
            end if loses_only_the_reply(&end, input) => Ok(()),
            end => self.route.check(&end),
        }
    }

    async fn conclude(
        &self,
        input: &mut Input<impl ClientReader>,
        end: StreamEnd,
        had_output: bool,
    ) -> Relayed {
        if self.client == ClientKind::Stdio
            && input.total() >= BULK as u64
            && matches!(end, StreamEnd::Closed { .. })
        {
            // The close may have come between two reads of a long input.
            input.read_remaining(IDLE_AT_STOP).await;
        }
        let end = self.with_unsent(end, input, had_output);
        if loses_only_the_reply(&end, input) {
            match (input.presence(), &end) {
                (Presence::Gone, StreamEnd::Lingered { .. }) => return Relayed::Complete,
                (Presence::Gone, _) => return Relayed::Dropped,
                // Most likely it has closed. If not, the reset tells it.
                (Presence::Unknown, StreamEnd::GaveUp) if self.client == ClientKind::Tcp => {
                    debug!("reset a half-closed connection to {}, which had stayed silent", self.route);
                    return Relayed::Dropped;
                }
                _ => {}
            }
        }
        match (self.route.check(&end), end) {
            (Ok(()), _) => Relayed::Complete,
            (Err(_), StreamEnd::Lost(End::Stopped)) if self.client != ClientKind::Stdio => Relayed::Dropped,
            (Err(failure), end) if loses_only_the_reply(&end, input) => Relayed::Failed(failure),
            (Err(failure), StreamEnd::Closed { .. }) if self.client == ClientKind::Stdio => {
                Relayed::InputLost(failure)
            }
            (Err(failure), _) => self.fail(input, failure).await,
        }
    }

    /// Finds out whether the client will learn of a failure. One that has finished sending may have left.
    async fn fail(&self, input: &mut Input<impl ClientReader>, failure: Failure) -> Relayed {
        let has_finished = self.client != ClientKind::Stdio
            && input.read_remaining(IDLE_AT_FAILURE).await == InputState::Ended;
        if input.total() > 0 && (has_finished || input.unsent() >= BULK) {
            return Relayed::InputLost(failure);
        }
        Relayed::Failed(failure)
    }

    /// Adds the input that never reached the stream to what the destination's close left undelivered.
    fn with_unsent(&self, end: StreamEnd, input: &Input<impl ClientReader>, had_output: bool) -> StreamEnd {
        let StreamEnd::Closed { undelivered } = end else { return end };
        let undelivered = undelivered + input.unsent();
        let is_goodbye = self.client != ClientKind::Stdio && had_output && undelivered <= MAX_GOODBYE;
        StreamEnd::Closed { undelivered: if is_goodbye { 0 } else { undelivered } }
    }

    /// Says whether the way in which a client left was a failure, now that all it sent us is delivered.
    fn explain_departure(&self, input: &Input<impl ClientReader>, write_error: Option<io::Error>) -> Relayed {
        // Windows has a second name for a reset.
        let is_reset =
            |it: &io::Error| matches!(it.kind(), ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted);
        let was_reset = write_error.iter().chain(input.error()).any(is_reset);
        match (self.client, input.error(), &write_error) {
            (ClientKind::Tcp, ..) if was_reset && input.ended_in_bulk() => Relayed::InputLost(
                Kind::Lost
                    .because(format!("its client left in the middle of sending to {}, so the end may be missing", self.route))
                    .hint("a client that closes without reading the reply loses what its kernel has yet to send"),
            ),
            (ClientKind::Stdio, Some(error), _) => Relayed::Failed(Kind::Other.because(format!("can't read stdin: {error}"))),
            // A broken pipe is a reader that has all it wanted, as when ssh exits or the output goes to `head`.
            (ClientKind::Stdio, _, Some(error)) if error.kind() != ErrorKind::BrokenPipe => {
                Relayed::Failed(Kind::Other.because(format!("can't write to stdout: {error}")))
            }
            _ => {
                debug!("dropped a connection to {}", self.route);
                Relayed::Dropped
            }
        }
    }

    /// Says once that the last input is taking long, and never returns.
    async fn mention_slow_delivery<T>(&self, stream: &Stream) -> T {
        no_progress_for(SLOW_DELIVERY, || stream.is_delivering().then(|| stream.progress())).await;
        if !self.stop.is_cancelled() {
            info!("Waiting for {} to take the last of the input.", self.route);
        }
        pending().await
    }

    async fn stalled_while_stopping(&self, progress: impl Fn() -> u64) -> Failure {
        self.stop.cancelled().await;
        no_progress_for(DELIVERY_STALL_TIME, || Some(progress())).await;
        let (route, seconds) = (self.route, DELIVERY_STALL_TIME.as_secs());
        Kind::Lost.because(format!("input may not have reached {route}: it made no progress for {seconds} s"))
    }
}

/// Whether we closed a stream with its input safe, and at most the rest of its reply lost. A destination that goes on
/// talking after the close can lose a large input too.
fn loses_only_the_reply(end: &StreamEnd, input: &Input<impl ClientReader>) -> bool {
    match end {
        StreamEnd::Lingered { .. } | StreamEnd::GaveUp => true,
        StreamEnd::Cut => input.total() < 2 * BULK as u64,
        _ => false,
    }
}

async fn download(
    mut next: Result<Chunk, StreamEnd>,
    stream: &Stream,
    mut writer: impl AsyncWrite + Unpin,
) -> io::Result<StreamEnd> {
    loop {
        match next {
            Ok(chunk) => writer.write_all(&chunk.bytes).await?,
            Err(end) => return Ok(end),
        }
        writer.flush().await?;
        next = stream.read().await;
    }
}

/// Returns once `progress` has stayed the same for `time`. While it gives `None`, no progress is expected.
async fn no_progress_for(time: Duration, progress: impl Fn() -> Option<u64>) {
    let (mut last, mut waited) = (progress(), Duration::ZERO);
    while waited < time {
        sleep(PROGRESS_CHECK).await;
        let now = progress();
        waited = if now.is_some() && now == last { waited + PROGRESS_CHECK } else { Duration::ZERO };
        last = now;
    }
}

impl Relayed {
    /// The outcome for a command whose exit code is the only way to tell its client.
    pub fn into_result(self) -> Result<(), Failure> {
        match self {
            Self::Complete | Self::Dropped => Ok(()),
            Self::Failed(failure) | Self::InputLost(failure) => Err(failure),
        }
    }
}
