//! The patterns that say which hosts are reached through the target.

use std::fmt::{self, Display};
use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::base::parse;

/// The hosts that go through the target. With no patterns, they all do.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Routes(pub Vec<Pattern>);

/// The hosts that one `--route` matches. A name is in lower case, with no final dot.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Pattern {
    /// The names with these labels, in each of which `*` stands for any text.
    Name(String),
    /// Every name below those.
    Below(String),
    /// Every address in a range. No name matches it, since only the target can resolve one.
    Network(IpNet),
}

impl Routes {
    /// Whether a host goes through the target. It must be as [`canonical_host`] gives it.
    pub fn include(&self, host: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|pattern| pattern.matches(host))
    }

    /// Whether a name that was asked of DNS goes through the target. One that only looks like an address doesn't.
    pub fn include_name(&self, name: &str) -> bool {
        name.parse::<IpAddr>().is_err() && self.include(name)
    }

    /// The ranges of addresses among the patterns.
    pub fn networks(&self) -> Vec<IpNet> {
        let network = |pattern: &Pattern| if let Pattern::Network(it) = *pattern { Some(it) } else { None };
        self.0.iter().filter_map(network).collect()
    }
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        if let Ok(address) = parse::unbracket(text).parse::<IpAddr>() {
            return Ok(Self::Network(address.to_canonical().into()));
        }
        if let Ok(network) = text.parse::<IpNet>() {
            return Ok(Self::Network(canonical_network(network)));
        }
        let domain = text.strip_prefix("*.").or(text.strip_prefix('.'));
        let name = normalise(domain.unwrap_or(text));
        if !is_name_pattern(&name) {
            return Err(format!(
                "{text:?} is not one host, a pattern such as *.corp.internal or b-*.corp.internal, or a range such as 10.0.0.0/8"
            ));
        }
        match domain {
            Some(_) => Ok(Self::Below(name)),
            None => Ok(Self::Name(name)),
        }
    }

    /// Whether some host matches both patterns.
    pub fn overlaps(&self, other: &Self) -> bool {
        let count = |name: &str| name.split('.').count();
        let end_alike = |one: &str, other: &str| {
            one.rsplit('.').zip(other.rsplit('.')).all(|(one, other)| labels_overlap(one, other))
        };
        match (self, other) {
            (Self::Network(one), Self::Network(other)) => one.contains(other) || other.contains(one),
            (Self::Network(_), _) | (_, Self::Network(_)) => false,
            (Self::Name(one), Self::Name(other)) => count(one) == count(other) && end_alike(one, other),
            (Self::Name(name), Self::Below(domain)) | (Self::Below(domain), Self::Name(name)) => {
                count(name) > count(domain) && end_alike(name, domain)
            }
            (Self::Below(one), Self::Below(other)) => end_alike(one, other),
        }
    }

    /// Whether it matches a host, which must be as [`canonical_host`] gives it.
    pub fn matches(&self, host: &str) -> bool {
        match (self, host.parse::<IpAddr>()) {
            (Self::Network(network), Ok(address)) => network.contains(&address.to_canonical()),
            (Self::Name(name), Err(_)) => labels_below(&normalise(host), name) == Some(0),
            (Self::Below(domain), Err(_)) => labels_below(&normalise(host), domain) > Some(0),
            _ => false,
        }
    }
}

/// Gives a host its one spelling, so that no other can slip past the routes.
///
/// Resolvers and browsers read `127.1`, `0x7f000001` and `0177.0.0.1.` as `127.0.0.1`, and IPv6 can hold it too.
pub fn canonical_host(text: &str) -> Result<String, String> {
    let host = parse::host(text)?;
    if let Ok(address) = host.parse::<IpAddr>() {
        return Ok(address.to_canonical().to_string());
    }
    match url::Host::parse(&host) {
        Ok(url::Host::Ipv4(address)) => Ok(address.to_string()),
        _ => Ok(host.to_ascii_lowercase()),
    }
}

/// A range with no host bits. One of IPv4 addresses that is written in IPv6 becomes one of IPv4.
fn canonical_network(network: IpNet) -> IpNet {
    const MAPPED_PREFIX_LEN: u8 = 96;
    let network = network.trunc();
    match network.addr().to_canonical() {
        address if address == network.addr() => network,
        address => IpNet::new_assert(address, network.prefix_len() - MAPPED_PREFIX_LEN),
    }
}

/// How many labels a name has before those that match `pattern`, if its last ones do.
fn labels_below(name: &str, pattern: &str) -> Option<usize> {
    let mut labels = name.rsplit('.');
    for wanted in pattern.rsplit('.') {
        let label = labels.next()?;
        if !label_matches(wanted, label) {
            return None;
        }
    }
    Some(labels.count())
}

fn label_matches(pattern: &str, label: &str) -> bool {
    if !pattern.contains('*') {
        return pattern == label;
    }
    glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(label))
}

