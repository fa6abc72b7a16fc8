//! The local end of a forward.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};

use futures_util::future::{BoxFuture, select_all};
use ipnet::IpNet;
use listenfd::ListenFd;
use tokio::net::TcpListener;
use tracing::warn;

use super::address::{Bind, LocalAddress};
use super::connection::{Connection, Incoming, TcpConnection};
use crate::aws::net::host_and_port;
use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, ChannelListener};

pub const BACKLOG: u32 = 4096;
/// How often to pick another free port, when the one that the first address gave us is taken on another.
const FREE_PORT_ATTEMPTS: usize = 16;

/// A local address that is bound, and its connections.
pub struct Listener {
    address: LocalAddress,
    sources: Vec<Box<dyn Incoming>>,
    /// The ranges that its clients must be in. If there are none, any client will do.
    allowed: Vec<IpNet>,
}

/// The listening sockets of one port.
struct TcpListeners(Vec<TcpListener>);

impl Listener {
    pub fn new(address: LocalAddress, incoming: impl Incoming + 'static) -> Self {
        Self { address, sources: vec![Box::new(incoming)], allowed: Vec::new() }
    }

    /// Resets the connection of each client whose IP address is in none of `ranges`, if there are any.
    pub fn allow_only(self, ranges: &[IpNet]) -> Self {
        Self { allowed: ranges.to_vec(), ..self }
    }

    pub fn limits_its_clients(&self) -> bool {
        !self.allowed.is_empty()
    }

    /// Takes the connections of another source too.
    pub fn with(mut self, incoming: impl Incoming + 'static) -> Self {
        self.sources.push(Box::new(incoming));
        self
    }

    /// Listens on `address`. One in use is an error, never a reason to try another, since what holds it might be
    /// another database.
    pub fn bind(address: &LocalAddress) -> Result<Self, Failure> {
        let bound = match address {
            LocalAddress::Tcp(bind, port) => bind_tcp(bind, *port),
            LocalAddress::Socket(path) => ChannelListener::bind_for_other_programs(path.as_ref())
                .map(|listener| Self::new(address.clone(), listener)),
            LocalAddress::Transparent => Err(ErrorKind::InvalidInput.into()),
        };
        bound.map_err(|error| bind_failure(address, &error))
    }

    /// Takes the sockets that systemd has bound for this process, if there are any. They must all be on loopback.
    pub fn inherit_on_loopback() -> io::Result<Option<Self>> {
        let mut inherited = ListenFd::from_env();
        let mut listeners = Vec::new();
        for index in 0..inherited.len() {
            let Some(listener) = inherited.take_tcp_listener(index)? else { continue };
            let address = listener.local_addr()?;
            if !address.ip().is_loopback() {
                return Err(io::Error::other(format!("{address} is not on loopback")));
            }
            listener.set_nonblocking(true)?;
            listeners.push(TcpListener::from_std(listener)?);
        }
        let Some(first) = listeners.first() else { return Ok(None) };
        let address = LocalAddress::Tcp(Bind::Loopback, first.local_addr()?.port());
        Ok(Some(Self::new(address, TcpListeners(listeners))))
    }

    /// The address, with the port that was really bound.
    pub fn address(&self) -> &LocalAddress {
        &self.address
    }

    pub async fn accept(&self) -> io::Result<Box<dyn Connection>> {
        loop {
            let (accepted, ..) = select_all(self.sources.iter().map(|source| source.accept())).await;
            let connection = accepted?;
            match connection.peer() {
                Some(peer)
                    if self.limits_its_clients() && !self.allowed.iter().any(|it| it.contains(&peer)) =>
                {
                    warn!(
                        "refused a connection to {} from {peer}, which --allow-from leaves out",
                        self.address
                    );
                }
                _ => return Ok(connection),
            }
        }
    }
}

impl Incoming for TcpListeners {
    fn accept(&self) -> BoxFuture<'_, io::Result<Box<dyn Connection>>> {
        Box::pin(async {
            let accepts = self.0.iter().map(|listener| Box::pin(listener.accept()));
            let (accepted, ..) = select_all(accepts).await;
            let (socket, peer) = accepted?;
            Ok(Box::new(TcpConnection::new(socket).with_peer(peer)) as Box<dyn Connection>)
        })
    }
}

impl Incoming for ChannelListener {
    fn accept(&self) -> BoxFuture<'_, io::Result<Box<dyn Connection>>> {
        Box::pin(async {
            let channel = Self::accept(self).await?;
            Ok(Box::new(channel) as Box<dyn Connection>)
        })
    }
}

fn bind_tcp(bind: &Bind, port: u16) -> io::Result<Listener> {
    let mut attempts = 1;
    loop {
        match listen_on_each(bind, port) {
            Err(error)
                if port == 0 && error.kind() == ErrorKind::AddrInUse && attempts < FREE_PORT_ATTEMPTS =>
            {
                attempts += 1;
            }
            outcome => {
                let listeners = outcome?;
                let address = LocalAddress::Tcp(bind.clone(), listeners[0].local_addr()?.port());
                return Ok(Listener::new(address, TcpListeners(listeners)));
            }
        }
    }
}

/// Listens on one port at every address. If that is 0, the first address chooses it.
fn listen_on_each(bind: &Bind, mut port: u16) -> io::Result<Vec<TcpListener>> {
    let addresses = bind.addresses();
    let listen = if addresses.iter().any(IpAddr::is_ipv4) { os::listen_beside_ipv4 } else { os::listen };
    let mut listeners = Vec::new();
    for &address in &addresses {
        // A wildcard has the port on all of its family's addresses, and would keep any of those from being bound.
        if addresses.iter().any(|&other| other != address && covers(other, address)) {
            continue;
        }
        match listen(SocketAddr::new(address, port), BACKLOG) {
            Ok(listener) => {
                port = listener.local_addr()?.port();
                listeners.push(listener);
            }
            // This machine has no IPv6.
            Err(error) if error.kind() != ErrorKind::AddrInUse && bind.only_implies(address) => {}
            Err(error) if address == bind.address() => return Err(error),
            Err(error) => {
                let host = host_and_port(&address.to_string(), port);
                return Err(io::Error::new(error.kind(), format!("on {host}: {error}")));
            }
        }
    }
    Ok(listeners)
}

fn covers(wildcard: IpAddr, address: IpAddr) -> bool {
    wildcard.is_unspecified() && wildcard.is_ipv4() == address.is_ipv4()
}

fn bind_failure(address: &LocalAddress, error: &io::Error) -> Failure {
    let hint = match (address, error.kind()) {
        (LocalAddress::Socket(_), ErrorKind::Unsupported) => {
            return Kind::Usage.because(format!("--local-socket: {error}")).hint("use --local-port instead");
        }
        (LocalAddress::Socket(_), _) => "choose a short path that is free, in a folder that you can write to",
        (_, ErrorKind::AddrNotAvailable) => "--bind must be one of this machine's addresses",
        _ => "choose another port with --local-port, or 0 for any free one",
    };
    Kind::Bind.because(format!("can't listen on {address}: {error}")).hint(hint)
}
