//! Network namespaces, and the redirection of their traffic. Only Linux has them.
//!
//! The kernel is told everything over netlink, so no other program is needed. Those messages are plain bytes, and
//! compile anywhere. Only `linux` makes system calls, and on other systems no namespace can be had.

mod conntrack;
#[cfg(target_os = "linux")]
mod linux;
mod netlink;
mod nftables;
mod routing;
mod rule;
mod sock_diag;
mod syn_gate;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::process::Command;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use socket2::{Domain, Protocol, Socket, Type};

use super::Presence;
use crate::base::failure::Failure;
#[cfg(target_os = "linux")]
use linux as system;
use netlink::{Netlink, Subsystem};
pub use nftables::{Stage, Table};
use routing::Interface;
pub use rule::{Action, Match, Rule, Text};
pub use sock_diag::Listening;
pub use syn_gate::{Syn, SynGate};
use system::NamespaceHandle;
#[cfg(target_os = "linux")]
pub(super) use system::presence_of_neighbour;
pub use system::{has_unsent_output, hides_roots_files, interface_addresses, is_roots_alone, set_tag};
#[cfg(not(target_os = "linux"))]
use unsupported as system;

/// A network namespace that this process may administer.
pub struct Namespace {
    handle: NamespaceHandle,
    netfilter: Netlink,
    socket_table: Netlink,
}

/// An interface that the kernel removes, with its routes, when this is dropped or the process dies.
pub struct TemporaryInterface {
    interface: Interface,
    _file: File,
}

/// The two ends of a connection, or of an exchange of datagrams, as its client sees them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Flow {
    pub client: SocketAddr,
    pub server: SocketAddr,
}

/// A transport protocol, with its number in an IP header.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Tcp = 6,
    Udp = 17,
}

/// A number on a socket's packets, by which rules tell them from others'. It never leaves the machine.
///
/// It is carried as the socket's priority. A firewall mark would do, but VPNs and container networks route by those.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tag(pub u8);

/// What the commands in a private namespace see in place of a path.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub enum Cover {
    File { path: PathBuf, content: Vec<u8> },
    EmptyFolder(PathBuf),
}

impl Namespace {
    /// The namespace that this process is in. Fails without the right to administer it.
    pub fn ours() -> Result<Self, Failure> {
        let namespace = Self::open(NamespaceHandle::ours()?)?;
        nftables::labels(&namespace.netfilter).map_err(system::explain_administering)?;
        Ok(namespace)
    }

    /// Makes a namespace whose only interface is loopback. That has `addresses`, and all other traffic leads there too.
    pub fn private(addresses: &[IpAddr], covers: Vec<Cover>) -> Result<Self, Failure> {
        let namespace = Self::open(NamespaceHandle::private(covers)?)?;
        let loopback = namespace.set_up(Interface::LOOPBACK, addresses).map_err(Self::explain)?;
        loopback.add_route(Ipv4Net::default().into()).map_err(Self::explain)?;
        // This machine may have IPv6 switched off.
        let _ = loopback.add_route(Ipv6Net::default().into());
        Ok(namespace)
    }

    /// Words the failure of any step that sets a namespace up.
    pub fn explain(error: io::Error) -> Failure {
        system::explain_setting_up(error)
    }

    /// Makes a command start in this namespace.
    pub fn enclose(&self, command: &mut Command) {
        self.handle.enclose(command);
    }

    /// Adds a cover for the command that was [enclosed](Self::enclose). Fails with `WouldBlock` until that has started.
    pub fn add_cover(&self, cover: &Cover) -> io::Result<()> {
        self.handle.add_cover(cover)
    }

    /// Makes a socket that belongs to this namespace, and doesn't block.
    pub fn socket(&self, address: SocketAddr, kind: Type) -> io::Result<Socket> {
        self.handle.socket(Domain::for_address(address), kind, None)
    }

