//! A proxy's client, which may send its input ahead of its connection, and may leave before it has one.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, ReadBuf};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::GREETING_TIME;
use crate::base::os::{ClientReader, Presence};
use crate::base::scope::after_stop;
use crate::tunnel::local::connection::{BoxedReader, BoxedWriter, ClientKind, Connection};
use crate::tunnel::local::half_close::FIRST_CHECK;
use crate::tunnel::local::relay::{IDLE_AT_STOP, MAX_REMAINING, READ_SIZE};
use crate::tunnel::local::router::ClientHalves;

/// How far a client is read while its input has nowhere to go.
const MAX_AHEAD: usize = 256 << 10;
/// How long a client must send nothing for us to have all that it has written.
const IDLE_TIME: Duration = Duration::from_millis(5);

/// Both directions of a connection to a proxy.
pub struct ProxyClient<'a> {
    pub input: ReadAhead<'a>,
    pub writer: BoxedWriter<'a>,
    pub kind: ClientKind,
}

/// A client's input, which can be looked at before it is passed on.
pub struct ReadAhead<'a> {
    reader: BoxedReader<'a>,
    /// What has been read, and not yet taken.
    pub buffer: BytesMut,
    /// How the input ended. The system reports a reset only once, so it is remembered for the next reader.
    end: Option<Result<(), ErrorKind>>,
}

/// What became of a client that was turned away.
pub struct Parting {
    /// Whether it had sent input that went nowhere.
    pub had_input: bool,
    /// Whether it was there to read why.
    pub was_told: bool,
}

impl<'a> ProxyClient<'a> {
    pub fn new(connection: &'a mut dyn Connection) -> Self {
        let kind = connection.kind();
        let (reader, writer) = connection.split();
        let input = ReadAhead { reader, buffer: BytesMut::new(), end: None };
        Self { input, writer, kind }
    }

    pub fn halves(&mut self) -> ClientHalves<'_> {
        ClientHalves { reader: &mut self.input, writer: &mut self.writer, kind: self.kind }
    }

    /// Sends a last answer, and waits for the client to close.
    ///
    /// A client that closes with the answer unread resets the connection, which shows that it never learnt. Our own
    /// close, with its input unread, would be a reset too, and could overtake the answer.
    pub async fn turn_away(&mut self, answer: &[u8], stop: &CancellationToken) -> Parting {
        let has_left = self.input.has_left().await;
        let is_sent = self.writer.write_all(answer).await.is_ok();
        let _ = self.writer.shutdown().await;

        let limit = MAX_REMAINING as u64;
        let mut rest = (&mut self.input).take(limit);
        let mut sink = tokio::io::sink();
        let was_reset = tokio::select! {
            biased;
            discarded = tokio::io::copy(&mut rest, &mut sink) => discarded.is_err(),
            () = sleep(GREETING_TIME) => false,
            () = after_stop(stop, IDLE_AT_STOP) => false,
        };
        Parting { had_input: rest.limit() < limit, was_told: !has_left && is_sent && !was_reset }
    }
}

impl ReadAhead<'_> {
    /// Adds to the buffer. Returns whether it did, which it can't once the input has ended.
    pub fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        let mut space = [0; READ_SIZE];
        let mut space = ReadBuf::new(&mut space);
        let _ = ready!(self.poll_socket(cx, &mut space));
        self.buffer.extend_from_slice(space.filled());
        Poll::Ready(self.end.is_none())
    }

    /// Waits for more of a greeting, and returns whether it came. What has been written is read even after a `stop`,
    /// since its client may have left already.
    pub async fn fill(&mut self, stop: &CancellationToken) -> bool {
        tokio::select! {
            biased;
            has_grown = poll_fn(|cx| self.poll_fill(cx)) => has_grown,
            () = after_stop(stop, IDLE_TIME) => false,
        }
    }

    /// Whether the client has sent input that only we may be able to save, since it may not be there to see a reset.
    pub async fn is_left_behind(&mut self) -> bool {
        (self.has_left().await || !self.has_room()) && !self.buffer.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.buffer.len() < MAX_AHEAD
    }

    pub fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    /// Whether the client is known to have left. The end of its input may be waiting behind more than we read ahead.
    pub fn is_gone(&self) -> bool {
        (self.has_ended() || !self.has_room()) && self.presence() == Presence::Gone
    }

    /// The error that ended the input, if one did.
    pub fn error(&self) -> Option<io::Error> {
        Some(self.end?.err()?.into())
    }

    /// Reads what the client has written, and returns whether it may have left.
    pub async fn has_left(&mut self) -> bool {
        while self.has_room() && !self.has_ended() {
            if timeout(IDLE_TIME, poll_fn(|cx| self.poll_fill(cx))).await.is_err() {
                break;
            }
        }
        // One that closes its socket may be seen between its two steps.
        if self.has_ended() && self.presence() == Presence::Reading {
            sleep(FIRST_CHECK).await;
        }
        match self.presence() {
            Presence::Reading => false,
            Presence::Gone => true,
            Presence::Unknown => self.has_ended(),
        }
    }

    fn poll_socket(&mut self, cx: &mut Context<'_>, space: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.end.is_none() {
            let room = space.remaining();
            match ready!(Pin::new(&mut self.reader).poll_read(cx, space)) {
                Ok(()) if room > 0 && space.remaining() == room => self.end = Some(Ok(())),
                Ok(()) => {}
                Err(error) => self.end = Some(Err(error.kind())),
            }
        }
        Poll::Ready(self.error().map_or(Ok(()), Err))
    }
}

impl AsyncRead for ReadAhead<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        space: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.buffer.is_empty() {
            // An idle connection keeps no buffer.
            self.buffer = BytesMut::new();
            return self.poll_socket(cx, space);
        }
        let len = self.buffer.len().min(space.remaining());
        space.put_slice(&self.buffer[..len]);
        self.buffer.advance(len);
        Poll::Ready(Ok(()))
    }
}

impl ClientReader for ReadAhead<'_> {
    fn presence(&self) -> Presence {
        self.reader.presence()
    }
}
