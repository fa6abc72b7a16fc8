//! Holding the first packet of a TCP connection until its fate is known.
//!
//! A listener would complete the handshake at once. A client would then take a closed port for an open one, and never
//! try a host's next address. So a rule copies the SYN to netfilter's log and drops it, and it is later sent again or
//! answered with a reset. Netfilter's queue is made for this, but some kernels are built without its nftables part.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, SocketAddr};

use etherparse::{NetSlice, PacketBuilder, SlicedPacket, TcpHeader, TransportSlice};
use socket2::Socket;
use tokio::net::UdpSocket;

use super::netlink::{self, Attributes, MAX_DATAGRAM, Netlink};
use super::{Flow, Tag, set_tag};

/// The protocol of a raw socket that is given its packets with their IP headers.
pub const WHOLE_PACKETS: i32 = 255;
pub const LOG_GROUP: u16 = 1;

/// The numbers of `linux/netfilter/nfnetlink_log.h`.
const CONFIGURE: u16 = 4 << 8 | 1;
const COMMAND: u16 = 1;
const BIND: u8 = 1;
const MODE: u16 = 2;
const COPY_WHOLE_PACKETS: [u8; 6] = [0, 0, 0xff, 0xff, 2, 0];
const BATCH_SIZE: u16 = 5;
const PAYLOAD: u16 = 9;

/// The room to ask for, for a burst of SYNs. The client of one that finds none repeats it after a second.
const QUEUE_BYTES: usize = 4 << 20;
const HOP_LIMIT: u8 = 64;

/// The place where a namespace's held packets arrive, and from which they are sent on.
pub struct SynGate {
    /// A netlink socket, which is read as any other that has datagrams.
    log: UdpSocket,
    arrived: parking_lot::Mutex<VecDeque<Syn>>,
    raw_ipv4: Socket,
    raw_ipv6: Option<Socket>,
}

/// A request for a connection, which its client repeats until it has an answer.
pub struct Syn {
    pub flow: Flow,
    header: TcpHeader,
}

impl SynGate {
    pub(super) fn new(log: Netlink, raw_ipv4: Socket, raw_ipv6: Option<Socket>) -> io::Result<Self> {
        let settings = Attributes::default()
            .bytes(COMMAND, &[BIND])
            .bytes(MODE, &COPY_WHOLE_PACKETS)
            .number(BATCH_SIZE, 1);
        log.exchange(&netlink::request(CONFIGURE, 0, &netlink::netfilter_header(0, LOG_GROUP), settings))?;
        let log = log.into_socket();
        log.set_recv_buffer_size(QUEUE_BYTES)?;
        Ok(Self { log: UdpSocket::from_std(log.into())?, arrived: Default::default(), raw_ipv4, raw_ipv6 })
    }

    /// Waits for a SYN. It is safe to cancel.
    pub async fn next(&self) -> Syn {
        loop {
            if let Some(syn) = self.arrived.lock().pop_front() {
                return syn;
            }
            let mut datagram = Vec::with_capacity(MAX_DATAGRAM);
            // The only error says that the queue has overflowed.
            let _ = self.log.recv_buf(&mut datagram).await;
            for (_, body) in netlink::messages(&datagram) {
                let packet = netlink::find(netlink::netfilter_attributes(body), PAYLOAD);
                self.arrived.lock().extend(packet.and_then(Syn::parse));
            }
        }
    }

    /// Sends a SYN on its way, with a tag that tells the rules what to do with it this time.
    pub fn release(&self, syn: &Syn, tag: Tag) {
        self.send(syn.flow.client.ip(), syn.flow.server.ip(), syn.header.clone(), tag);
    }

    /// Answers a SYN as a closed port does.
    pub fn refuse(&self, syn: &Syn, tag: Tag) {
        let mut reset = TcpHeader::new(syn.flow.server.port(), syn.flow.client.port(), 0, 0);
        reset.rst = true;
        reset.ack = true;
        reset.acknowledgment_number = syn.header.sequence_number.wrapping_add(1);
        self.send(syn.flow.server.ip(), syn.flow.client.ip(), reset, tag);
    }

    /// Sends a segment with no data. If that fails, it is as if the network had lost it.
    fn send(&self, from: IpAddr, to: IpAddr, header: TcpHeader, tag: Tag) {
        let (builder, socket) = match (from, to, &self.raw_ipv6) {
            (IpAddr::V4(from), IpAddr::V4(to), _) => {
                (PacketBuilder::ipv4(from.octets(), to.octets(), HOP_LIMIT), &self.raw_ipv4)
            }
            (IpAddr::V6(from), IpAddr::V6(to), Some(socket)) => {
                (PacketBuilder::ipv6(from.octets(), to.octets(), HOP_LIMIT), socket)
            }
            _ => return,
        };
        let mut packet = Vec::new();
        if builder.tcp_header(header).write_to_vec(&mut packet, &[]).is_ok() && set_tag(socket, tag).is_ok() {
            let _ = socket.send_to(&packet, &SocketAddr::new(to, 0).into());
        }
    }
}

impl Syn {
    fn parse(packet: &[u8]) -> Option<Self> {
        let packet = SlicedPacket::from_ip(packet).ok()?;
        let Some(TransportSlice::Tcp(segment)) = packet.transport else { return None };
        let [client, server]: [IpAddr; 2] = match packet.net? {
            NetSlice::Ipv4(ip) => [ip.header().source_addr(), ip.header().destination_addr()].map(Into::into),
            NetSlice::Ipv6(ip) => [ip.header().source_addr(), ip.header().destination_addr()].map(Into::into),
            NetSlice::Arp(_) => return None,
        };
        let flow = Flow {
            client: SocketAddr::new(client, segment.source_port()),
            server: SocketAddr::new(server, segment.destination_port()),
        };
        Some(Self { flow, header: segment.to_header() })
    }
}
