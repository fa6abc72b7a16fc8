//! Routes to the routed addresses. A connection with no route fails before any rule sees it.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use ipnet::IpNet;
use parking_lot::Mutex;
use socket2::Type;
use tokio::time::sleep;

use super::made_up::AddressBlock;
use crate::base::failure::{Failure, Kind};
use crate::base::os::netns::{Namespace, TemporaryInterface};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The ways to one tunnel's addresses.
pub struct Reach {
    /// Whether there is one to the made-up addresses of IPv6, which a tunnel can do without.
    pub has_ipv6: bool,
    namespace: Arc<Namespace>,
    /// The interface that has the routes which the namespace lacked.
    interface: Option<TemporaryInterface>,
    /// The routed ranges among those.
    added_ranges: Mutex<Vec<IpNet>>,
}

impl Reach {
    /// Adds whichever routes are missing, for as long as this lasts. Most machines lack only IPv6's, or none.
    pub fn provide(
        namespace: &Arc<Namespace>,
        block: AddressBlock,
        ranges: &[IpNet],
    ) -> Result<Self, Failure> {
        let [made_up_ipv4, made_up_ipv6] = block.networks();
        let mut reach = Self {
            has_ipv6: false,
            namespace: namespace.clone(),
            interface: None,
            added_ranges: Mutex::default(),
        };
        reach.ensure(made_up_ipv4, block).map_err(|error| no_route(made_up_ipv4, &error))?;
        for &range in ranges {
            if reach.ensure(range, block).map_err(|error| no_route(range, &error))? {
                reach.added_ranges.get_mut().push(range);
            }
        }
        reach.has_ipv6 = reach.ensure(made_up_ipv6, block).is_ok();
        Ok(reach)
    }

    /// Removes the routes to the ranges once the machine has a default route, as when it comes online. They would keep
    /// its own DNS server, or our way to AWS, out of reach if that is in a range.
    pub async fn give_way(this: Weak<Self>) {
        while this.upgrade().is_some_and(|reach| reach.remove_needless_routes()) {
            sleep(CHECK_INTERVAL).await;
        }
    }

    /// Returns whether any are left.
    fn remove_needless_routes(&self) -> bool {
        let Some(interface) = &self.interface else { return false };
        // Only a default route leads to an enclosure's addresses.
        let [ipv4, ipv6] =
            AddressBlock { depth: 1, slot: 0 }.networks().map(|it| has_route(&self.namespace, it));
        let has_default = |range: IpNet| if range.addr().is_ipv4() { ipv4 } else { ipv6 };
        let mut ranges = self.added_ranges.lock();
        // A route that is itself a default one gives way by itself.
        ranges.retain(|range| range.prefix_len() > 0);
        ranges.retain(|&range| !has_default(range) || interface.remove_route(range).is_err());
        !ranges.is_empty()
    }

    /// Adds a route to a range if it has none, and returns whether it did.
    fn ensure(&mut self, network: IpNet, block: AddressBlock) -> io::Result<bool> {
        if has_route(&self.namespace, network) {
            return Ok(false);
        }
        let interface = match &mut self.interface {
            Some(interface) => interface,
            none => none.insert(create_interface(&self.namespace, block)?),
        };
        interface.add_route(network)?;
        Ok(true)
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
