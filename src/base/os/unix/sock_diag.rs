//! Looking up the other end of a TCP connection in Linux's table of sockets, as `ss` does. See sock_diag(7).

use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr};

use bytes::BufMut;
use socket2::{Domain, Protocol, Socket, Type};

use crate::base::os::Presence;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const REQUEST_LEN: u32 = 72;
/// The offsets of the reply's type, of `idiag_state` and of `idiag_inode`.
const TYPE_AT: usize = 4;
const STATE_AT: usize = 17;
const INODE_AT: usize = 84;
/// The states of a socket that has ended its output: `FIN_WAIT1` and `FIN_WAIT2`.
const HAS_ENDED_OUTPUT: [u8; 2] = [4, 5];

/// The presence of the client whose socket is at `client`. One that no process has open any more has no inode. One
/// on another machine, or in another network namespace, is not found.
pub fn presence(client: SocketAddr, ours: SocketAddr) -> io::Result<Presence> {
    let protocol = Protocol::from(libc::NETLINK_SOCK_DIAG);
    let mut kernel = Socket::new(Domain::from(libc::AF_NETLINK), Type::DGRAM.nonblocking(), Some(protocol))?;
    // The kernel has replied by the time that this returns.
    kernel.send(&request(client, ours))?;
    let mut reply = [0; INODE_AT + 4];
    let len = kernel.read(&mut reply)?;
    let is_found = len == reply.len() && reply[TYPE_AT..].starts_with(&SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    if !is_found || !HAS_ENDED_OUTPUT.contains(&reply[STATE_AT]) {
        return Ok(Presence::Unknown);
    }
    Ok(if reply[INODE_AT..] == [0; 4] { Presence::Gone } else { Presence::Reading })
}

/// An `nlmsghdr` and an `inet_diag_req_v2`, for the one socket that leads from `source` to `destination`.
fn request(source: SocketAddr, destination: SocketAddr) -> Vec<u8> {
    let mut request = Vec::new();
    request.put_u32_ne(REQUEST_LEN);
    request.put_u16_ne(SOCK_DIAG_BY_FAMILY);
    request.put_u16_ne(libc::NLM_F_REQUEST as u16);
    request.put_bytes(0, 8); // No sequence number or port id.

    let family = if source.ip().to_canonical().is_ipv4() { libc::AF_INET } else { libc::AF_INET6 };
    request.put_slice(&[family as u8, libc::IPPROTO_TCP as u8, 0, 0]);
    request.put_u32_ne(u32::MAX); // Any state.
    request.put_u16(source.port());
    request.put_u16(destination.port());
    for address in [source, destination] {
        match address.ip().to_canonical() {
            IpAddr::V4(address) => {
                request.put_slice(&address.octets());
                request.put_bytes(0, 12);
            }
            IpAddr::V6(address) => request.put_slice(&address.octets()),
        }
    }
    request.put_u32_ne(0); // Any interface.
    request.put_u64_ne(u64::MAX); // Any cookie.
    request
}
