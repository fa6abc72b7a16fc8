//! The SOCKS side of a proxy: versions 4, 4a and 5, with no login and only the CONNECT command.

mod v4;
mod v5;

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::timeout;

use super::client::ProxyClient;
use super::{GREETING_TIME, ProxyFront};
use crate::protocol::socks::{self, ReplyCode};
use crate::tunnel::local::failures::Hangup;
use crate::tunnel::local::router::{RefusalReason, RouteRefusal};

/// The version that a client speaks.
#[derive(Clone, Copy)]
pub enum SocksVersion {
    Four,
    Five,
}

/// Why a handshake named no destination.
#[derive(Debug, thiserror::Error)]
enum HandshakeError {
    #[error("its SOCKS request was not whole after {} s", GREETING_TIME.as_secs())]
    TimedOut,
    #[error("its SOCKS request was cut short: {0}")]
    CutShort(#[from] io::Error),
    #[error("its SOCKS client insists on a login, and the proxy has none")]
    NeedsLogin,
    #[error("its SOCKS request is not valid: its version is {0}, not 5")]
    UnknownVersion(u8),
    #[error("its SOCKS request is not valid: there is no address type {0}")]
    UnknownAddressType(u8),
    #[error("its SOCKS request is not valid: there is no command {0}")]
    UnknownCommand(u8),
    #[error("its SOCKS request is not valid: a user or a host is over {} bytes long", v4::MAX_TEXT)]
    TooLong,
    #[error("it asked for BIND or UDP, which a session can't carry")]
    BindOrUdp,
}

/// Serves a client to its end.
pub async fn serve(proxy: &ProxyFront, client: &mut ProxyClient<'_>, version: SocksVersion) -> Hangup {
    let request = tokio::select! {
        biased;
        request = timeout(GREETING_TIME, version.handshake(client)) => request,
        () = proxy.stop().cancelled() => return Hangup::Reset,
    };
    let error = match request.unwrap_or(Err(HandshakeError::TimedOut)) {
        Ok((host, port)) => {
            let answer = |refusal: Option<&RouteRefusal>| version.reply(reply_code(refusal));
            return proxy.tunnel(client, &host, port, answer).await;
        }
        Err(error) => error,
    };
    proxy.refuse_request(error.to_string());
    if let Some(code) = error.reply_code() {
        client.turn_away(&version.reply(code), proxy.stop()).await;
    }
    Hangup::Close
}

impl SocksVersion {
    /// The version that a client's first byte shows. No HTTP request starts with either.
    pub fn from_first_byte(byte: u8) -> Option<Self> {
        match byte {
            v4::VERSION => Some(Self::Four),
            socks::VERSION => Some(Self::Five),
            _ => None,
        }
    }

    /// Reads the host and port that the client asks for, and takes nothing beyond them.
    async fn handshake(self, client: &mut ProxyClient<'_>) -> Result<(String, u16), HandshakeError> {
        match self {
            Self::Four => v4::read_request(&mut client.input).await,
            Self::Five => v5::handshake(client).await,
        }
    }

    /// The answer to a request. Its address and port are zero, since the agent doesn't say where it dials from.
    fn reply(self, code: ReplyCode) -> Vec<u8> {
        match self {
            Self::Four => v4::reply(code),
            Self::Five => v5::reply(code),
        }
    }
}

impl HandshakeError {
    /// The code for the client, if it has got as far as waiting for one.
    fn reply_code(&self) -> Option<ReplyCode> {
        match self {
            Self::TimedOut | Self::CutShort(_) | Self::NeedsLogin | Self::UnknownVersion(_) => None,
            Self::TooLong => Some(ReplyCode::GeneralFailure),
            Self::UnknownAddressType(_) => Some(ReplyCode::AddressTypeNotSupported),
            Self::UnknownCommand(_) | Self::BindOrUdp => Some(ReplyCode::CommandNotSupported),
        }
    }
}

fn reply_code(refusal: Option<&RouteRefusal>) -> ReplyCode {
    let Some(refusal) = refusal else { return ReplyCode::Succeeded };
    match refusal.reason {
        RefusalReason::BadRequest => ReplyCode::GeneralFailure,
        RefusalReason::NotAllowed => ReplyCode::NotAllowed,
        RefusalReason::HostUnreachable => ReplyCode::HostUnreachable,
        RefusalReason::ConnectionRefused => ReplyCode::ConnectionRefused,
        RefusalReason::Unavailable => ReplyCode::NetworkUnreachable,
    }
}

/// Fails for any command but CONNECT. Both versions number them alike.
fn check_command(command: u8) -> Result<(), HandshakeError> {
    match command {
        socks::COMMAND_CONNECT => Ok(()),
        socks::COMMAND_BIND | socks::COMMAND_UDP => Err(HandshakeError::BindOrUdp),
        other => Err(HandshakeError::UnknownCommand(other)),
    }
}

async fn read_array<const LEN: usize>(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<[u8; LEN]> {
    let mut bytes = [0; LEN];
    reader.read_exact(&mut bytes).await?;
    Ok(bytes)
}
