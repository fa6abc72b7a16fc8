//! Values that users write, read in the same way wherever they write them. An error completes the sentence
//! that starts with the name of the flag or attribute.

use std::net::Ipv6Addr;
use std::time::Duration;

pub fn port(text: &str) -> Result<u16, String> {
    match text.parse() {
        Ok(port @ 1..) => Ok(port),
        _ => Err(format!("{text:?} is not a port from 1 to 65535")),
    }
}

/// Parses a port to listen on, where 0 stands for any free one.
pub fn local_port(text: &str) -> Result<u16, String> {
    text.parse().map_err(|_| format!("{text:?} is not a port from 0 to 65535"))
}

/// Parses a number from 1 to `most`.
pub fn count(text: &str, most: usize) -> Result<usize, String> {
    match text.parse() {
        Ok(count) if (1..=most).contains(&count) => Ok(count),
        _ => Err(format!("{text:?} is not a number from 1 to {most}")),
    }
}

/// Parses a host name or an address. An IPv6 address loses its brackets.
pub fn host(text: &str) -> Result<String, String> {
    let is_name = !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it));
    if is_name || unbracket(text).parse::<Ipv6Addr>().is_ok() {
        return Ok(unbracket(text).to_owned());
    }
    Err(format!("{text:?} is not a host name or address; give it without a scheme or port"))
}

/// Parses a region. It becomes part of host names, so anything but a plain label could send credentials elsewhere.
pub fn region(text: &str) -> Result<String, String> {
    let is_label = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    if is_label && text.starts_with(|first: char| first.is_ascii_alphabetic()) {
        return Ok(text.to_owned());
    }
    Err(format!("{text:?} is not an AWS region"))
}

/// Parses a name that can go in a header as it is.
pub fn word(text: &str) -> Result<String, String> {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(text.to_owned());
    }
    Err(format!("{text:?} is not a name: it must be ASCII, with no spaces"))
}

pub fn boolean(text: &str) -> Result<bool, String> {
    text.parse().map_err(|_| format!("{text:?} is neither true nor false"))
}

/// Parses a duration. A bare number is in seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    if let Ok(seconds) = text.parse()
        && let Ok(duration) = Duration::try_from_secs_f64(seconds)
    {
        return Ok(duration);
    }
    humantime::parse_duration(text)
        .map_err(|_| format!("{text:?} is not a duration such as 500ms, 30s or 5m"))
}

/// Decodes a file as UTF-8, or as its byte-order mark says. Windows tools add a mark, and PowerShell's `>` writes
/// UTF-16.
pub fn text_file(content: &[u8]) -> String {
    encoding_rs::UTF_8.decode(content).0.into_owned()
}

/// Removes the brackets that set an IPv6 address apart from a port, if there are any.
pub fn unbracket(text: &str) -> &str {
    text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text)
}
