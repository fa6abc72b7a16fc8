//! The answers to queries about routed hosts, none of which may reach another DNS server.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::Once;

use hickory_proto::op::{Edns, Message, Metadata, ResponseCode};
use hickory_proto::rr::rdata::PTR;
use hickory_proto::rr::{Name, RData, Record, RecordType};
use parking_lot::Mutex;
use tracing::warn;

use super::made_up::{AddressBlock, MAX_NAMES, MadeUpNames};
use super::{is_routed, is_routed_name, name_service};
use crate::aws::net::own_servers;
use crate::base::os;
use crate::tunnel::local::router::{Routes, canonical_host};

/// How long an answer may be cached, which is not at all. Names then resolve as before as soon as the tunnel has gone.
const TTL: u32 = 0;
const MAX_NOTED: usize = 256;

/// The names and addresses that one tunnel answers for.
pub struct Zone {
    routes: Routes,
    pub block: AddressBlock,
    names: Mutex<MadeUpNames>,
    /// Whether a client can connect to the made-up addresses of IPv6.
    has_ipv6: bool,
    /// The latest names that other servers have said exist, the newest first.
    existing_elsewhere: Mutex<VecDeque<String>>,
    warning_of_limit: Once,
}

/// The records that answer a question, or why there can be none.
type Answer = Result<Vec<RData>, ResponseCode>;

impl Zone {
    pub fn new(routes: Routes, block: AddressBlock, has_ipv6: bool) -> Self {
        let names = Mutex::new(MadeUpNames::new(block));
        Self {
            routes,
            block,
            names,
            has_ipv6,
            existing_elsewhere: Mutex::default(),
            warning_of_limit: Once::new(),
        }
    }

    /// The host that a client means by an address. There is none for a made-up address that has not been given out.
    pub fn host_at(&self, address: IpAddr) -> Option<String> {
        if AddressBlock::containing(address) == Some(self.block) {
            return self.names.lock().name_at(address).map(str::to_owned);
        }
        Some(address.to_string())
    }

    /// Answers a query, unless it is for another server.
    pub async fn respond(&self, query: &Message) -> Option<Message> {
        for question in &query.queries {
            let Some(answer) = self.answer(&question.name, question.query_type).await else { continue };
            let mut response = response_to(query, answer.clone().err().unwrap_or(ResponseCode::NoError));
            for data in answer.unwrap_or_default() {
                response.add_answer(Record::from_rdata(question.name.clone(), TTL, data));
            }
            return Some(response);
        }
        None
    }

    /// Notes a name that another server's response says exists. If it lacks the kind of address that was asked for, the
    /// resolver tries it in its search domains next.
    pub fn note(&self, response: &Message) {
        let Some(question) = response.queries.first() else { return };
        if response.metadata.response_code == ResponseCode::NoError {
            let mut names = self.existing_elsewhere.lock();
            names.truncate(MAX_NOTED - 1);
            names.push_front(text_of(&question.name));
        }
    }

    fn exists_elsewhere(&self, name: &str) -> bool {
        self.existing_elsewhere.lock().iter().any(|noted| noted == name)
    }

    async fn answer(&self, name: &Name, kind: RecordType) -> Option<Answer> {
        if let Ok(network) = name.parse_arpa_name() {
            return self.answer_about_address(network.addr(), kind);
        }
        let text = &text_of(name);
        if self.is_from_search_list(text).await {
            return Some(Err(ResponseCode::NXDomain));
        }
        // Only outside an enclosure do our own queries come here.
        let is_our_way_to_aws = self.block.depth == 0 && own_servers::include(text);
        if !is_routed_name(&self.routes, text) || is_our_way_to_aws {
            return None;
        }
        Some(self.answer_about_name(text, kind))
    }

    /// Only the target could look up any record but an address, and it can't be asked to.
    fn answer_about_name(&self, name: &str, kind: RecordType) -> Answer {
        canonical_host(name).map_err(|_| ResponseCode::NXDomain)?;
        match kind {
            RecordType::A => Ok(vec![self.addresses_for(name)?[0].into()]),
            RecordType::AAAA if self.has_ipv6 => Ok(vec![self.addresses_for(name)?[1].into()]),
            _ => Ok(Vec::new()),
        }
    }

    fn answer_about_address(&self, address: IpAddr, kind: RecordType) -> Option<Answer> {
        if AddressBlock::containing(address) != Some(self.block) && !is_routed(&self.routes, address) {
            return None;
        }
        let name = self.names.lock().name_at(address).and_then(|name| Name::from_ascii(name).ok());
        Some(match name {
            Some(name) if kind == RecordType::PTR => Ok(vec![RData::PTR(PTR(name))]),
            Some(_) => Ok(Vec::new()),
            None => Err(ResponseCode::NXDomain),
        })
    }

    fn addresses_for(&self, name: &str) -> Result<[IpAddr; 2], ResponseCode> {
        let addresses = self.names.lock().addresses_for(name);
        if addresses.is_none() {
            self.warning_of_limit.call_once(|| {
                warn!("{MAX_NAMES} routed names have been looked up, and no more can be\nhint: restart the tunnel");
            });
        }
        addresses.ok_or(ResponseCode::ServFail)
    }

    /// Whether a resolver has put one of its search domains after a name in a way that must find nothing. That would send
    /// a routed name out, as `db.corp.internal.lan`, or take a public one in, as `example.com.corp.internal`.
    async fn is_from_search_list(&self, name: &str) -> bool {
        let is_routed = is_routed_name(&self.routes, name);
        let mut suffixes = Vec::new();
        for (dot, _) in name.match_indices('.') {
            let stem = &name[..dot];
            // With routes for `db` and `*.corp.internal`, `db.corp.internal` is a name in its own right.
            if is_routed && !stem.contains('.') {
                continue;
            }
            if is_routed_name(&self.routes, stem) || (is_routed && self.exists_elsewhere(stem)) {
                suffixes.push(&name[dot + 1..]);
            }
        }
        if suffixes.is_empty() {
            return false;
        }
        // They change when a laptop joins another network.
        let search_domains = os::off_thread(|| name_service::Resolver::read().search_domains).await;
        search_domains.iter().any(|domain| suffixes.contains(&domain.as_str()))
    }
}

/// A name in lower case, with no final dot. Any odd byte is escaped, and so makes a host that is not valid.
fn text_of(name: &Name) -> String {
    let mut name = name.to_lowercase();
    name.set_fqdn(false);
    name.to_ascii()
}

/// A response with no records.
pub fn response_to(query: &Message, code: ResponseCode) -> Message {
    let mut response = Message::query();
    response.metadata = Metadata::response_from_request(&query.metadata);
    response.metadata.recursion_available = true;
    response.metadata.response_code = code;
    response.queries = query.queries.clone();
    // Without this, a resolver would take the server that it had asked for one that lacks EDNS.
    if query.edns.is_some() {
        response.set_edns(Edns::new());
    }
    response
}
