//! What a tunnel may be called.

use std::fmt::{self, Display};
use std::net::IpAddr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::tunnel::{Destination, ForwardSpec, TunnelSpec};

const MAX_LEN: usize = 64;
/// The longest start of a generated name, which leaves room for a port and a number.
const MAX_SUBJECT: usize = MAX_LEN - 12;

/// A tunnel's name, which is safe as a file's name and as an argument in any shell.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name(String);

impl Name {
    /// Makes a name such as `db-5432`. Whatever part of `subject` can't be in a name becomes a hyphen.
    pub fn generated(subject: &str, end: impl Display) -> Self {
        let words = subject.split(|it| !is_allowed(it)).filter(|word| !word.is_empty());
        let subject = words.collect::<Vec<_>>().join("-");
        let name = format!("{subject:.MAX_SUBJECT$}-{end}");
        Self(name.trim_start_matches(|it: char| !it.is_ascii_alphanumeric()).into())
    }

    /// Names a tunnel after its first destination, or after the target or the document where that gives it.
    pub fn for_tunnel(spec: &TunnelSpec) -> Self {
        let Some(ForwardSpec { destination, .. }) = spec.forwards.first() else {
            return match &spec.proxy {
                Some(proxy) => Self::generated("proxy", proxy.port),
                None => Self("transparent".into()),
            };
        };
        if destination.port == Destination::PORT_OF_DOCUMENT
            && let Some(document) = spec.via.sessions().and_then(|sessions| sessions.document.as_ref())
        {
            let name =
                document.rsplit('/').next().and_then(|name| format!("{name:.MAX_SUBJECT$}").parse().ok());
            return name.unwrap_or(Self("document".into()));
        }
        let target = spec.target.to_string();
        let host = destination.remote_host().unwrap_or(&target);
        if host.parse::<IpAddr>().is_ok() {
            return Self::generated(host, destination.port);
        }
        // The first label is what tells one of AWS's long host names from another.
        let label = host.split_once('.').map_or(host, |(label, _)| label);
        Self::generated(label, destination.port)
    }

    /// This name, and then `NAME-2`, `NAME-3` and so on.
    pub fn numbered(&self) -> impl Iterator<Item = Self> {
        let others = (2..=u16::MAX).map(move |number| Self(format!("{self}-{number}")));
        std::iter::once(self.clone()).chain(others)
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let starts_well = text.starts_with(|first: char| first.is_ascii_alphanumeric());
        if starts_well && text.len() <= MAX_LEN && text.chars().all(is_allowed) {
            return Ok(Self(text.to_owned()));
        }
        Err(format!(
            "a tunnel's name is up to {MAX_LEN} letters, digits, `-`, `_` and `.`, and starts with a letter or digit"
        ))
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

fn is_allowed(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_.".contains(character)
}

#[cfg(test)]
mod tests {
    use super::Name;

    #[test]
    fn any_subject_gives_a_valid_name() {
        for (subject, expected) in
            [("tag:Role=db host", "tag-Role-db-host-80"), ("fd00::1", "fd00-1-80"), ("../_é", "80")]
        {
            assert_eq!(Name::generated(subject, 80), expected.parse().unwrap());
        }
        let longest = Name::generated(&"x".repeat(100), u16::MAX).numbered().last().unwrap();
        assert_eq!(longest.to_string().parse(), Ok(longest));
    }
}
