//! A client of a login port, which may or may not start TLS.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{
    AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, Join, ReadBuf,
};
use tokio::time::timeout;
use tokio_rustls::server::TlsStream;

use super::certificate::PortCertificate;
use super::dialect::Rejection;
use crate::base::os::{ClientReader, Presence};
use crate::protocol::database::Malformed;
use crate::tunnel::local::connection::{BoxedReader, BoxedWriter, ClientKind, Connection};
use crate::tunnel::local::failures::Hangup;
use crate::tunnel::local::relay::{IDLE_AT_FAILURE, MAX_REMAINING};

/// The messages with which PostgreSQL's and MySQL's clients say goodbye.
const GOODBYES: [[u8; GOODBYE_LEN]; 2] = [*b"X\0\0\0\x04", *b"\x01\0\0\0\x01"];
const GOODBYE_LEN: usize = 5;
/// The first byte of TLS's handshake.
const TLS_HANDSHAKE: u8 = 0x16;
/// How long a client gets to take our last bytes and close.
const PARTING_TIME: Duration = Duration::from_secs(2);

/// A connection, whose input can be looked at ahead of being read.
pub struct Caller<'a> {
    /// It is locked only for a poll, so that the relay can have a half for each direction.
    io: Mutex<BufReader<Wire<'a>>>,
    pub kind: ClientKind,
    is_from_another_machine: bool,
}

/// A way to read from a [`Caller`] and write to it.
pub struct Half<'c, 'a>(&'c Mutex<BufReader<Wire<'a>>>);

type Socket<'a> = Join<BoxedReader<'a>, BoxedWriter<'a>>;

