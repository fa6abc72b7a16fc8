//! Tables of rules for the connections that start in a namespace. The numbers are those of `linux/netfilter/nf_tables.h`.

use std::ffi::CStr;
use std::io::{self, ErrorKind};

use super::netlink::{self, APPEND, Attributes, CREATE, DUMP, EXCLUSIVE, Netlink};
use super::rule::Rule;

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
const POSTROUTING_HOOK: u32 = 4;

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
    /// As it leaves by an interface, even if it came from another machine.
    Leaving,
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
        let (kind, hook_number, first_priority) = match stage {
            Stage::Tracking => ("filter", OUTPUT_HOOK, -320),
            Stage::Redirection => ("nat", OUTPUT_HOOK, -120),
            Stage::Filtering => ("filter", OUTPUT_HOOK, -90),
            Stage::Leaving => ("filter", POSTROUTING_HOOK, 0),
        };
        let name = format!("{stage:?}");
        let hook = Attributes::default()
            .number(attribute::HOOK_NUMBER, hook_number)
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
                .nested(attribute::RULE_EXPRESSIONS, rule.compile());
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
