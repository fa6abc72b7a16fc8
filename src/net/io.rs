//! An open connection, under however many layers of TLS.

use std::io::{self, ErrorKind, IoSlice, Read};
use std::pin::Pin;
use std::task::{Context, Poll};

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use crate::os;

/// More than a session receives between two reads of a hushed connection.
const HUSHED_BELOW: u16 = 32 * 1024;

pub trait Io: AsyncRead + AsyncWrite + Send + Sync + Unpin {
    fn tcp(&mut self) -> &mut Tcp;
}

pub struct Tcp {
    stream: TcpStream,
    is_hushed: bool,
    /// The runtime hears nothing of what arrives during a hush, so reads can't rely on it until that is taken.
    may_have_unannounced: bool,
}

impl Tcp {
    pub(super) fn new(stream: TcpStream) -> Self {
        Self { stream, is_hushed: false, may_have_unannounced: false }
    }

    /// While it is hushed, small arrivals don't wake the process, and the reader must set itself a timer.
    /// Returns whether this changed anything. If so, read once more before waiting.
    pub fn set_hushed(&mut self, is_hushed: bool) -> bool {
        if is_hushed == self.is_hushed {
            return false;
        }
        os::set_low_water_mark(&self.stream, if is_hushed { HUSHED_BELOW } else { 1 });
        (self.is_hushed, self.may_have_unannounced) = (is_hushed, true);
        true
    }
}

impl Io for Tcp {
    fn tcp(&mut self) -> &mut Tcp {
        self
    }
}

impl Io for TlsStream<Box<dyn Io>> {
    fn tcp(&mut self) -> &mut Tcp {
        self.get_mut().0.tcp()
    }
}

impl AsyncRead for Tcp {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.may_have_unannounced {
            match (&*SockRef::from(&self.stream)).read(buffer.initialize_unfilled()) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.may_have_unannounced = self.is_hushed
                }
                outcome => return Poll::Ready(outcome.map(|len| buffer.advance(len))),
            }
        }
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Tcp {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, data)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, data)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
