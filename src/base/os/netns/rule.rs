//! One rule of nftables, and the expressions that it compiles to. The numbers are those of `linux/netfilter/nf_tables.h`.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use super::netlink::{Attributes, family_of, octets};
use super::routing::Interface;
use super::{Tag, Transport, syn_gate};

const ZONE_KEY: u32 = 17;
const ORIGINAL_DIRECTION: u8 = 0;

const VERDICT_REGISTER: u32 = 0;
const REGISTER: u32 = 1;

/// What to do with a packet that meets every condition.
#[derive(Debug, Clone)]
pub struct Rule {
    pub when: Vec<Match>,
    pub then: Action,
}

/// A condition on a packet.
#[derive(Debug, Clone, Copy)]
pub enum Match {
    To(IpNet),
    Is(Transport),
    IsNot(Transport),
    ToPort(u16),
    NotToPort(u16),
    /// It has this text, in either case, this far from the start of its transport header.
    Has(u8, Text),
    /// It was [tracked apart](Action::TrackApart) in this zone.
    InZone(u16),
    ByLoopback,
    /// It belongs to a TCP connection that is open, but that the kernel never tracked or has forgotten.
    AlreadyOpen,
    Tagged(Tag),
}

/// Up to 16 bytes to look for, which is as many as the kernel compares at once. With none, any byte will do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text {
    bytes: [u8; 16],
    len: usize,
}

/// The fate of a packet.
#[derive(Debug, Clone, Copy)]
pub enum Action {
    /// It goes on to the next table as it is.
    Accept,
    Drop,
    /// It goes to this loopback address. The rule applies only to that address's family.
    Redirect(SocketAddr),
    /// Its packet goes to the namespace's [gate](super::SynGate), and no further.
    Hold,
    /// It is tracked in this zone, where it can't be taken for part of a flow of any other.
    TrackApart(u16),
}

/// A rule's program, which the kernel runs on each packet until a comparison fails.
#[derive(Default)]
struct Expressions(Attributes);

/// A fact about a packet that is not in its headers.
enum Meta {
    Priority = 2,
    OutputInterface = 5,
    Family = 15,
    Transport = 16,
}

enum Header {
    Network = 1,
    Transport = 2,
}

enum Comparison {
    Equal = 0,
    NotEqual = 1,
}

enum Verdict {
    Drop = 0,
    Accept = 1,
}

impl Text {
    /// Takes as much of the start of some bytes as fits.
    pub fn starting(text: &[u8]) -> Self {
        let mut bytes = [0; 16];
        let len = text.len().min(bytes.len());
        bytes[..len].copy_from_slice(&text[..len].to_ascii_uppercase());
        Self { bytes, len }
    }
}

impl Rule {
    pub fn new(when: impl Into<Vec<Match>>, then: Action) -> Self {
        Self { when: when.into(), then }
    }

    pub fn accept(when: Match) -> Self {
        Self::new([when], Action::Accept)
    }

    /// Its list of expressions.
    pub(super) fn compile(&self) -> Attributes {
        let conditions = self.when.iter().fold(Expressions::default(), Expressions::require);
        let Expressions(all) = match self.then {
            Action::Accept => conditions.verdict(Verdict::Accept),
            Action::Drop => conditions.verdict(Verdict::Drop),
            Action::Redirect(address) => conditions.require_family(address.ip()).redirect(address.port()),
            Action::Hold => conditions.log(syn_gate::LOG_GROUP).verdict(Verdict::Drop),
            Action::TrackApart(zone) => conditions.set_zone(zone).verdict(Verdict::Accept),
        };
        all
    }
}