    /// Makes a table of rules, unless another has its name. Other processes can read its `labels`.
    pub fn create_table(&self, name: &str, labels: &[String]) -> io::Result<Option<Table>> {
        Table::create(Netlink::open(&self.handle, Subsystem::Netfilter)?, name, labels)
    }

    /// The labels of every table, each after its table's name.
    pub fn labels(&self) -> io::Result<Vec<(String, String)>> {
        nftables::labels(&self.netfilter)
    }

    /// Makes an interface that leads nowhere, for routes to point at. A private namespace can have none.
    pub fn create_interface(&self, name: &str, addresses: &[IpAddr]) -> io::Result<TemporaryInterface> {
        let (file, index) = self.handle.create_interface(name)?;
        Ok(TemporaryInterface { interface: self.set_up(index, addresses)?, _file: file })
    }

    /// Starts to take the packets of the rules that [hold](Action::Hold) them.
    pub fn open_gate(&self) -> io::Result<SynGate> {
        let raw =
            |domain| self.handle.socket(domain, Type::RAW, Some(Protocol::from(syn_gate::WHOLE_PACKETS)));
        let log = Netlink::open(&self.handle, Subsystem::Netfilter)?;
        SynGate::new(log, raw(Domain::IPV4)?, raw(Domain::IPV6).ok())
    }

    /// The flow that a client began, given the one that arrived after any redirection.
    pub fn original(&self, transport: Transport, arrived: Flow) -> io::Result<Flow> {
        conntrack::original(&self.netfilter, transport, arrived)
    }

    /// The presence of the client of a TCP connection.
    pub fn presence(&self, flow: Flow) -> Presence {
        sock_diag::presence(&self.socket_table, flow)
    }

    /// Whether a socket in this namespace would take a TCP connection, if its address were local.
    pub fn has_server_for(&self, flow: Flow) -> bool {
        sock_diag::has_server_for(&self.socket_table, flow)
    }

    /// Whether a TCP connection's client is still waiting for an answer to its SYN.
    pub fn is_connecting(&self, flow: Flow) -> bool {
        sock_diag::is_connecting(&self.socket_table, flow)
    }

    pub fn listening_sockets(&self) -> io::Result<Vec<Listening>> {
        sock_diag::listening(&self.socket_table)
    }

    /// The addresses that it has TCP connections with.
    pub fn peers(&self) -> io::Result<BTreeSet<IpAddr>> {
        sock_diag::peers(&self.socket_table)
    }

    /// Brings an interface up with its addresses, or with those of IPv4 alone if IPv6 is switched off.
    fn set_up(&self, index: u32, addresses: &[IpAddr]) -> io::Result<Interface> {
        let interface = Interface { routing: Netlink::open(&self.handle, Subsystem::Routing)?, index };
        interface.bring_up()?;
        for &address in addresses {
            match interface.add_address(address) {
                Err(error) if address.is_ipv4() && error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(interface)
    }

    fn open(handle: NamespaceHandle) -> Result<Self, Failure> {
        let netfilter = Netlink::open(&handle, Subsystem::Netfilter).map_err(Self::explain)?;
        let socket_table = Netlink::open(&handle, Subsystem::SocketTable).map_err(Self::explain)?;
        Ok(Self { handle, netfilter, socket_table })
    }
}

impl TemporaryInterface {
    pub fn add_route(&self, network: IpNet) -> io::Result<()> {
        self.interface.add_route(network)
    }

    pub fn remove_route(&self, network: IpNet) -> io::Result<()> {
        self.interface.remove_route(network)
    }
}

impl Tag {
    /// The tag of this program's own connections to AWS.
    pub const OWN_TRAFFIC: Self = Self(u8::MAX);

    /// The priority that stands for it. Queueing disciplines read only its last four bits, which are left as usual.
    fn priority(self) -> u32 {
        0x7373_0000 | u32::from(self.0) << 4
    }
}
