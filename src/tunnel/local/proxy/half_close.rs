//! Lets an HTTP client that has stopped sending get its response.
//!
//! hyper takes the end of a client's input for its departure, or else never notices one. So that end is kept from it
//! while a response is owed to a client that may still be reading.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep};
use tracing::info;

use crate::base::failure::{Failure, Kind};
use crate::base::os::{ClientReader, Presence};
use crate::protocol::REPLY_TIME;
use crate::tunnel::local::half_close::{FIRST_CHECK, MAX_CHECK_INTERVAL, MENTION_AFTER};
use crate::tunnel::local::router::ClientHalves;

/// A client's connection, whose input doesn't end while it waits for a response.
pub struct PatientClient<'a> {
    reader: &'a mut (dyn ClientReader + Send + Sync),
    writer: &'a mut (dyn AsyncWrite + Send + Unpin),
    tokens: Weak<()>,
    /// When bytes last moved either way. It is `None` while a write is blocked.
    quiet_since: Option<Instant>,
    next_check: Option<Pin<Box<Sleep>>>,
    is_mentioned: bool,
    /// Why a client that was still reading was given up.
    pub failure: Option<Failure>,
}

/// A token of which each response holds a clone, until its last byte.
#[derive(Clone, Default)]
pub struct ResponseToken(Arc<()>);

impl<'a> PatientClient<'a> {
    pub fn new(client: &'a mut ClientHalves<'_>, token: &ResponseToken) -> Self {
        Self {
            reader: &mut *client.reader,
            writer: &mut *client.writer,
            tokens: Arc::downgrade(&token.0),
            quiet_since: Some(Instant::now()),
            next_check: None,
            is_mentioned: false,
            failure: None,
        }
    }

    /// Whether a response is under way, or its end has yet to be written.
    fn is_owed_a_response(&self) -> bool {
        self.tokens.strong_count() > 1 || self.quiet_since.is_none()
    }

    /// Whether a client whose input has ended should go on waiting.
    fn should_wait(&mut self) -> bool {
        let presence = self.reader.presence();
        if presence == Presence::Gone {
            return false;
        }
        let silence = self.quiet_since.map_or(Duration::ZERO, |since| since.elapsed());
        let seconds = REPLY_TIME.as_secs();
        if presence == Presence::Reading && silence >= REPLY_TIME {
            let why =
                format!("its client had stopped sending, and no more of the response came for {seconds} s");
            self.failure = Some(Kind::Lost.because(why));
        } else if presence == Presence::Reading && silence >= MENTION_AFTER && !self.is_mentioned {
            self.is_mentioned = true;
            info!(
                "Waiting for the response to a client that has stopped sending, for up to {seconds} s of silence."
            );
        }
        silence < REPLY_TIME
    }
}

impl AsyncRead for PatientClient<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let filled = buffer.filled().len();
        ready!(Pin::new(&mut *self.reader).poll_read(cx, buffer))?;
        if buffer.filled().len() > filled {
            if let Some(quiet_since) = &mut self.quiet_since {
                *quiet_since = Instant::now();
            }
            return Poll::Ready(Ok(()));
        }
        if !self.is_owed_a_response() {
            return Poll::Ready(Ok(()));
        }
        if let Some(check) = &mut self.next_check {
            ready!(check.as_mut().poll(cx));
        }
        if !self.should_wait() {
            return Poll::Ready(Ok(()));
        }
        let pause = if self.next_check.is_some() { MAX_CHECK_INTERVAL } else { FIRST_CHECK };
        self.next_check = Some(Box::pin(sleep(pause)));
        // The next poll starts that timer.
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

impl AsyncWrite for PatientClient<'_> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut *self.writer).poll_write(cx, bytes);
        self.quiet_since = if written.is_ready() { Some(Instant::now()) } else { None };
        written
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.writer).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.writer).poll_shutdown(cx)
    }
}
