//! Asking the kernel's connection tracker where a redirected flow was going.
//!
//! `SO_ORIGINAL_DST` would tell less: nothing for UDP, and not the client's port, which a redirection may change.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use super::netlink::{self, Attributes, IPV4, Netlink, address_in, family_of, find, octets};
use super::{Flow, Transport};

const GET: u16 = 1 << 8 | 1;

/// The attributes, from `linux/netfilter/nfnetlink_conntrack.h`. Each destination's number follows its source's.
const ORIGINAL_TUPLE: u16 = 1;
const REPLY_TUPLE: u16 = 2;
const ADDRESSES: u16 = 1;
const IPV4_SOURCE: u16 = 1;
const IPV6_SOURCE: u16 = 3;
const PORTS: u16 = 2;
const PROTOCOL: u16 = 1;
const SOURCE_PORT: u16 = 2;

pub fn original(netfilter: &Netlink, transport: Transport, arrived: Flow) -> io::Result<Flow> {
    let family = family_of(arrived.server.ip());
    let source = if family == IPV4 { IPV4_SOURCE } else { IPV6_SOURCE };
    let addresses = Attributes::default()
        .bytes(source, &octets(arrived.server.ip()))
        .bytes(source + 1, &octets(arrived.client.ip()));
    let ports = Attributes::default()
        .bytes(PROTOCOL, &[transport as u8])
        .bytes(SOURCE_PORT, &arrived.server.port().to_be_bytes())
        .bytes(SOURCE_PORT + 1, &arrived.client.port().to_be_bytes());
    let tuple = Attributes::default().nested(ADDRESSES, addresses).nested(PORTS, ports);
    let header = netlink::netfilter_header(family, 0);
    let request = netlink::request(GET, 0, &header, Attributes::default().nested(REPLY_TUPLE, tuple));

    let replies = netfilter.exchange(&request)?;
    let end = |offset| {
        let tuple = find(netlink::netfilter_attributes(replies.first()?), ORIGINAL_TUPLE)?;
        let address = address_in(family, find(find(tuple, ADDRESSES)?, source + offset)?)?;
        let port = find(find(tuple, PORTS)?, SOURCE_PORT + offset)?.first_chunk()?;
        Some(SocketAddr::new(address, u16::from_be_bytes(*port)))
    };
    match (end(0), end(1)) {
        (Some(client), Some(server)) => Ok(Flow { client, server }),
        _ => Err(ErrorKind::InvalidData.into()),
    }
}
