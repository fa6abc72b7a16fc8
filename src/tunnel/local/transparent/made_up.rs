//! The addresses that stand for routed names.
//!
//! Those of IPv4 are in 248.0.0.0/8, which is reserved and which the internet doesn't route. The ranges that other tools
//! use for this, 198.18.0.0/15 and 100.64.0.0/10, would clash with those tools. Each has a twin in IPv6's private space.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use sha2::{Digest, Sha256};

const FIRST_OCTET: u8 = 248;
/// The first octet of the addresses that we give to interfaces, where a connection needs a source.
const INTERFACE_OCTET: u8 = 249;
const IPV6_PREFIX: Ipv6Addr = Ipv6Addr::new(0xfd73, 0x736d, 0x746e, 0, 0, 0, 0, 0);
/// How many bits of an address tell a block's names apart. Three for the depth and three for the slot come before them.
const INDEX_BITS: u32 = 18;

/// How many names a tunnel gives addresses to. None is forgotten, since a client may keep its address for any time.
pub const MAX_NAMES: usize = 65_536;

/// The made-up addresses of one tunnel. No two tunnels that a program can reach have the same block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AddressBlock {
    /// How many enclosures it is inside. That is 0 for a tunnel of a whole network.
    pub(super) depth: u8,
    /// Its place among the tunnels of its namespace.
    pub(super) slot: u8,
}

/// The names that have been given addresses, by their places in a block.
pub struct MadeUpNames {
    block: AddressBlock,
    names: HashMap<u32, Box<str>>,
}

impl AddressBlock {
    pub(super) const DEPTHS: u8 = 8;
    pub(super) const SLOTS: u8 = 8;

    /// The block that an address is in, if it is a made-up one.
    pub fn containing(address: IpAddr) -> Option<Self> {
        let address = in_ipv4(address).filter(|address| address.octets()[0] == FIRST_OCTET)?;
        let number = (address.to_bits() >> INDEX_BITS) as u8;
        Some(Self { depth: number / Self::SLOTS % Self::DEPTHS, slot: number % Self::SLOTS })
    }

    /// The depth of the block whose [interface address](Self::interface_addresses) this is, if it is one.
    pub(super) fn depth_of_interface(address: IpAddr) -> Option<u8> {
        match in_ipv4(address)?.octets() {
            [INTERFACE_OCTET, depth, _, 1] => Some(depth),
            _ => None,
        }
    }

    /// Its ranges, in IPv4 and in IPv6.
    pub(super) fn networks(self) -> [IpNet; 2] {
        let range = |first| IpNet::new_assert(first, IpNet::from(first).prefix_len() - INDEX_BITS as u8);
        self.addresses_at(0).map(range)
    }

    /// The ranges of all the blocks at its depth.
    pub(super) fn networks_of_its_namespace(self) -> [IpNet; 2] {
        let widen =
            |block: IpNet| IpNet::new_assert(block.addr(), block.prefix_len() - Self::SLOTS.ilog2() as u8);
        Self { slot: 0, ..self }.networks().map(widen)
    }

    /// The addresses for an interface that leads to it, in IPv4 and in IPv6.
    pub(super) fn interface_addresses(self) -> [IpAddr; 2] {
        twins(Ipv4Addr::new(INTERFACE_OCTET, self.depth, self.slot, 1))
    }

    fn addresses_at(self, index: u32) -> [IpAddr; 2] {
        let number = u32::from(self.depth * Self::SLOTS + self.slot);
        twins(Ipv4Addr::from_bits(u32::from(FIRST_OCTET) << 24 | number << INDEX_BITS | index))
    }
}

impl MadeUpNames {
    pub fn new(block: AddressBlock) -> Self {
        Self { block, names: HashMap::new() }
    }

    /// A name's addresses, in IPv4 and in IPv6, unless it is new and there are too many names.
    ///
    /// They follow from its hash. So an address that a client has kept from an earlier run leads to the same name or to
    /// none, where addresses given in turn would lead it to another host.
    pub fn addresses_for(&mut self, name: &str) -> Option<[IpAddr; 2]> {
        let is_full = self.names.len() >= MAX_NAMES;
        let hash = Sha256::digest(name);
        let mut index = u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]);
        loop {
            index %= 1 << INDEX_BITS;
            match self.names.entry(index) {
                Entry::Occupied(entry) if **entry.get() != *name => index += 1,
                Entry::Vacant(_) if is_full => return None,
                entry => {
                    entry.or_insert_with(|| name.into());
                    return Some(self.block.addresses_at(index));
                }
            }
        }
    }

    pub fn name_at(&self, address: IpAddr) -> Option<&str> {
        if AddressBlock::containing(address) != Some(self.block) {
            return None;
        }
        let index = in_ipv4(address)?.to_bits() % (1 << INDEX_BITS);
        self.names.get(&index).map(Box::as_ref)
    }
}

fn twins(address: Ipv4Addr) -> [IpAddr; 2] {
    [address.into(), Ipv6Addr::from_bits(IPV6_PREFIX.to_bits() | u128::from(address.to_bits())).into()]
}

/// An address of IPv4, or the one whose twin this is.
fn in_ipv4(address: IpAddr) -> Option<Ipv4Addr> {
    match address.to_canonical() {
        IpAddr::V4(address) => Some(address),
        IpAddr::V6(address) => {
            u32::try_from(address.to_bits() ^ IPV6_PREFIX.to_bits()).ok().map(Ipv4Addr::from)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCK: AddressBlock = AddressBlock { depth: 1, slot: 2 };

    #[test]
    fn every_name_keeps_addresses_of_its_own_and_one_past_the_limit_gets_none() {
        let mut names = MadeUpNames::new(BLOCK);
        let name = |number| format!("host-{number}.corp.internal");
        let given: Vec<_> =
            (0..MAX_NAMES).map(|number| names.addresses_for(&name(number)).unwrap()).collect();
        assert_eq!(names.addresses_for("late.corp.internal"), None);
        for (number, addresses) in given.into_iter().enumerate() {
            assert_eq!(names.addresses_for(&name(number)), Some(addresses));
            for (address, network) in addresses.into_iter().zip(BLOCK.networks()) {
                assert!(network.contains(&address));
                assert_eq!(names.name_at(address), Some(name(number).as_str()));
            }
        }
    }

    #[test]
    fn an_address_from_an_earlier_run_never_leads_to_the_name_that_came_first_this_time() {
        let [staging, _] = MadeUpNames::new(BLOCK).addresses_for("staging.corp.internal").unwrap();
        let mut next_run = MadeUpNames::new(BLOCK);
        next_run.addresses_for("production.corp.internal").unwrap();
        assert_eq!(next_run.name_at(staging), None);
        assert_eq!(next_run.addresses_for("staging.corp.internal").unwrap()[0], staging);
    }

    #[test]
    fn each_block_has_its_own_addresses() {
        for depth in 0..AddressBlock::DEPTHS {
            for slot in 0..AddressBlock::SLOTS {
                let block = AddressBlock { depth, slot };
                for network in block.networks() {
                    assert_eq!(AddressBlock::containing(network.network()), Some(block));
                    assert_eq!(AddressBlock::containing(network.broadcast()), Some(block));
                }
                for address in block.interface_addresses() {
                    assert_eq!(AddressBlock::containing(address), None);
                    assert_eq!(AddressBlock::depth_of_interface(address), Some(depth));
                }
            }
        }
    }
}
