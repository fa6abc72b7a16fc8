//! What a tunnel may be called.

use std::fmt::{self, Display};
use std::str::FromStr;

const MAX_LEN: usize = 64;

/// Safe as a file's name, and as an argument in any shell.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(String);

impl Name {
    /// Such as `port-5432`. Whatever part of `detail` can't be in a name is left out.
    pub fn generated(kind: &'static str, detail: impl Display) -> Self {
        Self(format!("{kind}-{detail}").chars().filter(|&it| is_allowed(it)).take(MAX_LEN).collect())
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
