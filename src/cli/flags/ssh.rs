//! The parsers that `ssh-config` shares with the `stdio` command that it writes.

use std::path::PathBuf;

use crate::base::os;

/// Parses a path. No shell expands the `~` in `--push-key=~/key.pub`.
pub fn path(text: &str) -> Result<PathBuf, String> {
    if text.is_empty() { Err("a path can't be empty".into()) } else { Ok(os::expand_home(text)) }
}

pub fn host_pattern(text: &str) -> Result<String, String> {
    made_of(text, "-._:*?!", "a pattern such as bastion or dev-*")
}

/// Parses a suffix. It has no capitals, because ssh puts a host's name in lower case before it hands that on.
pub fn suffix(text: &str) -> Result<String, String> {
    match text.strip_prefix(['.', '-', '_']) {
        Some(rest) if is_made_of(rest, "-._") && !rest.contains(char::is_uppercase) => Ok(text.to_owned()),
        _ => Err(format!("{text:?} is not a suffix such as .prod, in lower case")),
    }
}

pub fn user(text: &str) -> Result<String, String> {
    made_of(text, "-._@$", "a user's name")
}

fn made_of(text: &str, punctuation: &str, what: &str) -> Result<String, String> {
    if !is_made_of(text, punctuation) {
        return Err(format!("{text:?} is not {what}"));
    }
    Ok(text.to_owned())
}

/// Whether text has some letters, digits or `punctuation`, and nothing else.
fn is_made_of(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || punctuation.contains(it))
}
