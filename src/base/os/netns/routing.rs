//! Giving an interface its addresses and routes. See rtnetlink(7).

use std::io;
use std::net::IpAddr;

use bytes::BufMut;
use ipnet::IpNet;

use super::netlink::{Attributes, CREATE, Netlink, family_of, octets, request};

const NEW_LINK: u16 = 16;
const NEW_ADDRESS: u16 = 20;
const NEW_ROUTE: u16 = 24;
const DELETE_ROUTE: u16 = 25;

/// One of a namespace's interfaces.
pub struct Interface {
    pub routing: Netlink,
    pub index: u32,
}

impl Interface {
    /// The index that loopback has in every namespace.
    pub const LOOPBACK: u32 = 1;

    pub fn bring_up(&self) -> io::Result<()> {
        const UP: u32 = 1;
        let mut link = vec![0; 4];
        link.put_u32_ne(self.index);
        link.put_u32_ne(UP); // The flags.
        link.put_u32_ne(UP); // Which of them to change.
        self.routing.exchange(&request(NEW_LINK, 0, &link, Attributes::default())).map(drop)
    }

    pub fn add_address(&self, address: IpAddr) -> io::Result<()> {
        const USABLE_AT_ONCE: u8 = 2;
        const GLOBAL_SCOPE: u8 = 0;
        const LOCAL_ADDRESS: u16 = 2;
        let prefix_len = IpNet::from(address).prefix_len();
        let mut header = vec![family_of(address), prefix_len, USABLE_AT_ONCE, GLOBAL_SCOPE];
        header.put_u32_ne(self.index);
        let attributes = Attributes::default().bytes(LOCAL_ADDRESS, &octets(address));
        self.routing.exchange(&request(NEW_ADDRESS, CREATE, &header, attributes)).map(drop)
    }

    /// Adds a route, which gives way to any other for the same range.
    pub fn add_route(&self, network: IpNet) -> io::Result<()> {
        self.change_route(NEW_ROUTE, CREATE, network)
    }

    pub fn remove_route(&self, network: IpNet) -> io::Result<()> {
        self.change_route(DELETE_ROUTE, 0, network)
    }

    fn change_route(&self, change: u16, flags: u16, network: IpNet) -> io::Result<()> {
        const MAIN_TABLE: u8 = 254;
        const STATIC: u8 = 4;
        const LINK_SCOPE: u8 = 253;
        const UNICAST: u8 = 1;
        const LOCAL: u8 = 2;
        const DESTINATION: u16 = 1;
        const INTERFACE: u16 = 4;
        const METRIC: u16 = 6;
        // IPv6 takes any other route through loopback to mean that there is no way.
        let kind = if network.addr().is_ipv6() && self.index == Self::LOOPBACK { LOCAL } else { UNICAST };
        let mut header = vec![family_of(network.addr()), network.prefix_len(), 0, 0];
        header.extend([MAIN_TABLE, STATIC, LINK_SCOPE, kind]);
        header.put_u32_ne(0); // No flags.
        let attributes = Attributes::default()
            .bytes(DESTINATION, &octets(network.addr()))
            .bytes(METRIC, &u32::MAX.to_ne_bytes())
            .bytes(INTERFACE, &self.index.to_ne_bytes());
        self.routing.exchange(&request(change, flags, &header, attributes)).map(drop)
    }
}
