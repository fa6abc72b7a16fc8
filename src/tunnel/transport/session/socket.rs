//! A websocket with the timer and the write loop that each transport's task needs.

use std::io::ErrorKind;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures_util::SinkExt;
use tokio::time::{Sleep, sleep};
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::protocol::Transmit;
use crate::tunnel::transport::api::MessageSocket;

/// How many frames are read before writing and local readers get their turn.
pub const READ_BATCH: usize = 64;

/// A websocket, and a timer for the protocol that runs over it.
pub struct TimedSocket {
    pub inner: Box<dyn MessageSocket>,
    timer: Pin<Box<Sleep>>,
    has_unflushed: bool,
}

/// Whether an error says only that the connection ended with no goodbye. Each layer has its own words for that.
pub fn was_cut(error: &Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    match error {
        Error::Io(error) => {
            matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
        }
        error => matches!(error, Error::Protocol(ProtocolError::ResetWithoutClosingHandshake)),
    }
}

impl TimedSocket {
    pub fn new(inner: Box<dyn MessageSocket>) -> Self {
        Self { inner, timer: Box::pin(sleep(Duration::ZERO)), has_unflushed: false }
    }

    /// Writes all that `next` gives, and flushes it.
    pub fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        mut next: impl FnMut() -> Option<Transmit>,
    ) -> Poll<Result<(), Error>> {
        loop {
            ready!(self.inner.poll_ready_unpin(cx))?;
            self.inner.start_send_unpin(match next() {
                Some(Transmit::Frame(frame)) => Message::Binary(frame),
                Some(Transmit::Ping(payload)) => Message::Ping(payload),
                None => break,
            })?;
            self.has_unflushed = true;
        }
        if self.has_unflushed {
            ready!(self.inner.poll_flush_unpin(cx))?;
            self.has_unflushed = false;
        }
        Poll::Ready(Ok(()))
    }

    /// Whether `deadline` has come. If not, the task is woken when it does.
    pub fn is_due(&mut self, cx: &mut Context<'_>, now: Instant, deadline: Instant) -> bool {
        self.timer.as_mut().reset(deadline.into());
        deadline <= now || self.timer.as_mut().poll(cx).is_ready()
    }
}
