//! Tables of rules for the connections that start in a namespace. The numbers are those of `linux/netfilter/nf_tables.h`.

use std::ffi::CStr;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use super::netlink::{self, APPEND, Attributes, CREATE, DUMP, EXCLUSIVE, Netlink, family_of, octets};
use super::{Tag, Transport, syn_gate};

const SUBSYSTEM: u16 = 10;
const BATCH_BEGIN: u16 = 16;
const BATCH_END: u16 = 17;
const MAX_BATCH: usize = 100;
const NEW_TABLE: u16 = 0;
const NEW_CHAIN: u16 = 3;
const GET_CHAIN: u16 = 4;
const NEW_RULE: u16 = 6;

/// The family of a table that sees both IPv4 and IPv6.
const INET: u8 = 1;
/// The flag of a table that the kernel removes when the socket that made it is closed. It needs Linux 5.13.
const OWNED: u32 = 2;
const OUTPUT_HOOK: u32 = 3;

const VERDICT_REGISTER: u32 = 0;
const REGISTER: u32 = 1;

/// The attributes of tables, chains and rules.
mod attribute {
    pub const TABLE: u16 = 1;
    pub const TABLE_FLAGS: u16 = 2;
    pub const CHAIN_NAME: u16 = 3;
    pub const CHAIN_HOOK: u16 = 4;
    pub const CHAIN_TYPE: u16 = 7;
    pub const HOOK_NUMBER: u16 = 1;
    pub const HOOK_PRIORITY: u16 = 2;
    pub const RULE_CHAIN: u16 = 2;
    pub const RULE_EXPRESSIONS: u16 = 4;
}

/// A table of our own. The kernel removes it when this is dropped, or when the process dies in any way.
pub struct Table {
    owner: Netlink,
    name: String,
}

/// A point on an outgoing packet's way at which rules apply.
#[derive(Debug, Clone, Copy)]
pub enum Stage {
    /// Before the kernel looks for the packet's flow.
    Tracking,
    /// At a flow's first packet, whose fate all the others share. It comes before Docker's and iptables' own rules.
    Redirection,
    /// After any redirection.
    Filtering,
}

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
    ToPort(u16),
    /// It belongs to a TCP connection that is open, but that the kernel never tracked or has forgotten.
    AlreadyOpen,
    Tagged(Tag),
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

impl Table {
    /// Makes a table with no rules, unless its name is taken. Each label is stored as the name of an empty chain.
    pub(super) fn create(owner: Netlink, name: &str, labels: &[String]) -> io::Result<Option<Self>> {
        let table = Self { owner, name: name.to_owned() };
        let attributes = table.attributes().number(attribute::TABLE_FLAGS, OWNED);
        match table.commit(vec![request(NEW_TABLE, CREATE | EXCLUSIVE, attributes)]) {
            // The second is the answer for a table that another socket owns.
            Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::PermissionDenied) => {
                return Ok(None);
            }
            created => created?,
        }
        let chain = |label: &String| table.attributes().text(attribute::CHAIN_NAME, label);
        table.commit(labels.iter().map(|label| request(NEW_CHAIN, CREATE, chain(label))).collect())?;
        Ok(Some(table))
    }

    /// Puts the rules of one stage in force. Of several tables, the one with the lowest `turn` is asked first.
    pub fn install(&self, stage: Stage, turn: u8, rules: &[Rule]) -> io::Result<()> {
        let (kind, first_priority) = match stage {
            Stage::Tracking => ("filter", -320),
            Stage::Redirection => ("nat", -120),
            Stage::Filtering => ("filter", -90),
        };
        let name = format!("{stage:?}");
        let hook = Attributes::default()
            .number(attribute::HOOK_NUMBER, OUTPUT_HOOK)
            .number(attribute::HOOK_PRIORITY, (first_priority + i32::from(turn)).cast_unsigned());
        let chain = self
            .attributes()
            .text(attribute::CHAIN_NAME, &name)
            .nested(attribute::CHAIN_HOOK, hook)
            .text(attribute::CHAIN_TYPE, kind);
        let mut requests = vec![request(NEW_CHAIN, CREATE, chain)];
        for rule in rules {
            let attributes = self
                .attributes()
                .text(attribute::RULE_CHAIN, &name)
                .nested(attribute::RULE_EXPRESSIONS, rule.compile().0);
            requests.push(request(NEW_RULE, CREATE | APPEND, attributes));
        }
        self.commit(requests)
    }

    fn attributes(&self) -> Attributes {
        Attributes::default().text(attribute::TABLE, &self.name)
    }

    /// Makes changes in order, in as many transactions as it takes for each to fit the socket's buffer.
    fn commit(&self, requests: Vec<Vec<u8>>) -> io::Result<()> {
        let header = netlink::netfilter_header(0, SUBSYSTEM);
        let mark = |kind| netlink::request(kind, 0, &header, Attributes::default());
        for batch in requests.chunks(MAX_BATCH) {
            self.owner.exchange(&[mark(BATCH_BEGIN), batch.concat(), mark(BATCH_END)].concat())?;
        }
        Ok(())
    }
}

/// The labels of every table, each after its table's name.
pub fn labels(netfilter: &Netlink) -> io::Result<Vec<(String, String)>> {
    let mut labels = Vec::new();
    for reply in netfilter.exchange(&request(GET_CHAIN, DUMP, Attributes::default()))? {
        let find = |kind| netlink::find(netlink::netfilter_attributes(&reply), kind);
        let text = |kind| Some(CStr::from_bytes_until_nul(find(kind)?).ok()?.to_string_lossy().into_owned());
        if find(attribute::CHAIN_HOOK).is_none() {
            labels.extend(text(attribute::TABLE).zip(text(attribute::CHAIN_NAME)));
        }
    }
    Ok(labels)
}

fn request(kind: u16, flags: u16, attributes: Attributes) -> Vec<u8> {
    netlink::request(SUBSYSTEM << 8 | kind, flags, &netlink::netfilter_header(INET, 0), attributes)
}

impl Rule {
    pub fn new(when: impl Into<Vec<Match>>, then: Action) -> Self {
        Self { when: when.into(), then }
    }

    pub fn accept(when: Match) -> Self {
        Self::new([when], Action::Accept)
    }

    fn compile(&self) -> Expressions {
        let conditions = self.when.iter().fold(Expressions::default(), Expressions::require);
        match self.then {
            Action::Accept => conditions.verdict(Verdict::Accept),
            Action::Drop => conditions.verdict(Verdict::Drop),
            Action::Redirect(address) => conditions.require_family(address.ip()).redirect(address.port()),
            Action::Hold => conditions.log(syn_gate::LOG_GROUP).verdict(Verdict::Drop),
            Action::TrackApart(zone) => conditions.set_zone(zone),
        }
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
        const ZONE_KEY: u32 = 17;
        const ORIGINAL_DIRECTION: u8 = 0;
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
