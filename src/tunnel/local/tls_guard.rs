//! Keeps a database's client from logging in without TLS.
//!
//! MariaDB's clients can't be told to insist on TLS without also checking the server's name, which they never see
//! through a tunnel. Left alone, they send the password in clear to a server that offers no TLS.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, ReadBuf};
use tracing::warn;

use crate::base::os::{ClientReader, Presence};

/// How much of a message shows what it is. That is too little to hold any of a password.
const HEADER_LEN: usize = 8;
/// The size of MySQL's `SSLRequest`, and the bit in the second byte of its capabilities that asks for TLS.
const MYSQL_REQUEST_LEN: usize = 36;
const MYSQL_CLIENT_SSL: u8 = 0x08;

/// A client's reader that fails at anything but a request for TLS, until the TLS handshake has begun.
pub struct TlsGuard<R> {
    reader: R,
    /// It is `None` once there is nothing left to check.
    opening: Option<Opening>,
}

/// How far a client has got through the messages that come before TLS.
#[derive(Default)]
struct Opening {
    header: Vec<u8>,
    /// The bytes that are left of a request whose header was accepted.
    rest: usize,
}

enum Finding {
    Undecided,
    Safe,
    InClear,
}

impl<R> TlsGuard<R> {
    pub fn new(reader: R, requires_tls: bool) -> Self {
        Self { reader, opening: requires_tls.then(Opening::default) }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for TlsGuard<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.reader).poll_read(cx, buffer))?;
        match self.opening.as_mut().map(|opening| opening.check(&buffer.filled()[start..])) {
            None | Some(Finding::Undecided) => {}
            Some(Finding::Safe) => self.opening = None,
            Some(Finding::InClear) => {
                warn!(
                    "reset a connection that began to log in without TLS, which would expose the token\n\
                     hint: the database must offer TLS, and the client must not turn it off"
                );
                buffer.set_filled(start);
                return Poll::Ready(Err(io::Error::other("it did not use TLS")));
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl<R: ClientReader> ClientReader for TlsGuard<R> {
    fn presence(&self) -> Presence {
        self.reader.presence()
    }
}

impl Opening {
    fn check(&mut self, bytes: &[u8]) -> Finding {
        for &byte in bytes {
            if self.rest > 0 {
                self.rest -= 1;
                continue;
            }
            self.header.push(byte);
            if self.header.len() < HEADER_LEN {
                continue;
            }
            match self.header[..] {
                // TLS's ClientHello.
                [0x16, 3, 1..=3, _, _, 1, ..] => return Finding::Safe,
                // PostgreSQL's CancelRequest, which no login follows.
                [0, 0, _, _, 0x04, 0xd2, 0x16, 0x2e] => return Finding::Safe,
                // PostgreSQL's SSLRequest. The server may decline, so what follows is checked too.
                [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f] => {}
                [32, 0, 0, 1, _, capabilities, ..] if capabilities & MYSQL_CLIENT_SSL != 0 => {
                    self.rest = MYSQL_REQUEST_LEN - HEADER_LEN;
                }
                _ => return Finding::InClear,
            }
            self.header.clear();
        }
        Finding::Undecided
    }
}
