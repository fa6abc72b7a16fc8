//! Which DNS queries to take from a whole network.
//!
//! A query that we pass on loses its socket's choice of interface, on which a VPN's split DNS depends. So the kernel
//! looks in each for the routes' text, and leaves alone any that can't concern them. It has no search, only a rule for
//! each place where the text could be.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use ipnet::IpNet;

use super::made_up::AddressBlock;
use crate::base::os::netns::{Match, Text};
use crate::tunnel::{Pattern, Routes};

/// Where a query's name starts, after the headers of UDP and DNS.
const NAME_AT: u8 = 20;
/// The places in a name that a rule can look at.
const ANYWHERE: RangeInclusive<u8> = 0..=u8::MAX - NAME_AT;

/// Conditions of which any query about a tunnel's hosts meets at least one, even with a search domain after its name.
pub fn conditions(routes: &Routes, block: AddressBlock) -> Vec<Match> {
    let made_up = block.networks().map(Pattern::Network);
    // A name this long may have the text too far in.
    let mut places = BTreeSet::from([(u8::MAX, Text::starting(&[]))]);
    for pattern in routes.0.iter().chain(&made_up) {
        let (labels, offsets) = landmark(pattern);
        let text = Text::starting(&in_wire_format(&labels));
        places.extend(offsets.map(|offset| (NAME_AT + offset, text)));
    }
    places.into_iter().map(|(offset, text)| Match::Has(offset, text)).collect()
}

/// Labels that every name about a pattern's hosts has, and how far into the name they may start.
fn landmark(pattern: &Pattern) -> (Vec<String>, RangeInclusive<u8>) {
    match pattern {
        Pattern::Name(name) if !name.contains('*') => (name.split('.').map(Into::into).collect(), 0..=0),
        Pattern::Name(name) | Pattern::Below(name) => {
            let labels: Vec<_> = name.split('.').map(String::from).collect();
            let runs = labels.split(|label| label.contains('*'));
            (runs.max_by_key(|run| run.concat().len()).unwrap_or_default().to_vec(), ANYWHERE)
        }
        Pattern::Network(network) => reverse_landmark(*network),
    }
}

/// The same for the names of reverse look-ups, which end with the first digits of their addresses.
fn reverse_landmark(network: IpNet) -> (Vec<String>, RangeInclusive<u8>) {
    let prefix_len = usize::from(network.prefix_len());
    let (mut labels, zone, offsets): (Vec<_>, _, _) = match network.addr() {
        IpAddr::V4(address) => {
            let known = (prefix_len / 8).min(2);
            (address.octets()[..known].iter().map(u8::to_string).collect(), "in-addr", 0..=16)
        }
        IpAddr::V6(address) => {
            let known = (prefix_len / 4).min(6);
            let offset = 2 * (32 - known as u8);
            (
                hex::encode(address.octets()).chars().take(known).map(String::from).collect(),
                "ip6",
                offset..=offset,
            )
        }
    };
    labels.reverse();
    labels.push(zone.into());
    (labels, offsets)
}

fn in_wire_format(labels: &[String]) -> Vec<u8> {
    labels.iter().flat_map(|label| [&[label.len() as u8], label.as_bytes()].concat()).collect()
}
