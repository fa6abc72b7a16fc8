//! From a host name to a TCP connection.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::select_ok;
use tokio::net::{TcpStream, lookup_host};

use super::{Server, Step};
use crate::base::failure::Failure;

/// The delay before trying the next address as well, so that broken IPv6 costs a moment and not a timeout.
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);

pub async fn resolve(server: &Server) -> Result<Vec<SocketAddr>, Failure> {
    let step = Step("looking up", server);
    let addresses: Vec<_> = step.run(lookup_host((server.host.as_str(), server.port))).await?.collect();
    if addresses.is_empty() { Err(step.failed("it has no address")) } else { Ok(addresses) }
}

/// Connects to whichever of the addresses answers first.
pub async fn connect(server: &Server, addresses: Vec<SocketAddr>) -> Result<TcpStream, Failure> {
    let mut attempts = Vec::new();
    let mut delay = Duration::ZERO;
    for address in addresses {
        attempts.push(Box::pin(connect_after(delay, address)));
        delay += ATTEMPT_DELAY;
    }
    let (stream, _slower) = Step("connecting to", server).run(select_ok(attempts)).await?;
    Ok(stream)
}

async fn connect_after(delay: Duration, address: SocketAddr) -> io::Result<TcpStream> {
    // Loopback refuses at once, so there is nothing to wait for.
    if !delay.is_zero() && !address.ip().is_loopback() {
        tokio::time::sleep(delay).await;
    }
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
