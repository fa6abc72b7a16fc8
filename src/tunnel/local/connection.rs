//! A local client's connection, whatever it is made of.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::BoxFuture;
use socket2::SockRef;
use tokio::io::AsyncWrite;
use tokio::net::TcpStream;
use tokio::net::tcp::WriteHalf;

use crate::base::os::{self, Channel, ClientReader};

/// A source of connections, such as a listening socket.
pub trait Incoming: Send + Sync {
    fn accept(&self) -> BoxFuture<'_, io::Result<Box<dyn Connection>>>;
}

/// A local client's connection. Unless it is [closed](Self::close), one that can be reset is: when it is dropped, and
/// even when the process is killed. So a client never takes a broken transfer for a complete one.
pub trait Connection: Send {
    fn kind(&self) -> ClientKind;

    fn split(&mut self) -> (BoxedReader<'_>, BoxedWriter<'_>);

    /// Ends the connection cleanly.
    fn close(self: Box<Self>);

    /// The IP address and port at which the client reached us, if it came by IP.
    fn local_address(&self) -> Option<SocketAddr> {
        None
    }

    /// The IP address of the client, if it came to a port that anyone can reach.
    fn peer(&self) -> Option<IpAddr> {
        None
    }

    /// Whether the client's bytes cross a network.
    fn is_from_another_machine(&self) -> bool {
        false
    }

    /// Whether the kernel still has output for the client that it can deliver only while this process runs.
    fn has_unsent_output(&mut self) -> bool {
        false
    }

    /// The IP address and port of the client, if it is known to be in a namespace with rules of ours.
    fn client_address(&self) -> Option<SocketAddr> {
        None
    }
}

/// The side of a [`Connection`] from which the client's input is read.
pub type BoxedReader<'a> = Box<dyn ClientReader + Send + Sync + 'a>;
/// The side of a [`Connection`] to which the client's output is written.
pub type BoxedWriter<'a> = Box<dyn AsyncWrite + Send + Unpin + 'a>;

/// What a local client is connected by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClientKind {
    /// The only kind that can be reset, and so be told of a loss.
    Tcp,
    /// A Unix socket, or one of Windows's named pipes.
    Pipe,
    Stdio,
}

/// A TCP socket that is reset unless it is closed.
pub struct TcpConnection {
    socket: TcpStream,
    /// The address that it was accepted from. The socket forgets that if it is reset, with its input still unread.
    peer: Option<IpAddr>,
}

/// The side of a TCP socket that is written to.
///
/// After a write, the system delays its acknowledgements. Nagle's algorithm then keeps a client's short writes in its own
/// kernel, which drops them unseen if the client closes with our output unread. So each write turns that delay off again.
pub struct TcpWriter<'a>(pub WriteHalf<'a>);

impl TcpConnection {
    pub fn new(socket: TcpStream) -> Self {
        // These fail only if the client has gone already, which the first read will show.
        let _ = socket.set_nodelay(true);
        let _ = SockRef::from(&socket).set_linger(Some(Duration::ZERO));
        Self { socket, peer: None }
    }

    pub fn with_peer(self, peer: SocketAddr) -> Self {
        Self { peer: Some(peer.ip().to_canonical()), ..self }
    }

    pub fn socket(&mut self) -> &mut TcpStream {
        &mut self.socket
    }
}

impl Connection for TcpConnection {
    fn kind(&self) -> ClientKind {
        ClientKind::Tcp
    }

    fn split(&mut self) -> (BoxedReader<'_>, BoxedWriter<'_>) {
        let (reader, writer) = self.socket.split();
        (Box::new(reader), Box::new(TcpWriter(writer)))
    }

    fn close(self: Box<Self>) {
        let _ = SockRef::from(&self.socket).set_linger(None);
    }

    fn local_address(&self) -> Option<SocketAddr> {
        let address = self.socket.local_addr().ok()?;
        Some(SocketAddr::new(address.ip().to_canonical(), address.port()))
    }

    fn peer(&self) -> Option<IpAddr> {
        self.peer
    }

    fn is_from_another_machine(&self) -> bool {
        let Ok(peer) = self.socket.peer_addr().map(|address| address.ip().to_canonical()) else {
            return true;
        };
        !peer.is_loopback() && self.local_address().is_none_or(|own| own.ip() != peer)
    }
}

impl AsyncWrite for TcpWriter<'_> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.0).poll_write(cx, bytes));
        os::acknowledge_promptly(self.0.as_ref());
        Poll::Ready(written)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}

impl Connection for Channel {
    fn kind(&self) -> ClientKind {
        ClientKind::Pipe
    }

    fn split(&mut self) -> (BoxedReader<'_>, BoxedWriter<'_>) {
        let (reader, writer) = os::split_channel(self);
        (Box::new(reader), Box::new(writer))
    }

    fn close(self: Box<Self>) {}
}
