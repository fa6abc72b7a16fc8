//! The network as the agent sees it: made-up names that all lead to loopback.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::{future, io};

use tokio::net::{TcpSocket, TcpStream};

/// The name under which the target's own ports are mapped.
pub const OWN_HOST: &str = "localhost";

/// Some of the addresses that the agent never forwards to: those of metadata, and the VPC's resolver.
const DENY_LIST: [&str; 5] =
    ["169.254.169.254", "fd00:ec2::254", "169.254.169.253", "fd00:ec2::253", "10.0.0.2"];

/// Routes by host and port; one with no port stands for all of the host's.
#[derive(Default)]
pub struct Hosts(HashMap<(String, Option<u16>), Route>);

#[derive(Debug, Clone, Copy)]
pub enum Route {
    To(SocketAddr),
    Firewalled,
    Nowhere,
    /// A name that has no address.
    Unresolved,
}

impl Hosts {
    pub fn map(&mut self, host: &str, port: Option<u16>, route: Route) {
        if let Route::To(addr) = route {
            assert!(addr.ip().is_loopback(), "the simulator dials only loopback, not {addr}");
        }
        self.0.insert((canonical(host), port), route);
    }

    pub fn resolve(&self, host: &str, port: u16) -> Route {
        let mapped = [Some(port), None].into_iter().find_map(|port| self.0.get(&(canonical(host), port)));
        match (mapped, own_address(host)) {
            (Some(route), _) => *route,
            // A test's servers are never on low ports; whatever is there belongs to the machine.
            (None, Some(address)) if port >= 1024 => Route::To((address, port).into()),
            (None, _) => Route::Nowhere,
        }
    }
}

impl Route {
    pub async fn dial(self) -> io::Result<TcpStream> {
        match self {
            Self::To(addr) => {
                let socket = if addr.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
                socket.set_nodelay(true)?;
                #[cfg(windows)]
                crate::windows::take_first_refusal(&socket);
                socket.connect(addr).await
            }
            Self::Firewalled => future::pending().await,
            Self::Nowhere | Self::Unresolved => Err(io::ErrorKind::ConnectionRefused.into()),
        }
    }
}

/// Whether the agent refuses to forward to a host. Only newer ones refuse the target's own addresses.
pub fn is_forbidden(host: &str, refuses_loopback: bool) -> bool {
    let is_listed = |address: IpAddr| DENY_LIST.contains(&address.to_canonical().to_string().as_str());
    host.parse().is_ok_and(is_listed) || (refuses_loopback && own_address(host).is_some())
}

/// The loopback address that a host leads to, if it is one of the target's own.
fn own_address(host: &str) -> Option<Ipv4Addr> {
    let name = host.to_ascii_lowercase();
    match host.parse().map(|address: IpAddr| address.to_canonical()) {
        Ok(IpAddr::V4(address)) if address.is_loopback() => Some(address),
        Ok(address) if address.is_loopback() || address.is_unspecified() => Some(Ipv4Addr::LOCALHOST),
        Err(_) if [OWN_HOST, "localhost.localdomain"].contains(&name.as_str()) => Some(Ipv4Addr::LOCALHOST),
        _ => None,
    }
}

fn canonical(host: &str) -> String {
    if own_address(host) == Some(Ipv4Addr::LOCALHOST) { OWN_HOST.into() } else { host.to_ascii_lowercase() }
}
