//! What a connector may dial. It takes the place of the agent's list of forbidden hosts, which sees only loopback.

use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use crate::aws::net::host_and_port;
use crate::base::parse;
use crate::protocol::connector::{DialError, DialFailure};
use crate::tunnel::Pattern;

/// The target's own addresses, for which `localhost` stands.
pub const LOCALHOST: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// The rules of a connector. With none, it dials nothing.
#[derive(Debug, Clone)]
pub struct Allowed(pub Vec<AllowRule>);

/// The hosts that one `--allow` names, on one port or on all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AllowRule {
    pattern: Pattern,
    port: Option<u16>,
}

impl Allowed {
    /// Refuses a host that no address could make allowed, so that it is not even looked up.
    pub fn check_host(&self, host: &str, port: u16) -> Result<(), DialError> {
        let may_match = |pattern: &Pattern| pattern.matches(host) || matches!(pattern, Pattern::Network(_));
        let is_own = host.parse().is_ok_and(|address| self.names_exactly(address, port));
        if is_own || self.patterns(port).any(may_match) { Ok(()) } else { Err(not_named(host, port)) }
    }

    /// Returns those of a host's addresses that may be dialled. Only these are, so no second look-up can change them.
    pub fn addresses(&self, host: &str, port: u16, found: &[IpAddr]) -> Result<Vec<IpAddr>, DialError> {
        let mut allowed = Vec::new();
        let mut refusal = not_named(host, port);
        for address in found.iter().map(IpAddr::to_canonical) {
            let matches = |pattern: &Pattern| pattern.matches(host) || pattern.matches(&address.to_string());
            let is_named = self.patterns(port).any(matches);
            if self.names_exactly(address, port) || (is_named && !is_guarded(address)) {
                allowed.push(address);
            } else if is_named {
                refusal = DialFailure::NotAllowed.because(format!(
                    "{address} is a loopback, link-local or metadata address, and the connector's --allow doesn't \
                     name it exactly"
                ));
            }
        }
        if allowed.is_empty() { Err(refusal) } else { Ok(allowed) }
    }

    fn names_exactly(&self, address: IpAddr, port: u16) -> bool {
        self.patterns(port).any(|pattern| match pattern {
            Pattern::Network(network) => *network == IpNet::from(address),
            Pattern::Name(name) => name == "localhost" && LOCALHOST.contains(&address),
            Pattern::Below(_) => false,
        })
    }

    fn patterns(&self, port: u16) -> impl Iterator<Item = &Pattern> {
        self.0.iter().filter(move |rule| rule.port.is_none_or(|own| own == port)).map(|rule| &rule.pattern)
    }
}

fn not_named(host: &str, port: u16) -> DialError {
    DialFailure::NotAllowed
        .because(format!("the connector's --allow doesn't name {}", host_and_port(host, port)))
}

/// Whether an address leads to the target itself, or to a service that trusts it, such as the one with its credentials.
fn is_guarded(address: IpAddr) -> bool {
    match address {
        // Linux takes 0.0.0.0 for loopback. All of AWS's own services are link-local.
        IpAddr::V4(address) => address.is_loopback() || address.is_link_local() || address.octets()[0] == 0,
        IpAddr::V6(address) => match address.segments() {
            // AWS's services in IPv6.
            [0xfd00, 0xec2, ..] => true,
            // The ways to hold an address of IPv4, which cover `::` and `::1` too.
            [0, 0, 0, 0, 0, 0 | 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
                is_guarded(Ipv4Addr::from_bits(address.to_bits() as u32).into())
            }
            _ => address.is_unicast_link_local(),
        },
    }
}

impl AllowRule {
    /// Parses a pattern, with a port after a colon if there is one. What could allow more than was meant is refused.
    pub fn parse(text: &str) -> Result<Self, String> {
        let whole = parse_hosts(text).map(|pattern| Self { pattern, port: None });
        if text.ends_with(']') || text.contains("://") || text.parse::<IpNet>().is_ok() {
            return whole;
        }
        let Some((hosts, port)) = text.rsplit_once(':') else { return whole };
        let with_port = || Ok(Self { pattern: parse_hosts(hosts)?, port: Some(parse::port(port)?) });
        match (whole, with_port()) {
            (Ok(_), Ok(_)) => {
                Err(format!("{text:?} may or may not end in a port; write [{hosts}]:{port} or [{text}]"))
            }
            (Ok(rule), Err(_)) => Ok(rule),
            (Err(_), with_port) => with_port,
        }
    }
}

fn parse_hosts(text: &str) -> Result<Pattern, String> {
    let text = parse::unbracket(text);
    match text.parse::<IpNet>() {
        Ok(range) if range != range.trunc() => Err(format!(
            "{text:?} is not the start of its range; write {} or {}",
            range.addr(),
            range.trunc()
        )),
        _ => Pattern::parse(text),
    }
}

impl Display for AllowRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = self.pattern.to_string();
        match self.port {
            Some(port) => f.write_str(&host_and_port(&hosts, port)),
            None if hosts.contains(':') => write!(f, "[{hosts}]"),
            None => f.write_str(&hosts),
        }
    }
}

