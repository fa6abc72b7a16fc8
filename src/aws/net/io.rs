//! An open connection, under however many layers of TLS.

use std::io::{self, ErrorKind, IoSlice, Read};
use std::pin::Pin;
use std::task::{Context, Poll};

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use crate::base::os;

/// A byte stream with a TCP socket at the bottom.
pub trait Io: AsyncRead + AsyncWrite + Send + Sync + Unpin {
    fn tcp(&mut self) -> &mut Tcp;
}

/// A TCP socket whose low-water mark can be raised, to save waking for each message of a transfer.
pub struct Tcp {
    stream: TcpStream,
    mark: u16,
    /// Whether to read the socket directly, because data below the low-water mark raises no event.
    must_read_directly: bool,
}

impl Tcp {
    pub(super) fn new(stream: TcpStream) -> Self {
        Self { stream, mark: 1, must_read_directly: false }
    }

    /// Sets how many bytes must arrive to wake the reader, who needs a timer while that is more than 1. Returns whether
    /// the mark has fallen. If so, read once more before waiting.
    pub fn set_low_water_mark(&mut self, bytes: u16) -> bool {
        let before = std::mem::replace(&mut self.mark, bytes);
        if bytes != before {
            os::set_low_water_mark(&self.stream, bytes);
            self.must_read_directly = true;
        }
        bytes < before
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
        if self.must_read_directly {
            match (&*SockRef::from(&self.stream)).read(buffer.initialize_unfilled()) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.must_read_directly = self.mark > 1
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
