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
    Name(String),
    /// Every name that ends in this, which starts with a dot.
    Suffix(String),
    /// Every address in a range. No name matches it, since only the target can resolve one.
    Network(IpNet),
}

impl Routes {
    /// Whether a name or an address goes through the target.
    pub fn include(&self, host: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|pattern| pattern.matches(host))
    }
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        if let Ok(address) = parse::unbracket(text).parse::<IpAddr>() {
            return Ok(Self::Network(address.to_canonical().into()));
        }
        if let Ok(network) = text.parse::<IpNet>() {
            return Ok(Self::Network(network.trunc()));
        }
        let domain = text.strip_prefix("*.").or(text.strip_prefix('.'));
        let name = normalise(domain.unwrap_or(text));
        if !is_name(&name) {
            return Err(format!(
                "{text:?} is not one host, a domain such as *.corp.internal, or a range such as 10.0.0.0/8"
            ));
        }
        match domain {
            Some(_) => Ok(Self::Suffix(format!(".{name}"))),
            None => Ok(Self::Name(name)),
        }
    }

    fn matches(&self, host: &str) -> bool {
        match (self, host.parse::<IpAddr>()) {
            (Self::Network(network), Ok(address)) => network.contains(&address.to_canonical()),
            (Self::Name(name), Err(_)) => normalise(host) == *name,
            (Self::Suffix(suffix), Err(_)) => normalise(host).ends_with(suffix),
            _ => false,
        }
    }
}

/// Whether some host could have this name. A last label of digits is a mistyped address.
fn is_name(text: &str) -> bool {
    let last_label = text.rsplit('.').next().unwrap_or(text);
    let ends_in_a_number = last_label.parse::<u64>().is_ok();
    let has_an_empty_label = text.split('.').any(str::is_empty);
    parse::host(text).is_ok() && !text.contains(':') && !ends_in_a_number && !has_an_empty_label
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
