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

pub async fn connect(server: &Server, addresses: Vec<SocketAddr>) -> Result<TcpStream, Failure> {
    let attempts = addresses.into_iter().zip(0..).map(|(address, index)| {
        Box::pin(async move {
            // Loopback refuses at once, so there is nothing to wait for.
            if index > 0 && !address.ip().is_loopback() {
                tokio::time::sleep(ATTEMPT_DELAY * index).await;
            }
            let stream = TcpStream::connect(address).await?;
            stream.set_nodelay(true)?;
            io::Result::Ok(stream)
        })
    });
    Ok(Step("connecting to", server).run(select_ok(attempts)).await?.0)
}
