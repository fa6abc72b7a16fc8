//! From a host name to a TCP connection.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::select_ok;
use socket2::SockRef;
use tokio::net::{TcpSocket, TcpStream, lookup_host};

use super::{Server, Step, own_servers};
use crate::base::failure::Failure;
use crate::base::os::netns::{self, Tag};

/// The delay before trying the next address as well, so that broken IPv6 costs a moment and not a timeout.
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);

/// Looks up a server of AWS's, or a proxy on the way there, as if there were no transparent tunnel.
pub async fn resolve_own(server: &Server) -> Result<Vec<SocketAddr>, Failure> {
    own_servers::add(&server.host);
    resolve(server).await
}

pub async fn resolve(server: &Server) -> Result<Vec<SocketAddr>, Failure> {
    let step = Step("looking up", server);
    let addresses: Vec<_> = step.run(lookup_host((server.host.as_str(), server.port))).await?.collect();
    if addresses.is_empty() { Err(step.failed("it has no address")) } else { Ok(addresses) }
}

/// Connects to whichever of the addresses answers first. A `tag` takes it around any transparent tunnel.
pub async fn connect(
    server: &Server,
    addresses: Vec<SocketAddr>,
    tag: Option<Tag>,
) -> Result<TcpStream, Failure> {
    let mut attempts = Vec::new();
    let mut delay = Duration::ZERO;
    for address in addresses {
        attempts.push(Box::pin(connect_after(delay, address, tag)));
        delay += ATTEMPT_DELAY;
    }
    let (stream, _slower) = Step("connecting to", server).run(select_ok(attempts)).await?;
    Ok(stream)
}

async fn connect_after(delay: Duration, address: SocketAddr, tag: Option<Tag>) -> io::Result<TcpStream> {
    // Loopback refuses at once, so there is nothing to wait for.
    if !delay.is_zero() && !address.ip().is_loopback() {
        tokio::time::sleep(delay).await;
    }
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    if let Some(tag) = tag {
        // A process that may not set one can't have such a tunnel of its own.
        let _ = netns::set_tag(&SockRef::from(&socket), tag);
    }
    let stream = socket.connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
