//! A pair of connected sockets in memory, which lose data where a kernel's would.
//!
//! A TCP socket that is closed with input unread, or is sent some afterwards, is reset. That drops whatever it had yet to
//! send, and its peer is told once, by whichever call comes first.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::task;

use crate::base::os::{ClientReader, Presence};
use crate::tunnel::local::connection::{BoxedReader, BoxedWriter, ClientKind, Connection};

/// How much the receiving kernel holds. That much survives a reset.
pub const RECEIVE_BUFFER: usize = 128 << 10;
/// How much both kernels hold together.
pub const CAPACITY: usize = RECEIVE_BUFFER + (1 << 20);

/// One end of a connection. Dropping it closes it.
pub struct Socket(SocketRef);

/// A handle to a socket that doesn't keep it open.
#[derive(Clone)]
pub struct SocketRef {
    pair: Arc<Mutex<SocketPair>>,
    side: usize,
}

/// The tunnel's end of a local connection.
pub struct AcceptedSocket {
    socket: Socket,
    is_closed_cleanly: bool,
}

/// How a read to the end ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goodbye {
    Closed,
    Reset,
}

struct SocketPair {
    kind: ClientKind,
    hides_presence: bool,
    sides: [Side; 2],
}

#[derive(Default)]
struct Side {
    /// What is on its way to this side, or has arrived and is unread.
    unread: VecDeque<u8>,
    /// How much was sent to it that it had not acknowledged when it closed, or since.
    never_taken: usize,
    has_shut_down: bool,
    is_closed: bool,
    is_reset: bool,
    /// The error that its next call gets.
    error: Option<ErrorKind>,
    reader: Option<Waker>,
    writer: Option<Waker>,
    /// The task that served it, if it is the tunnel's end.
    task: Option<task::Id>,
}

impl Socket {
    pub fn pair(kind: ClientKind) -> (Self, Self) {
        let pair =
            Arc::new(Mutex::new(SocketPair { kind, hides_presence: false, sides: Default::default() }));
        (Self(SocketRef { pair: pair.clone(), side: 0 }), Self(SocketRef { pair, side: 1 }))
    }

    pub fn handle(&self) -> SocketRef {
        self.0.clone()
    }

    /// Makes it a client that the system can't ask after, as on macOS and Windows.
    pub fn hide_presence(&self) {
        self.0.pair.lock().hides_presence = true;
    }

    pub async fn send(&self, data: &[u8]) -> io::Result<()> {
        self.handle().write_all(data).await
    }

    pub fn half_close(&self) {
        self.0.half_close();
    }

    pub fn reset(self) {
        self.0.pair.lock().reset_by(self.0.side);
    }

    pub fn is_reset(&self) -> bool {
        self.0.pair.lock().sides[self.0.side].is_reset
    }

    /// How much of what it has sent the peer's kernel has not taken. An end that waits behind that counts as a byte.
    pub fn unacknowledged(&self) -> usize {
        let pair = self.0.pair.lock();
        let peer = &pair.sides[1 - self.0.side];
        let data = peer.unread.len().saturating_sub(RECEIVE_BUFFER) + peer.never_taken;
        data + usize::from(data > 0 && pair.sides[self.0.side].has_shut_down)
    }

    pub async fn receive(&self, len: usize) -> io::Result<Vec<u8>> {
        let mut data = vec![0; len];
        self.handle().read_exact(&mut data).await?;
        Ok(data)
    }

    pub async fn receive_all(&self) -> (Vec<u8>, Goodbye) {
        let mut data = Vec::new();
        match self.handle().read_to_end(&mut data).await {
            Ok(_) => (data, Goodbye::Closed),
            Err(_) => (data, Goodbye::Reset),
        }
    }
}

impl SocketRef {
    /// The task that served the other end.
    pub fn peer_task(&self) -> Option<task::Id> {
        self.pair.lock().sides[1 - self.side].task
    }

    fn half_close(&self) {
        let mut pair = self.pair.lock();
        pair.sides[self.side].has_shut_down = true;
        pair.sides[1 - self.side].wake();
    }
}

