//! The words of a command line: splitting, quoting and rewriting them.

use std::ffi::{OsStr, OsString};

/// Splits a command from AWS's config file as the AWS CLI does here, where a backslash is part of a path.
pub fn split_command(text: &str, _on_unix: fn(&str) -> Option<Vec<String>>) -> Option<Vec<String>> {
    Some(winsplit::split(&text.replace('\n', " ")))
}

/// Quotes a word of a command that the user may paste. Both cmd and PowerShell take double quotes, but only PowerShell
/// has a way to keep the characters that they expand.
pub fn quote_for_shell(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|it| it.is_alphanumeric() || "-_./:".contains(it)) {
        word.to_owned()
    } else if word.contains(['"', '$', '`', '%']) {
        format!("'{}'", word.replace('\'', "''"))
    } else {
        format!("\"{word}\"")
    }
}

/// Quotes a word of a `ProxyCommand`, or returns the character that prevents it. Windows' own ssh leaves the splitting
/// to us, and Git's runs a shell. They read double quotes alike, unless the shell finds something to expand.
pub fn quote_for_ssh(word: &str) -> Result<String, char> {
    if let Some(character) = word.chars().find(|it| matches!(it, '$' | '`')) {
        return Err(character);
    }
    let parts: Vec<_> = word.split('"').map(double_final_backslashes).collect();
    Ok(format!("\"{}\"", parts.join("\\\"")))
}

/// Escapes text that a quote will follow. Backslashes are escapes only before a quote.
fn double_final_backslashes(text: &str) -> String {
    let backslashes = &text[text.trim_end_matches('\\').len()..];
    format!("{text}{backslashes}")
}

/// Rewrites an argument, unless it is not valid Unicode.
pub fn map_text(argument: &OsStr, rewrite: impl Fn(&str) -> String) -> OsString {
    argument.to_str().map_or_else(|| argument.to_owned(), |text| rewrite(text).into())
}
