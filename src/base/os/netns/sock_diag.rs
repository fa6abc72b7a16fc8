//! Looking in a namespace's table of TCP sockets, as `ss` does. See sock_diag(7).

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use bytes::BufMut;

use super::netlink::{self, Attributes, DUMP, Netlink, address_in, family_of, octets};
use super::{Flow, Transport};
use crate::base::os::Presence;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
/// The offsets in a reply, which is an `inet_diag_msg`.
const STATE_AT: usize = 1;
const PORT_AT: usize = 4;
const ADDRESS_AT: usize = 8;
const PEER_AT: usize = 24;
const INODE_AT: usize = 68;
const ATTRIBUTES_AT: usize = 72;
const IPV6_ONLY: u16 = 11;

/// The states of a socket that has ended its output: `FIN_WAIT1` and `FIN_WAIT2`.
const HAS_ENDED_OUTPUT: [u8; 2] = [4, 5];
const SYN_SENT: u8 = 2;
const LISTEN: u8 = 10;
/// The states in which a socket has a peer: all up to `CLOSING`, but for `TIME_WAIT`, `CLOSE` and `LISTEN`.
const CONNECTED_STATES: u32 = 0b1011_0011_1110;
const ANY_STATE: u32 = u32::MAX;

/// A socket that listens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Listening {
    pub address: SocketAddr,
    /// Whether it is on IPv6's wildcard, and takes IPv4's connections too.
    pub is_dual_stack: bool,
}

/// The presence of a connection's client. A socket that no process has open any more has no inode. One on another
/// machine, or in another namespace, is not found.
pub fn presence(table: &Netlink, flow: Flow) -> Presence {
    let Some(socket) = look_up(table, flow.client, flow.server) else { return Presence::Unknown };
    if !HAS_ENDED_OUTPUT.contains(&socket[STATE_AT]) {
        return Presence::Unknown;
    }
    if socket[INODE_AT..ATTRIBUTES_AT] == [0; 4] { Presence::Gone } else { Presence::Reading }
}

pub fn has_server_for(table: &Netlink, flow: Flow) -> bool {
    look_up(table, flow.server, flow.client).is_some()
}

pub fn is_connecting(table: &Netlink, flow: Flow) -> bool {
    look_up(table, flow.client, flow.server).is_some_and(|socket| socket[STATE_AT] == SYN_SENT)
}

pub fn listening(table: &Netlink) -> io::Result<Vec<Listening>> {
    Ok(list(table, 1 << LISTEN)?.iter().filter_map(|reply| read_listening(reply)).collect())
}

pub fn peers(table: &Netlink) -> io::Result<BTreeSet<IpAddr>> {
    let peer = |reply: &Vec<u8>| Some(address_in(*reply.first()?, reply.get(PEER_AT..)?)?.to_canonical());
    Ok(list(table, CONNECTED_STATES)?.iter().filter_map(peer).collect())
}

/// Describes every socket that is in one of some states.
fn list(table: &Netlink, states: u32) -> io::Result<Vec<Vec<u8>>> {
    let mut replies = Vec::new();
    for any in [SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)), SocketAddr::from((Ipv6Addr::UNSPECIFIED, 0))] {
        replies.extend(table.exchange(&request(DUMP, states, any, any))?);
    }
    Ok(replies)
}

fn read_listening(reply: &[u8]) -> Option<Listening> {
    let attributes = reply.get(ATTRIBUTES_AT..)?;
    let address = address_in(reply[0], &reply[ADDRESS_AT..])?.to_canonical();
    let port = u16::from_be_bytes(*reply[PORT_AT..].first_chunk()?);
    let is_dual_stack = address.is_unspecified() && netlink::find(attributes, IPV6_ONLY) == Some(&[0]);
    Some(Listening { address: SocketAddr::new(address, port), is_dual_stack })
}

/// Describes the socket that a packet from `remote` to `local` would reach, which may be a listener.
fn look_up(table: &Netlink, local: SocketAddr, remote: SocketAddr) -> Option<Vec<u8>> {
    let mut replies = table.exchange(&request(0, ANY_STATE, local, remote)).ok()?;
    replies.pop().filter(|reply| reply.len() >= ATTRIBUTES_AT)
}

/// Writes an `inet_diag_req_v2`. `states` has a bit for each state.
fn request(flags: u16, states: u32, local: SocketAddr, remote: SocketAddr) -> Vec<u8> {
    let mut header = vec![family_of(local.ip().to_canonical()), Transport::Tcp as u8, 0, 0];
    header.put_u32_ne(states);
    header.put_u16(local.port());
    header.put_u16(remote.port());
    for address in [local, remote] {
        let mut field = octets(address.ip().to_canonical());
        field.resize(16, 0);
        header.extend(field);
    }
    header.put_u32_ne(0); // Any interface.
    header.put_u64_ne(u64::MAX); // Any cookie.
    netlink::request(SOCK_DIAG_BY_FAMILY, flags, &header, Attributes::default())
}