impl Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rules: Vec<_> = self.0.iter().map(AllowRule::to_string).collect();
        f.write_str(&rules.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GUARDED: [&str; 16] = [
        "127.0.0.1",
        "127.8.9.10",
        "0.0.0.0",
        "169.254.169.254",
        "169.254.170.2",
        "::1",
        "::",
        "fe80::1",
        "febf::1",
        "fd00:ec2::254",
        "fd00:ec2::23",
        "::ffff:127.0.0.1",
        "::ffff:169.254.169.254",
        "::169.254.169.254",
        "64:ff9b::169.254.169.254",
        "64:ff9b::127.0.0.1",
    ];

    fn allowed(rules: &str) -> Allowed {
        Allowed(rules.split(' ').map(|rule| AllowRule::parse(rule).unwrap()).collect())
    }

    /// The addresses that would be dialled for a host that resolves to those `found`.
    fn dialled(rules: &str, host: &str, port: u16, found: &str) -> Result<String, String> {
        let found: Vec<IpAddr> = found.split(' ').map(|address| address.parse().unwrap()).collect();
        let allowed = allowed(rules);
        allowed.check_host(host, port).map_err(|error| error.text)?;
        let addresses = allowed.addresses(host, port, &found).map_err(|error| error.text)?;
        Ok(addresses.iter().map(IpAddr::to_string).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn only_what_a_rule_names_is_dialled() {
        for (rules, host, port, found, expected) in [
            ("db.internal", "db.internal", 1, "10.0.0.1", Some("10.0.0.1")),
            ("db.internal", "other.internal", 1, "10.0.0.1", None),
            ("db.internal", "10.0.0.1", 1, "10.0.0.1", None),
            ("*.internal:5432", "db.internal", 5432, "10.0.0.1 fd12::1", Some("10.0.0.1 fd12::1")),
            ("*.internal:5432", "db.internal", 22, "10.0.0.1", None),
            ("*.internal:5432 10.0.0.0/8:22", "db.internal", 22, "11.0.0.1", None),
            ("10.0.0.0/8", "10.1.2.3", 1, "10.1.2.3", Some("10.1.2.3")),
            ("10.0.0.0/8", "db.example", 1, "11.0.0.1 ::ffff:10.0.0.1", Some("10.0.0.1")),
            ("10.0.0.0/8:443", "db.example", 80, "10.0.0.1", None),
            ("[fd12::/16]:443", "fd12::1", 443, "fd12::1", Some("fd12::1")),
            ("localhost:22", "localhost", 22, "127.0.0.1 ::1", Some("127.0.0.1 ::1")),
            ("localhost:22", "127.0.0.1", 22, "127.0.0.1", Some("127.0.0.1")),
            ("localhost:22", "127.0.0.2", 22, "127.0.0.2", None),
            ("localhost:22", "localhost", 23, "127.0.0.1 ::1", None),
            ("127.0.0.1", "localhost", 22, "127.0.0.1 ::1", Some("127.0.0.1")),
        ] {
            assert_eq!(dialled(rules, host, port, found).ok().as_deref(), expected, "{rules}, {host}:{port}");
        }
    }

    #[test]
    fn a_guarded_address_is_refused_by_any_name_or_range_that_leads_to_it() {
        let rules = "0.0.0.0/0 ::/0 127.0.0.0/8 169.254.0.0/16 *.internal trick.internal local*";
        for address in GUARDED {
            let canonical = address.parse::<IpAddr>().unwrap().to_canonical().to_string();
            for host in ["trick.internal", "localhost", &canonical] {
                let refusal = dialled(rules, host, 80, address).unwrap_err();
                assert!(refusal.contains("name it exactly"), "{host} at {address}: {refusal}");
            }
            let both = format!("{address} 10.0.0.1");
            assert_eq!(dialled(rules, "trick.internal", 80, &both).unwrap(), "10.0.0.1");
        }
    }

    #[test]
    fn a_guarded_address_is_dialled_where_a_rule_names_it_exactly() {
        for address in GUARDED {
            let canonical = address.parse::<IpAddr>().unwrap().to_canonical().to_string();
            let rule = format!("[{address}]:80");
            assert_eq!(dialled(&rule, &canonical, 80, address), Ok(canonical.clone()));
            assert!(
                dialled(&format!("{rule} 0.0.0.0/0 ::/0"), &canonical, 81, address).is_err(),
                "{address}"
            );
        }
    }

    #[test]
    fn a_name_that_no_rule_could_allow_is_not_looked_up() {
        assert!(allowed("*.internal 10.0.0.0/8:22").check_host("secret.example", 443).is_err());
    }

    #[test]
    fn a_rule_is_shown_as_it_is_read_and_a_bad_one_is_refused() {
        for text in [
            "db",
            "db:5432",
            "*.corp.internal:443",
            "10.0.0.0/8:22",
            "[fd12::1]",
            "[fd12::/16]",
            "[fd12::1]:22",
            "[fd12::/16]:22",
        ] {
            assert_eq!(AllowRule::parse(text).unwrap().to_string(), text);
        }
        for text in [
            "",
            "*",
            "*:22",
            ":22",
            "db:",
            "db:0",
            "db:65536",
            "db:22:22",
            "db:ssh",
            "http://db",
            "a,b",
            "10.0.1.5/16",
            "fd12::1/16",
            "::1:22",
            "fd12::1:5432",
        ] {
            assert!(AllowRule::parse(text).is_err(), "{text}");
        }
    }
}
