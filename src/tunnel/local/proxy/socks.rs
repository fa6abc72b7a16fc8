//! SOCKS5, with no login and only its CONNECT command.

use std::net::Ipv4Addr;

use fast_socks5::server::Socks5ServerProtocol;
use fast_socks5::{ReplyError, Socks5Command};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Cause, GREETING_TIME, Proxy, Upstream};
use crate::tunnel::local::relay::ClientKind;

/// The first byte of a greeting, with which no HTTP request starts.
pub const VERSION: u8 = 5;

/// Serves a client to its end, and returns whether its connection may be closed cleanly.
pub async fn serve(proxy: &Proxy, socket: &mut TcpStream) -> bool {
    let stop = proxy.scope.draining();
    let Some(answered) = stop.run_until_cancelled(answer(proxy, socket)).await else { return false };
    // A reset could overtake the refusal.
    let Some(upstream) = answered else { return true };
    let (mut reader, mut writer) = socket.split();
    proxy.failures.check(upstream.relay((&mut reader, &mut writer), ClientKind::Tcp, stop).await)
}

/// Reads the client's request, and tells it whether there is a connection.
async fn answer(proxy: &Proxy, socket: &mut TcpStream) -> Option<Upstream> {
    let request = async { Socks5ServerProtocol::accept_no_auth(socket).await?.read_command().await };
    let request = match timeout(GREETING_TIME, request).await {
        Ok(request) => request.map_err(|error| format!("its SOCKS request is not valid: {error}")),
        Err(_) => Err(format!("its SOCKS request was not whole after {} s", GREETING_TIME.as_secs())),
    };
    let (client, command, address) = request.map_err(|why| proxy.refuse_request(why)).ok()?;
    let (host, port) = address.into_string_and_port();
    let opened = match command {
        Socks5Command::TCPConnect => proxy.open(&host, port).await.map_err(|refusal| match refusal.cause {
            Cause::BadRequest => ReplyError::GeneralFailure,
            Cause::NotAllowed => ReplyError::ConnectionNotAllowed,
            Cause::HostUnreachable => ReplyError::HostUnreachable,
            Cause::Unavailable => ReplyError::NetworkUnreachable,
        }),
        Socks5Command::TCPBind | Socks5Command::UDPAssociate => {
            proxy.refuse_request("it asked for BIND or UDP, which a session can't carry");
            Err(ReplyError::CommandNotSupported)
        }
    };
    match opened {
        Ok(upstream) => client.reply_success((Ipv4Addr::UNSPECIFIED, 0).into()).await.ok().map(|_| upstream),
        Err(code) => client.reply_error(&code).await.ok().and(None),
    }
}