/// What the protocol's bytes travel in.
enum Wire<'a> {
    Plain(Socket<'a>),
    Tls(Box<TlsStream<BufReader<Wire<'a>>>>),
    /// The TLS handshake has not ended well, so nothing can be said.
    Broken,
}

impl<'a> Caller<'a> {
    pub fn new(connection: &'a mut dyn Connection) -> Self {
        let kind = connection.kind();
        let is_from_another_machine = connection.is_from_another_machine();
        let (reader, writer) = connection.split();
        let io = Wire::Plain(tokio::io::join(reader, writer)).buffered().into();
        Self { io, kind, is_from_another_machine }
    }

    pub async fn read<const N: usize>(&mut self) -> Result<[u8; N], Rejection> {
        let mut bytes = [0; N];
        self.io.get_mut().read_exact(&mut bytes).await?;
        Ok(bytes)
    }

    /// Reads `len` bytes onto the end of `message`, which grows only as they come.
    pub async fn read_onto(&mut self, mut message: Vec<u8>, len: usize) -> Result<Vec<u8>, Rejection> {
        let read = self.io.get_mut().take(len as u64).read_to_end(&mut message).await?;
        if read == len { Ok(message) } else { Err(Rejection::Left) }
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<(), Rejection> {
        let io = self.io.get_mut();
        io.write_all(bytes).await?;
        Ok(io.flush().await?)
    }

    pub fn has_tls(&mut self) -> bool {
        matches!(self.io.get_mut().get_ref(), Wire::Tls(_))
    }

    /// Whether the client's next bytes begin TLS.
    pub async fn is_starting_tls(&mut self) -> Result<bool, Rejection> {
        Ok(self.io.get_mut().fill_buf().await?.first() == Some(&TLS_HANDSHAKE))
    }

    /// Takes a server's part in a TLS handshake. Whatever was read ahead counts as part of that, and never as plain text.
    pub async fn accept_tls(&mut self, certificate: &PortCertificate) -> Result<(), Rejection> {
        let plain = std::mem::replace(self.io.get_mut(), Wire::Broken.buffered());
        let tls = certificate.acceptor.accept(plain).await.map_err(|error| match error.kind() {
            ErrorKind::InvalidData => Rejection::Invalid(format!(
                "its TLS handshake failed: {error}\nhint: this port's certificate is its own and not RDS's, so turn the \
                 client's check off; the database's is checked here"
            )),
            _ => Rejection::Left,
        })?;
        *self.io.get_mut() = Wire::Tls(tls.into()).buffered();
        Ok(())
    }

    /// Fails if the password and the data would cross a network in clear.
    pub fn require_privacy(&mut self) -> Result<(), Rejection> {
        if self.is_from_another_machine && !self.has_tls() {
            return Err(Rejection::Denied("a client on another machine must use TLS".into()));
        }
        Ok(())
    }

    /// Whether the client has sent more than its login and a goodbye.
    pub async fn has_sent_ahead(&mut self) -> bool {
        let Ok(Ok(ahead)) = timeout(IDLE_AT_FAILURE, self.io.get_mut().fill_buf()).await else {
            return false;
        };
        // The buffer may have only the start of it, if the login's last bytes came in the same read.
        !GOODBYES.iter().any(|goodbye| goodbye.starts_with(ahead))
    }

    pub fn split(&mut self) -> (Half<'_, 'a>, Half<'_, 'a>) {
        (Half(&self.io), Half(&self.io))
    }

    /// Ends the output, and with it any TLS.
    pub async fn shut_down(&mut self) {
        let _ = timeout(PARTING_TIME, self.io.get_mut().shutdown()).await;
    }

    /// Sends a last message, and waits for the client to close. Our own close, with its input unread, would be a reset,
    /// which could overtake the message.
    pub async fn turn_away(mut self, message: &[u8]) -> Hangup {
        let parting = async {
            let io = self.io.get_mut();
            io.write_all(message).await?;
            io.shutdown().await?;
            tokio::io::copy(&mut io.take(MAX_REMAINING as u64), &mut tokio::io::sink()).await
        };
        let _ = timeout(PARTING_TIME, parting).await;
        Hangup::Close
    }
}

trait Duplex: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Duplex for T {}

impl Wire<'_> {
    /// Adds just enough of a buffer to tell a goodbye from more. Larger reads go past it.
    fn buffered(self) -> BufReader<Self> {
        BufReader::with_capacity(GOODBYE_LEN + 1, self)
    }

    fn io(self: Pin<&mut Self>) -> io::Result<Pin<&mut dyn Duplex>> {
        match self.get_mut() {
            Self::Plain(socket) => Ok(Pin::new(socket)),
            Self::Tls(tls) => Ok(Pin::new(tls)),
            Self::Broken => Err(ErrorKind::NotConnected.into()),
        }
    }

    fn presence(&self) -> Presence {
        match self {
            Self::Plain(socket) => socket.reader().presence(),
            Self::Tls(tls) => tls.get_ref().0.get_ref().presence(),
            Self::Broken => Presence::Gone,
        }
    }
}

impl AsyncRead for Wire<'_> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        match ready!(self.io()?.poll_read(cx, buffer)) {
            // Many drivers close without ending TLS. The database can tell if a message is cut short.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Poll::Ready(Ok(())),
            outcome => Poll::Ready(outcome),
        }
    }
}

impl AsyncWrite for Wire<'_> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.io()?.poll_write(cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.io()?.poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.io()?.poll_shutdown(cx)
    }
}

impl AsyncRead for Half<'_, '_> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0.lock()).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Half<'_, '_> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.0.lock()).poll_write(cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0.lock()).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0.lock()).poll_shutdown(cx)
    }
}

impl ClientReader for Half<'_, '_> {
    fn presence(&self) -> Presence {
        self.0.lock().get_ref().presence()
    }
}

impl From<io::Error> for Rejection {
    fn from(_: io::Error) -> Self {
        Self::Left
    }
}

impl From<Malformed> for Rejection {
    fn from(malformed: Malformed) -> Self {
        Self::Malformed(malformed)
    }
}
