//! Routes to the routed addresses. A connection with no route fails before any rule sees it.

use std::io;
use std::net::SocketAddr;

use ipnet::IpNet;
use socket2::Type;

use super::made_up::AddressBlock;
use crate::base::failure::{Failure, Kind};
use crate::base::os::netns::{Namespace, TemporaryInterface};

/// The ways to one tunnel's addresses.
pub struct Reach {
    /// Whether there is one to the made-up addresses of IPv6, which a tunnel can do without.
    pub has_ipv6: bool,
    /// The interface that has the routes which the namespace lacked.
    _interface: Option<TemporaryInterface>,
}

impl Reach {
    /// Adds whichever routes are missing, for as long as this lasts. Most machines lack only IPv6's, or none.
    pub fn provide(namespace: &Namespace, block: AddressBlock, ranges: &[IpNet]) -> Result<Self, Failure> {
        let [made_up_ipv4, made_up_ipv6] = block.networks();
        let mut interface = None;
        let mut reach = |network: IpNet| {
            if has_route(namespace, network) {
                return Ok(());
            }
            let interface = match &mut interface {
                Some(interface) => interface,
                None => interface.insert(create_interface(namespace, block)?),
            };
            interface.add_route(network)
        };
        for &network in [made_up_ipv4].iter().chain(ranges) {
            reach(network).map_err(|error| no_route(network, &error))?;
        }
        let has_ipv6 = reach(made_up_ipv6).is_ok();
        Ok(Self { has_ipv6, _interface: interface })
    }
}

fn has_route(namespace: &Namespace, network: IpNet) -> bool {
    // A range may start with a subnet of this machine's. Connecting a UDP socket sends nothing.
    let mut ends = network.hosts();
    [ends.next(), ends.next_back()].into_iter().flatten().all(|address| {
        let address = SocketAddr::new(address, 9);
        let socket = namespace.socket(address, Type::DGRAM);
        // The other error is for a broadcast address, to which there is a route.
        socket
            .and_then(|socket| socket.connect(&address.into()))
            .map_or_else(|error| error.kind() == io::ErrorKind::PermissionDenied, |()| true)
    })
}

fn create_interface(namespace: &Namespace, block: AddressBlock) -> io::Result<TemporaryInterface> {
    namespace.create_interface(&format!("ssm-tunnel{}", block.slot), &block.interface_addresses())
}

fn no_route(network: IpNet, error: &io::Error) -> Failure {
    Kind::Bind
        .because(format!(
            "this machine has no route to {network}, and can't make an interface for one: {error}"
        ))
        .hint("switch IPv6 on if that is its family, and in a container add the device /dev/net/tun")
}
