//! The local end of a forward.

use std::ffi::OsString;
use std::fmt::{self, Display};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use futures_util::future::{BoxFuture, select_all};
use listenfd::ListenFd;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

use super::connection::{Connection, Incoming, TcpConnection};
use crate::aws::net::own_addresses;
use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, ChannelListener};

pub const BACKLOG: u32 = 4096;
/// How often to pick another free port, when the one that IPv4 gave us is taken on IPv6.
const FREE_PORT_ATTEMPTS: usize = 16;

/// Where a forward listens.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LocalAddress {
    /// An address and a port, where port 0 picks a free one.
    Tcp(Bind, u16),
    /// The path of a Unix socket. It is not a `PathBuf`, which can be serialised only if it is UTF-8.
    Socket(OsString),
    /// The addresses of other hosts, whose connections the kernel redirects to us.
    Transparent,
}

/// The IP addresses that a forward listens on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Bind {
    /// The loopback addresses of both IPv4 and IPv6, because clients differ in which of them `localhost` means.
    #[default]
    Loopback,
    Address(IpAddr),
}

/// A local address that is bound, and its connections.
pub struct Listener {
    address: LocalAddress,
    sources: Vec<Box<dyn Incoming>>,
}

/// The listening sockets of one port.
struct TcpListeners(Vec<TcpListener>);

impl Listener {
    pub fn new(address: LocalAddress, incoming: impl Incoming + 'static) -> Self {
        Self { address, sources: vec![Box::new(incoming)] }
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
            LocalAddress::Tcp(bind, port) => bind_tcp(*bind, *port),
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
        let (accepted, ..) = select_all(self.sources.iter().map(|source| source.accept())).await;
        accepted
    }
}

impl Incoming for TcpListeners {
    fn accept(&self) -> BoxFuture<'_, io::Result<Box<dyn Connection>>> {
        Box::pin(async {
            let accepts = self.0.iter().map(|listener| Box::pin(listener.accept()));
            let (accepted, ..) = select_all(accepts).await;
            let (socket, _) = accepted?;
            Ok(Box::new(TcpConnection::new(socket)) as Box<dyn Connection>)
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

fn bind_tcp(bind: Bind, port: u16) -> io::Result<Listener> {
    let mut attempts = 0;
    loop {
        let mut listeners = vec![os::listen(SocketAddr::new(bind.address(), port), BACKLOG)?];
        let bound_port = listeners[0].local_addr()?.port();
        if bind == Bind::Loopback {
            match os::listen((Ipv6Addr::LOCALHOST, bound_port).into(), BACKLOG) {
                Ok(listener) => listeners.push(listener),
                Err(error) if error.kind() == ErrorKind::AddrInUse => {
                    attempts += 1;
                    if port == 0 && attempts < FREE_PORT_ATTEMPTS {
                        continue;
                    }
                    return Err(io::Error::new(error.kind(), format!("on [::1]: {error}")));
                }
                // This machine has no IPv6.
                Err(_) => {}
            }
        }
        return Ok(Listener::new(LocalAddress::Tcp(bind, bound_port), TcpListeners(listeners)));
    }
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

impl Bind {
    pub fn address(self) -> IpAddr {
        match self {
            Self::Loopback => Ipv4Addr::LOCALHOST.into(),
            Self::Address(address) => address,
        }
    }
}

impl LocalAddress {
    /// Where a client on this machine connects, which for a wildcard is loopback.
    pub fn to_dial(&self) -> Option<SocketAddr> {
        self.tcp().map(|address| match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, address.port()).into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, address.port()).into(),
            _ => address,
        })
    }

    /// Marks it as this process's own, so that it is never taken for a proxy on the way to AWS.
    pub fn claim(&self) {
        self.socket_addresses().into_iter().for_each(own_addresses::add);
    }

    /// The IP addresses and ports that it stands for.
    pub fn socket_addresses(&self) -> Vec<SocketAddr> {
        let mut addresses = Vec::from_iter(self.tcp());
        if let Self::Tcp(Bind::Loopback, port) = *self {
            addresses.push((Ipv6Addr::LOCALHOST, port).into());
        }
        addresses
    }

    /// The URL of a proxy that listens here.
    pub fn proxy_url(&self) -> String {
        self.to_dial().map(|address| format!("http://{address}")).unwrap_or_default()
    }

    /// Whether other machines can connect to it.
    pub fn is_open_to_others(&self) -> bool {
        self.tcp().is_some_and(|address| !address.ip().is_loopback())
    }

    pub fn tcp(&self) -> Option<SocketAddr> {
        match self {
            Self::Tcp(bind, port) => Some(SocketAddr::new(bind.address(), *port)),
            Self::Socket(_) | Self::Transparent => None,
        }
    }
}

impl Display for LocalAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(bind, port) => SocketAddr::new(bind.address(), *port).fmt(f),
            Self::Socket(path) => path.display().fmt(f),
            Self::Transparent => f.write_str("transparent"),
        }
    }
}
