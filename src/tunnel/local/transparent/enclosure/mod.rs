//! A network namespace for one command, in which its tunnels can have rules although its user has no rights.
//!
//! It has no interface but loopback, and this process stays outside. So whatever no tunnel takes is relayed: the
//! command's connections and queries outwards, and this machine's connections inwards to the ports that it opens.

mod covers;
mod inbound;
mod outbound;

use std::net::IpAddr;
use std::process::Command;
use std::sync::Arc;

use futures_util::FutureExt;

use super::made_up::AddressBlock;
use super::sockets::NamespaceListener;
use super::{Interception, TransparentSpec};
use crate::base::failure::{Failure, Kind};
use crate::base::os::netns::{self, Namespace, Tag};
use crate::base::scope::Scope;
use crate::tunnel::{Listener, Routes};
use covers::Covers;
use inbound::{Inbound, OpenedPorts};
use outbound::Outbound;

/// The tag of packets that are for a socket in the enclosure, and so need no relaying.
const STAYS_INSIDE: Tag = Tag(AddressBlock::SLOTS);

/// A namespace that is ready for tunnels, and then for a command.
pub struct Enclosure {
    namespace: Arc<Namespace>,
    /// How many enclosures a command in it is inside.
    depth: u8,
    outbound: Outbound,
    opened: OpenedPorts,
    covers: Covers,
}

impl Enclosure {
    /// Makes an enclosure for tunnels that have these routes between them.
    pub fn new(routes: &Routes) -> Result<Self, Failure> {
        let outer_addresses = netns::interface_addresses();
        let outer_depth = outer_addresses.iter().filter_map(|&it| AddressBlock::depth_of_interface(it)).max();
        let depth = outer_depth.unwrap_or(0).saturating_add(1);
        if depth >= AddressBlock::DEPTHS {
            return Err(Kind::Usage.because("too many runs of `exec --transparent` are inside one another"));
        }
        // The command can bind this machine's addresses, as it could outside. It may have none in one family.
        let mut addresses: Vec<_> = outer_addresses.into_iter().filter(can_be_copied).collect();
        addresses.extend(AddressBlock { depth, slot: 0 }.interface_addresses());

        let covers = Covers::new(routes);
        let namespace = Arc::new(Namespace::private(&addresses, covers.first())?);
        let opened = OpenedPorts::default();
        let outbound =
            Outbound::install(&namespace, depth, addresses, opened.clone()).map_err(Namespace::explain)?;
        Ok(Self { namespace, depth, outbound, opened, covers })
    }

    /// Puts a tunnel's rules in force inside.
    pub fn intercept(&self, spec: &TransparentSpec) -> Result<Interception, Failure> {
        Interception::install(self.namespace.clone(), self.depth, spec)
    }

    /// Has a listener of ours take connections at the same address inside. Its forward can then see its clients there,
    /// which it needs to, to know when one has left.
    pub(in crate::tunnel) fn share(&self, mut listener: Listener) -> Result<Listener, Failure> {
        for (index, address) in listener.address().socket_addresses().into_iter().enumerate() {
            match NamespaceListener::on(&self.namespace, address) {
                Ok(inside) => listener = listener.with(inside),
                // This machine has no IPv6.
                Err(_) if index > 0 => {}
                Err(error) => return Err(Namespace::explain(error)),
            }
        }
        Ok(listener)
    }

    /// Makes `command` start inside, and relays its traffic until the scope drains.
    pub fn enclose(self, command: &mut Command, scope: &Scope) -> Result<(), Failure> {
        self.namespace.enclose(command);
        Inbound::new(&self.namespace, self.opened).map_err(Namespace::explain)?.serve(scope);
        self.outbound.serve(scope);
        let keeping = self.covers.keep(self.namespace);
        scope.spawn(scope.draining().clone().run_until_cancelled_owned(keeping).map(drop));
        Ok(())
    }
}

fn can_be_copied(address: &IpAddr) -> bool {
    let is_link_local = matches!(address, IpAddr::V6(address) if address.is_unicast_link_local());
    !address.is_loopback() && !is_link_local
}