/// Each expression numbers its own attributes, from 1.
impl Expressions {
    fn require(self, condition: &Match) -> Self {
        const SYN: u8 = 0x02;
        const ACK: u8 = 0x10;
        match *condition {
            Match::To(network) => {
                let address = octets(network.network());
                let offset = if network.addr().is_ipv4() { 16 } else { 24 };
                self.require_family(network.addr())
                    .load(Header::Network, offset, address.len())
                    .mask(&octets(network.netmask()))
                    .compare(Comparison::Equal, &address)
            }
            Match::Is(transport) => self.meta(Meta::Transport).compare(Comparison::Equal, &[transport as u8]),
            Match::ToPort(port) => {
                self.load(Header::Transport, 2, 2).compare(Comparison::Equal, &port.to_be_bytes())
            }
            Match::IsNot(transport) => {
                self.meta(Meta::Transport).compare(Comparison::NotEqual, &[transport as u8])
            }
            Match::NotToPort(port) => {
                self.load(Header::Transport, 2, 2).compare(Comparison::NotEqual, &port.to_be_bytes())
            }
            Match::Has(offset, Text { len: 0, .. }) => self.load(Header::Transport, offset.into(), 1),
            Match::Has(offset, Text { bytes, len }) => {
                const LOWER_CASE: u8 = 0x20;
                let mask = bytes.map(|byte| if byte.is_ascii_alphabetic() { !LOWER_CASE } else { u8::MAX });
                self.load(Header::Transport, offset.into(), len)
                    .mask(&mask[..len])
                    .compare(Comparison::Equal, &bytes[..len])
            }
            Match::InZone(zone) => self
                .add("ct", numbers(&[REGISTER, ZONE_KEY]).bytes(3, &[ORIGINAL_DIRECTION]))
                .compare(Comparison::Equal, &zone.to_ne_bytes()),
            Match::ByLoopback => self
                .meta(Meta::OutputInterface)
                .compare(Comparison::Equal, &Interface::LOOPBACK.to_ne_bytes()),
            Match::AlreadyOpen => self
                .require(&Match::Is(Transport::Tcp))
                .load(Header::Transport, 13, 1)
                .mask(&[SYN | ACK])
                .compare(Comparison::NotEqual, &[SYN]),
            Match::Tagged(tag) => {
                self.meta(Meta::Priority).compare(Comparison::Equal, &tag.priority().to_ne_bytes())
            }
        }
    }

    fn require_family(self, address: IpAddr) -> Self {
        self.meta(Meta::Family).compare(Comparison::Equal, &[family_of(address)])
    }

    fn meta(self, key: Meta) -> Self {
        self.add("meta", numbers(&[REGISTER, key as u32]))
    }

    fn load(self, header: Header, offset: u32, len: usize) -> Self {
        self.add("payload", numbers(&[REGISTER, header as u32, offset, len as u32]))
    }

    fn mask(self, mask: &[u8]) -> Self {
        let xor = vec![0; mask.len()];
        let registers_and_len = numbers(&[REGISTER, REGISTER, mask.len() as u32]);
        self.add("bitwise", registers_and_len.nested(4, value(mask)).nested(5, value(&xor)))
    }

    fn compare(self, comparison: Comparison, with: &[u8]) -> Self {
        self.add("cmp", numbers(&[REGISTER, comparison as u32]).nested(3, value(with)))
    }

    fn verdict(self, verdict: Verdict) -> Self {
        let data = Attributes::default().nested(2, numbers(&[verdict as u32]));
        self.add("immediate", numbers(&[VERDICT_REGISTER]).nested(2, data))
    }

    fn redirect(self, port: u16) -> Self {
        self.add("immediate", numbers(&[REGISTER]).nested(2, value(&port.to_be_bytes())))
            .add("redir", numbers(&[REGISTER]))
    }

    /// Sets the zone of a flow's own direction. Its replies stay in the usual one, and so still find it.
    fn set_zone(self, zone: u16) -> Self {
        let setting =
            Attributes::default().number(2, ZONE_KEY).bytes(3, &[ORIGINAL_DIRECTION]).number(4, REGISTER);
        self.add("immediate", numbers(&[REGISTER]).nested(2, value(&zone.to_ne_bytes()))).add("ct", setting)
    }

    fn log(self, group: u16) -> Self {
        self.add("log", value(&group.to_be_bytes()))
    }

    fn add(self, name: &str, data: Attributes) -> Self {
        Self(self.0.nested(1, Attributes::default().text(1, name).nested(2, data)))
    }
}

/// Numbers, as the attributes 1, 2 and so on.
fn numbers(values: &[u32]) -> Attributes {
    (1..).zip(values).fold(Attributes::default(), |list, (kind, &number)| list.number(kind, number))
}

fn value(bytes: &[u8]) -> Attributes {
    Attributes::default().bytes(1, bytes)
}