impl SocketPair {
    fn reset_by(&mut self, side: usize) {
        let had_shut_down = self.sides[side].has_shut_down;
        let peer = &mut self.sides[1 - side];
        if self.kind != ClientKind::Tcp || peer.is_reset {
            return;
        }
        let has_end_arrived = had_shut_down && peer.unread.len() <= RECEIVE_BUFFER;
        peer.unread.truncate(RECEIVE_BUFFER);
        peer.is_reset = true;
        peer.error = if has_end_arrived { None } else { Some(ErrorKind::ConnectionReset) };
        peer.wake();
    }
}

impl Side {
    fn wake(&mut self) {
        for waker in [self.reader.take(), self.writer.take()].into_iter().flatten() {
            waker.wake();
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let side = self.0.side;
        let mut pair = self.0.pair.lock();
        if !pair.sides[side].unread.is_empty() {
            pair.reset_by(side);
        }
        pair.sides[side].never_taken = pair.sides[side].unread.len().saturating_sub(RECEIVE_BUFFER);
        pair.sides[side].unread = VecDeque::new();
        pair.sides[side].has_shut_down = true;
        pair.sides[side].is_closed = true;
        pair.sides[1 - side].wake();
    }
}

impl AsyncRead for SocketRef {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let mut pair = self.pair.lock();
        let [own, peer] = pair.sides.get_disjoint_mut([self.side, 1 - self.side]).unwrap();
        if !own.unread.is_empty() {
            while buffer.remaining() > 0 && !own.unread.is_empty() {
                let (front, _) = own.unread.as_slices();
                let len = front.len().min(buffer.remaining());
                buffer.put_slice(&front[..len]);
                own.unread.drain(..len);
            }
            if let Some(writer) = peer.writer.take() {
                writer.wake();
            }
            return Poll::Ready(Ok(()));
        }
        if let Some(error) = own.error.take() {
            return Poll::Ready(Err(error.into()));
        }
        if peer.has_shut_down || own.is_reset {
            return Poll::Ready(Ok(()));
        }
        own.reader = Some(cx.waker().clone());
        Poll::Pending
    }
}

impl AsyncWrite for SocketRef {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        let mut pair = self.pair.lock();
        let is_tcp = pair.kind == ClientKind::Tcp;
        let [own, peer] = pair.sides.get_disjoint_mut([self.side, 1 - self.side]).unwrap();
        if own.is_reset || own.has_shut_down || (peer.is_closed && !is_tcp) {
            return Poll::Ready(Err(own.error.take().unwrap_or(ErrorKind::BrokenPipe).into()));
        }
        if peer.is_closed {
            peer.never_taken += data.len();
            pair.reset_by(1 - self.side);
            return Poll::Ready(Ok(data.len()));
        }
        let len = data.len().min(CAPACITY - peer.unread.len());
        if len == 0 && !data.is_empty() {
            own.writer = Some(cx.waker().clone());
            return Poll::Pending;
        }
        peer.unread.extend(&data[..len]);
        if let Some(reader) = peer.reader.take() {
            reader.wake();
        }
        Poll::Ready(Ok(len))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.half_close();
        Poll::Ready(Ok(()))
    }
}

impl ClientReader for SocketRef {
    fn presence(&self) -> Presence {
        let pair = self.pair.lock();
        match &pair.sides[1 - self.side] {
            _ if pair.hides_presence => Presence::Unknown,
            Side { is_closed: true, .. } => Presence::Gone,
            Side { is_closed: false, .. } => Presence::Reading,
        }
    }
}

impl AcceptedSocket {
    pub fn new(socket: Socket) -> Self {
        Self { socket, is_closed_cleanly: false }
    }
}

impl Connection for AcceptedSocket {
    fn kind(&self) -> ClientKind {
        self.socket.0.pair.lock().kind
    }

    fn split(&mut self) -> (BoxedReader<'_>, BoxedWriter<'_>) {
        let own = self.socket.handle();
        own.pair.lock().sides[own.side].task = task::try_id();
        (Box::new(own.clone()), Box::new(own))
    }

    fn close(mut self: Box<Self>) {
        self.is_closed_cleanly = true;
    }
}

impl Drop for AcceptedSocket {
    fn drop(&mut self) {
        if !self.is_closed_cleanly {
            self.socket.0.pair.lock().reset_by(self.socket.0.side);
        }
    }
}