/// Whether some label matches both patterns. If both have a wildcard, only their first and last parts can disagree.
fn labels_overlap(one: &str, other: &str) -> bool {
    if !one.contains('*') || !other.contains('*') {
        return label_matches(one, other) || label_matches(other, one);
    }
    fn agree(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> bool {
        one.zip(other).take_while(|&(one, other)| one != '*' && other != '*').all(|(one, other)| one == other)
    }
    agree(one.chars(), other.chars()) && agree(one.chars().rev(), other.chars().rev())
}

/// Whether some host could have a name like this. A last label of only digits and wildcards is a mistyped address.
fn is_name_pattern(text: &str) -> bool {
    let example = text.replace('*', "0");
    let is_host = canonical_host(&example).is_ok_and(|host| host.parse::<IpAddr>().is_err());
    let last_label = example.rsplit('.').next().unwrap_or(&example);
    let ends_in_a_number = last_label.bytes().all(|byte| byte.is_ascii_digit());
    let has_an_empty_label = text.split('.').any(str::is_empty);
    is_host && !ends_in_a_number && !has_an_empty_label && !text.contains("**")
}

fn normalise(name: &str) -> String {
    name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase()
}

impl Display for Routes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("any host");
        }
        let patterns: Vec<_> = self.0.iter().map(Pattern::to_string).collect();
        f.write_str(&patterns.join(", "))
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Below(domain) => write!(f, "*.{domain}"),
            Self::Network(network) if network.prefix_len() == network.max_prefix_len() => {
                network.addr().fmt(f)
            }
            Self::Network(network) => network.fmt(f),
        }
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.to_string()
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_labels_and_addresses_but_never_a_name_by_its_address() {
        for (pattern, host, expected) in [
            ("*.corp.internal", "a.b.CORP.internal.", true),
            (".Corp.Internal.", "a.corp.internal", true),
            ("*.corp.internal", "corp.internal", false),
            ("*.corp.internal", "notcorp.internal", false),
            ("*.corp.internal", "a.corp.internal.example.com", false),
            ("b-*.kafka.internal", "B-12.kafka.internal", true),
            ("b-*.kafka.internal", "b-.kafka.internal", true),
            ("b-*.kafka.internal", "b-1.other.kafka.internal", false),
            ("b-*.kafka.internal", "a.b-1.kafka.internal", false),
            ("b-*.kafka.internal", "ab-1.kafka.internal", false),
            ("db.*.internal", "db.eu.internal", true),
            ("db.*.internal", "db.internal", false),
            ("*.eu-*-1.internal", "a.b.eu-west-1.internal", true),
            ("*.eu-*-1.internal", "eu-west-1.internal", false),
            ("wiki", "WIKI", true),
            ("wiki", "a.wiki", false),
            ("10.9.9.9/8", "10.1.2.3", true),
            ("10.0.0.0/8", "::ffff:10.1.2.3", true),
            ("10.0.0.0/8", "11.1.2.3", false),
            ("10.0.0.0/8", "10.1.2.3.example.com", false),
            ("127.0.0.0/8", "127.1", true),
            ("127.0.0.1", "0X7f000001", true),
            ("127.0.0.1", "2130706433", true),
            ("127.0.0.1", "0177.0.0.01", true),
            ("127.0.0.1", "127.0.0.1.", true),
            ("127.0.0.1", "[::FFFF:7f00:1]", true),
            ("10.0.0.0/8", "010.0.0.1", false),
            ("::ffff:10.0.0.0/104", "10.1.2.3", true),
            ("10.1.2.3", "10.1.2.30", false),
            ("[fd00::1]", "fd00:0::1", true),
            ("fd00::/8", "fe80::1", false),
        ] {
            let routes = Routes(vec![Pattern::parse(pattern).unwrap()]);
            assert_eq!(routes.include(&canonical_host(host).unwrap()), expected, "{pattern} and {host}");
        }
    }

    #[test]
    fn patterns_overlap_if_some_host_matches_both() {
        for (one, other, expected) in [
            ("*.corp.internal", "*.eu.corp.internal", true),
            ("*.corp.internal", "db.corp.internal", true),
            ("*.corp.internal", "corp.internal", false),
            ("*.staging.internal", "*.prod.internal", false),
            ("db.*.internal", "*.prod.internal", true),
            ("b-*.kafka", "b-1.kafka", true),
            ("b-*.kafka", "*-1.kafka", true),
            ("b-*.kafka", "z-*.kafka", false),
            ("b*1.kafka", "b*2.kafka", false),
            ("db", "db.internal", false),
            ("10.0.0.0/8", "10.1.0.0/16", true),
            ("10.0.0.0/16", "10.1.0.0/16", false),
            ("10.0.0.0/8", "fd00::/8", false),
            ("10.0.0.0/8", "*.internal", false),
        ] {
            let [one, other] = [one, other].map(|text| Pattern::parse(text).unwrap());
            assert_eq!([one.overlaps(&other), other.overlaps(&one)], [expected; 2], "{one} and {other}");
        }
    }

    #[test]
    fn a_pattern_that_could_match_nothing_is_refused() {
        for text in [
            "",
            "*",
            "*.",
            "a**.b",
            "*.*",
            "10.0.*",
            "0x7f.0x1",
            "a,b",
            "db:5432",
            "http://db",
            "10.0.0/8",
            "10.0.0.0/33",
            "10.0.0",
            "a\"b",
        ] {
            assert!(Pattern::parse(text).is_err(), "{text}");
        }
    }

    /// Whatever is accepted survives being stored, and can't end a string in the script.
    #[test]
    fn any_text_is_refused_or_stays_text() {
        let pieces =
            ["*", ".", "/", ":", "[", "]", "10", "0", "8", "fd00", "A", "-", "\"", "\\", "\n", "é", "::"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..50_000 {
            let text: String = (0..random.usize(..9)).filter_map(|_| random.choice(pieces)).collect();
            let Ok(pattern) = Pattern::parse(&text) else { continue };
            assert_eq!(Pattern::parse(&pattern.to_string()).as_ref(), Ok(&pattern), "{text:?}");
            assert!(!pattern.to_string().contains(['"', '\\', '\n']), "{text:?}");
            accepted += 1;
        }
        assert!(accepted > 1000);
    }
}
