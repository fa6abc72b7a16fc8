//! Requests to the kernel over netlink, and its replies. See netlink(7).

use std::io::{self, ErrorKind, Read};
use std::net::IpAddr;

use bytes::{Buf, BufMut};
use parking_lot::Mutex;
use socket2::{Domain, Protocol, Socket, Type};

use super::NamespaceHandle;

/// Flags of a request.
pub const DUMP: u16 = 0x300;
pub const EXCLUSIVE: u16 = 0x200;
pub const CREATE: u16 = 0x400;
pub const APPEND: u16 = 0x800;
const REQUEST: u16 = 1;

/// Linux's numbers for the families of addresses, which netfilter shares.
pub const IPV4: u8 = 2;
pub const IPV6: u8 = 10;
const NETLINK: i32 = 16;

/// The types of the replies that carry only an error number.
const ERROR: u16 = 2;
const DONE: u16 = 3;

const HEADER_LEN: usize = 16;
const ATTRIBUTE_HEADER_LEN: usize = 4;
const NESTED: u16 = 0x8000;
/// The most that the kernel puts in one datagram.
pub const MAX_DATAGRAM: usize = 32 << 10;

/// A socket to one part of the kernel, in one namespace.
pub struct Netlink(Mutex<Socket>);

/// A part of the kernel, with its protocol number.
#[derive(Clone, Copy)]
pub enum Subsystem {
    Routing = 0,
    SocketTable = 4,
    Netfilter = 12,
}

/// A list of attributes that is being written.
#[derive(Default)]
pub struct Attributes(Vec<u8>);

impl Netlink {
    pub fn open(namespace: &NamespaceHandle, subsystem: Subsystem) -> io::Result<Self> {
        let protocol = Protocol::from(subsystem as i32);
        let socket = namespace.socket(Domain::from(NETLINK), Type::DGRAM, Some(protocol))?;
        Ok(Self(Mutex::new(socket)))
    }

    /// Sends requests, and returns the bodies of the replies or the first error. The kernel does the work within the
    /// calls, so this never waits, and silence is success.
    pub fn exchange(&self, requests: &[u8]) -> io::Result<Vec<Vec<u8>>> {
        let mut socket = self.0.lock();
        socket.send(requests)?;
        let mut replies = Vec::new();
        let mut first_error = None;
        let mut datagram = [0; MAX_DATAGRAM];
        loop {
            let len = match socket.read(&mut datagram) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                read => read?,
            };
            for (kind, mut body) in messages(&datagram[..len]) {
                if !matches!(kind, ERROR | DONE) {
                    replies.push(body.to_vec());
                } else if let Ok(negated @ ..0) = body.try_get_i32_ne() {
                    first_error.get_or_insert(io::Error::from_raw_os_error(-negated));
                }
            }
        }
        first_error.map_or(Ok(replies), Err)
    }

    pub fn into_socket(self) -> Socket {
        self.0.into_inner()
    }
}

impl Attributes {
    pub fn bytes(mut self, kind: u16, value: &[u8]) -> Self {
        self.0.put_u16_ne((ATTRIBUTE_HEADER_LEN + value.len()) as u16);
        self.0.put_u16_ne(kind);
        self.0.put_slice(value);
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        self
    }

    /// Adds a number in the network's byte order, as netfilter has them.
    pub fn number(self, kind: u16, value: u32) -> Self {
        self.bytes(kind, &value.to_be_bytes())
    }

    pub fn text(self, kind: u16, value: &str) -> Self {
        self.bytes(kind, &[value.as_bytes(), &[0]].concat())
    }

    pub fn nested(self, kind: u16, inner: Self) -> Self {
        self.bytes(kind | NESTED, &inner.0)
    }
}

/// Writes a request. `header` is the fixed part that its subsystem puts before the attributes.
pub fn request(kind: u16, flags: u16, header: &[u8], attributes: Attributes) -> Vec<u8> {
    let mut request = Vec::new();
    request.put_u32_ne((HEADER_LEN + header.len() + attributes.0.len()) as u32);
    request.put_u16_ne(kind);
    request.put_u16_ne(REQUEST | flags);
    request.put_bytes(0, 8); // No sequence number or port id.
    request.put_slice(header);
    request.put_slice(&attributes.0);
    request
}

/// The fixed part of every netfilter message, which is `nfgenmsg`.
pub fn netfilter_header(family: u8, resource: u16) -> [u8; 4] {
    let [high, low] = resource.to_be_bytes();
    [family, 0, high, low]
}

/// The attributes of a netfilter message.
pub fn netfilter_attributes(body: &[u8]) -> &[u8] {
    body.get(4..).unwrap_or_default()
}

/// The type and the body of each message in a datagram.
pub fn messages(mut datagram: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let mut header = datagram.get(..HEADER_LEN)?;
        let len = header.get_u32_ne() as usize;
        let body = datagram.get(HEADER_LEN..len)?;
        datagram = datagram.get(len.next_multiple_of(4)..).unwrap_or_default();
        Some((header.get_u16_ne(), body))
    })
}

/// The value of one attribute in a list.
pub fn find(mut attributes: &[u8], kind: u16) -> Option<&[u8]> {
    loop {
        let mut header = attributes.get(..ATTRIBUTE_HEADER_LEN)?;
        let len = usize::from(header.get_u16_ne());
        let value = attributes.get(ATTRIBUTE_HEADER_LEN..len)?;
        if header.get_u16_ne() & !NESTED == kind {
            return Some(value);
        }
        attributes = attributes.get(len.next_multiple_of(4)..)?;
    }
}

pub fn family_of(address: IpAddr) -> u8 {
    if address.is_ipv4() { IPV4 } else { IPV6 }
}

pub fn octets(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    }
}

/// Reads the address of a family from the start of some bytes.
pub fn address_in(family: u8, bytes: &[u8]) -> Option<IpAddr> {
    match family {
        IPV4 => Some(IpAddr::from(*bytes.first_chunk::<4>()?)),
        _ => Some(IpAddr::from(*bytes.first_chunk::<16>()?)),
    }
}
