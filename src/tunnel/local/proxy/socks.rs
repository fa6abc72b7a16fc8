//! SOCKS5 (RFC 1928), with no login and only its CONNECT command.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::{GREETING_TIME, ProxyFront};
use crate::aws::net::host_and_port;
use crate::base::failure::Kind;
use crate::tunnel::local::failures::Hangup;
use crate::tunnel::local::relay::Relayed;
use crate::tunnel::local::router::{ClientHalves, RefusalReason};

/// The first byte of every message, with which no HTTP request starts.
pub const VERSION: u8 = 5;

/// How much is read from a client that gets no connection, and for how long, to learn whether it has left.
const MAX_EARLY_INPUT: u64 = 32 << 10;
const EARLY_INPUT_TIME: Duration = Duration::from_millis(5);

const METHOD_NO_LOGIN: u8 = 0;
const METHOD_NONE_ACCEPTABLE: u8 = 0xff;

const COMMAND_CONNECT: u8 = 1;
const COMMAND_BIND: u8 = 2;
const COMMAND_UDP: u8 = 3;

const ADDRESS_IPV4: u8 = 1;
const ADDRESS_NAME: u8 = 3;
const ADDRESS_IPV6: u8 = 4;

/// The code with which a request is answered.
#[derive(Clone, Copy)]
enum ReplyCode {
    Succeeded = 0,
    GeneralFailure = 1,
    NotAllowed = 2,
    NetworkUnreachable = 3,
    HostUnreachable = 4,
    CommandNotSupported = 7,
    AddressTypeNotSupported = 8,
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
    #[error("it asked for BIND or UDP, which a session can't carry")]
    BindOrUdp,
}

/// Serves a client to its end.
pub async fn serve(proxy: &ProxyFront, mut client: ClientHalves<'_>) -> Hangup {
    let request = tokio::select! {
        biased;
        request = timeout(GREETING_TIME, handshake(&mut client)) => request,
        () = proxy.scope.draining().cancelled() => return Hangup::Reset,
    };
    let (host, port) = match request.unwrap_or(Err(HandshakeError::TimedOut)) {
        Ok(destination) => destination,
        Err(error) => {
            proxy.refuse_request(error.to_string());
            if let Some(code) = error.reply_code() {
                let _ = reply(&mut client, code).await;
            }
            // A reset could overtake the refusal.
            return Hangup::Close;
        }
    };
    let hangup = match proxy.scope.draining().run_until_cancelled(proxy.open(&host, port)).await {
        Some(Ok(upstream)) => match reply(&mut client, ReplyCode::Succeeded).await {
            Ok(()) => return proxy.relay(client, upstream).await,
            Err(_) => Hangup::Reset,
        },
        Some(Err(refusal)) => {
            let _ = reply(&mut client, refusal.reason.into()).await;
            Hangup::Close
        }
        None => Hangup::Reset,
    };
    if has_left_input(client.reader).await {
        let why = format!("its client left before it had a connection to {}", host_and_port(&host, port));
        return proxy.failures.record(Relayed::InputLost(Kind::Lost.because(why)));
    }
    hangup
}

/// Whether a client has sent input without waiting for its reply, and may not be there to see that reply.
async fn has_left_input(mut reader: impl AsyncRead + Unpin) -> bool {
    let mut input = Vec::new();
    let mut start = (&mut reader).take(MAX_EARLY_INPUT);
    let is_still_there = timeout(EARLY_INPUT_TIME, start.read_to_end(&mut input)).await.is_err();
    !input.is_empty() && !is_still_there
}

/// Agrees on no login, and reads the host and port that the client asks for. It reads nothing beyond them, since a
/// client may send its input without waiting for the reply.
async fn handshake(client: &mut ClientHalves<'_>) -> Result<(String, u16), HandshakeError> {
    let ClientHalves { reader, writer, .. } = client;
    read_version(reader).await?;
    let methods = read_with_length(reader).await?;
    if !methods.contains(&METHOD_NO_LOGIN) {
        writer.write_all(&[VERSION, METHOD_NONE_ACCEPTABLE]).await?;
        return Err(HandshakeError::NeedsLogin);
    }
    writer.write_all(&[VERSION, METHOD_NO_LOGIN]).await?;

    read_version(reader).await?;
    let [command, _reserved, address_type] = read_array(reader).await?;
    let host = match address_type {
        ADDRESS_IPV4 => IpAddr::from(read_array::<4>(reader).await?).to_string(),
        ADDRESS_IPV6 => IpAddr::from(read_array::<16>(reader).await?).to_string(),
        // The router refuses a name that isn't plain ASCII.
        ADDRESS_NAME => String::from_utf8_lossy(&read_with_length(reader).await?).into_owned(),
        other => return Err(HandshakeError::UnknownAddressType(other)),
    };
    let port = reader.read_u16().await?;
    match command {
        COMMAND_CONNECT => Ok((host, port)),
        COMMAND_BIND | COMMAND_UDP => Err(HandshakeError::BindOrUdp),
        other => Err(HandshakeError::UnknownCommand(other)),
    }
}

/// Answers a request. The reply's address and port are zero, since the agent doesn't say where it dials from.
async fn reply(client: &mut ClientHalves<'_>, code: ReplyCode) -> io::Result<()> {
    client.writer.write_all(&[VERSION, code as u8, 0, ADDRESS_IPV4, 0, 0, 0, 0, 0, 0]).await
}

async fn read_version(reader: &mut (impl AsyncRead + Unpin)) -> Result<(), HandshakeError> {
    match reader.read_u8().await? {
        VERSION => Ok(()),
        other => Err(HandshakeError::UnknownVersion(other)),
    }
}

/// Reads a byte that gives a length, and then that many bytes.
async fn read_with_length(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let len = reader.read_u8().await?;
    let mut bytes = vec![0; len.into()];
    reader.read_exact(&mut bytes).await?;
    Ok(bytes)
}

async fn read_array<const LEN: usize>(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<[u8; LEN]> {
    let mut bytes = [0; LEN];
    reader.read_exact(&mut bytes).await?;
    Ok(bytes)
}

impl HandshakeError {
    /// The code for the client, if it has got as far as waiting for one.
    fn reply_code(&self) -> Option<ReplyCode> {
        match self {
            Self::TimedOut | Self::CutShort(_) | Self::NeedsLogin | Self::UnknownVersion(_) => None,
            Self::UnknownAddressType(_) => Some(ReplyCode::AddressTypeNotSupported),
            Self::UnknownCommand(_) | Self::BindOrUdp => Some(ReplyCode::CommandNotSupported),
        }
    }
}

impl From<RefusalReason> for ReplyCode {
    fn from(reason: RefusalReason) -> Self {
        match reason {
            RefusalReason::BadRequest => Self::GeneralFailure,
            RefusalReason::NotAllowed => Self::NotAllowed,
            RefusalReason::HostUnreachable => Self::HostUnreachable,
            RefusalReason::Unavailable => Self::NetworkUnreachable,
        }
    }
}
