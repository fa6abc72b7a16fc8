//! Which hosts a proxy reaches through its target, and the script that tells a browser so.

use std::fmt::{self, Display};
use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::base::parse;

/// The hosts that go through the target. With no patterns, they all do.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Routes(pub Vec<Pattern>);

/// One `--route`. A name is in lower case, with no final dot.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Pattern {
    Name(String),
    /// Every name that ends in this, which starts with a dot.
    Suffix(String),
    /// Every address in a range. No name matches it, since only the target can resolve one.
    Network(IpNet),
}

impl Routes {
    pub fn include(&self, host: &str) -> bool {
        let (name, address) = (normalise(host), host.parse::<IpAddr>().map(|it| it.to_canonical()));
        let matches = |pattern: &Pattern| match (pattern, &address) {
            (Pattern::Network(network), Ok(address)) => network.contains(address),
            (Pattern::Name(wanted), Err(_)) => name == *wanted,
            (Pattern::Suffix(suffix), Err(_)) => name.ends_with(suffix),
            _ => false,
        };
        self.0.is_empty() || self.0.iter().any(matches)
    }

    /// The proxy auto-config script for a proxy at `address`. A host that is routed has no fallback, so that its name
    /// and its cookies never go anywhere else.
    pub fn to_pac(&self, address: SocketAddr) -> String {
        let tests: Vec<_> = self.0.iter().map(Pattern::to_javascript).collect();
        let is_routed = if tests.is_empty() { "true".into() } else { tests.join("\n    || ") };
        format!(
            r#"function FindProxyForURL(url, host) {{
  host = host.toLowerCase().replace(/\.$/, "");
  var isRouted = {is_routed};
  return isRouted ? "PROXY {address}" : "DIRECT";
}}
"#
        )
    }
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let address = parse::unbracket(text).parse::<IpAddr>().map(|it| IpNet::from(it.to_canonical()));
        if let Ok(network) = address.or_else(|_| text.parse::<IpNet>()) {
            return Ok(Self::Network(network.trunc()));
        }
        let domain = text.strip_prefix("*.").or(text.strip_prefix('.'));
        let name = normalise(domain.unwrap_or(text));
        // A last label of digits is a mistyped address, which no host would ever match.
        let ends_in_a_number = name.rsplit('.').next().is_some_and(|label| label.parse::<u64>().is_ok());
        let is_name = !ends_in_a_number && !name.contains(':') && !name.split('.').any(str::is_empty);
        match parse::host(&name) {
            Ok(_) if is_name && domain.is_some() => Ok(Self::Suffix(format!(".{name}"))),
            Ok(_) if is_name => Ok(Self::Name(name)),
            _ => Err(format!(
                "{text:?} is not one host, a domain such as *.corp.internal, or a range such as 10.0.0.0/8"
            )),
        }
    }

    /// The test of `host`. A name has been checked to hold nothing that is special in a string.
    fn to_javascript(&self) -> String {
        match self {
            Self::Name(name) => format!(r#"host == "{name}""#),
            Self::Suffix(suffix) => format!(r#"dnsDomainIs(host, "{suffix}")"#),
            // Given a name, `isInNet` would look it up on the browser's own network.
            Self::Network(IpNet::V4(network)) => {
                format!(
                    r#"(/^[0-9.]+$/.test(host) && isInNet(host, "{}", "{}"))"#,
                    network.addr(),
                    network.netmask()
                )
            }
            // Browsers share no test for these, so the proxy is left to decide.
            Self::Network(IpNet::V6(_)) => r#"host.indexOf(":") >= 0"#.into(),
        }
    }
}

fn normalise(name: &str) -> String {
    name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase()
}

impl Display for Routes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let patterns: Vec<_> = self.0.iter().map(Pattern::to_string).collect();
        if patterns.is_empty() { f.write_str("any host") } else { f.write_str(&patterns.join(", ")) }
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Suffix(suffix) => write!(f, "*{suffix}"),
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
            ("wiki", "WIKI", true),
            ("wiki", "a.wiki", false),
            ("10.9.9.9/8", "10.1.2.3", true),
            ("10.0.0.0/8", "::ffff:10.1.2.3", true),
            ("10.0.0.0/8", "11.1.2.3", false),
            ("10.0.0.0/8", "10.1.2.3.example.com", false),
            ("10.1.2.3", "10.1.2.30", false),
            ("[fd00::1]", "fd00:0::1", true),
            ("fd00::/8", "fe80::1", false),
        ] {
            let routes = Routes(vec![Pattern::parse(pattern).unwrap()]);
            assert_eq!(routes.include(host), expected, "{pattern} and {host}");
        }
    }

    #[test]
    fn a_pattern_that_could_match_nothing_is_refused() {
        for text in [
            "",
            "*",
            "*.",
            "a*.b",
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
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..200_000 {
            let text: String = (0..random.usize(..9)).filter_map(|_| random.choice(pieces)).collect();
            let Ok(pattern) = Pattern::parse(&text) else { continue };
            assert_eq!(Pattern::parse(&pattern.to_string()).as_ref(), Ok(&pattern), "{text:?}");
            assert!(!pattern.to_string().contains(['"', '\\', '\n']), "{text:?}");
            accepted += 1;
        }
        assert!(accepted > 1000);
    }
}
