//! Listening on a port that nobody else has.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket};

/// Listens on `address`, and fails with `AddrInUse` if another program takes connections to it.
///
/// Linux sees to that. macOS and Windows let a listener on one address stand beside another on the wildcard, and take
/// its clients, so there the other address is tried first. That never listens, and so raises no firewall's prompt.
pub fn listen(address: SocketAddr, backlog: u32) -> io::Result<TcpListener> {
    listen_with(address, backlog, false)
}

/// [Listens](listen) beside a listener for IPv4. On some systems, IPv6's wildcard would otherwise want its clients too.
pub fn listen_beside_ipv4(address: SocketAddr, backlog: u32) -> io::Result<TcpListener> {
    listen_with(address, backlog, true)
}

fn listen_with(address: SocketAddr, backlog: u32, only_ipv6: bool) -> io::Result<TcpListener> {
    if !cfg!(target_os = "linux")
        && address.port() != 0
        && let Err(error) = bind(SocketAddr::new(overlapping(address.ip()), address.port()), only_ipv6)
        && error.kind() == ErrorKind::AddrInUse
    {
        return Err(error);
    }
    bind(address, only_ipv6)?.listen(backlog)
}

fn overlapping(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    }
}

fn bind(address: SocketAddr, only_ipv6: bool) -> io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Unix this only overlooks the closed connections of an earlier listener. On Windows it takes a live one's port.
    socket.set_reuseaddr(cfg!(unix))?;
    if only_ipv6 && address.is_ipv6() {
        SockRef::from(&socket).set_only_v6(true)?;
    }
    socket.bind(address)?;
    Ok(socket)
}
