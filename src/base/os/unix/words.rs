//! The words of a command line: splitting, quoting and rewriting them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// Splits a command from AWS's config file as the AWS CLI does on this platform, given how it splits words on Unix.
pub fn split_command(text: &str, on_unix: fn(&str) -> Option<Vec<String>>) -> Option<Vec<String>> {
    on_unix(text)
}

/// Quotes a word of a command that the user may paste.
pub fn quote_for_shell(word: &str) -> String {
    shell_words::quote(word).into_owned()
}

/// Quotes a word of a `ProxyCommand`, which ssh gives to the user's shell. Backslashes go outside the quotes,
/// because inside them fish and ssh's own parser take one for an escape, and other shells don't.
pub fn quote_for_ssh(word: &str) -> Result<String, char> {
    let escape = |it| if matches!(it, '\'' | '\\') { format!(r"'\{it}'") } else { it.to_string() };
    Ok(format!("'{}'", word.chars().map(escape).collect::<String>()))
}

/// Rewrites each run of valid Unicode in an argument, and keeps whatever lies between.
pub fn map_text(argument: &OsStr, rewrite: impl Fn(&str) -> String) -> OsString {
    let mut bytes = Vec::new();
    for chunk in argument.as_bytes().utf8_chunks() {
        bytes.extend_from_slice(rewrite(chunk.valid()).as_bytes());
        bytes.extend_from_slice(chunk.invalid());
    }
    OsString::from_vec(bytes)
}
