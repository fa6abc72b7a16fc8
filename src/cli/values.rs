//! Parsers for the values of flags.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use crate::tunnel::{Bind, Destination};

/// One `-L`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ForwardSpec {
    pub bind: Option<Bind>,
    pub local_port: u16,
    pub destination: Destination,
}

pub fn forward_spec(text: &str) -> Result<ForwardSpec, String> {
    let mut in_brackets = false;
    let is_separator = |character| {
        in_brackets = character == '[' || (in_brackets && character != ']');
        character == ':' && !in_brackets
    };
    let (bind_part, local, host_part, remote) = match text.split(is_separator).collect::<Vec<_>>()[..] {
        [local, host, port] => (None, local, host, port),
        [bind, local, host, port] => (Some(bind), local, host, port),
        _ => return Err("expected [BIND:]LOCAL:HOST:PORT, with any IPv6 address in brackets".into()),
    };
    Ok(ForwardSpec {
        bind: bind_part.map(bind).transpose()?,
        local_port: local_port(local)?,
        destination: Destination { host: Some(host(host_part)?), port: port(remote)? },
    })
}

pub fn port(text: &str) -> Result<u16, String> {
    text.parse()
        .ok()
        .filter(|&port| port != 0)
        .ok_or_else(|| format!("{text:?} is not a port from 1 to 65535"))
}

pub fn local_port(text: &str) -> Result<u16, String> {
    text.parse().map_err(|_| format!("{text:?} is not a port from 0 to 65535"))
}

pub fn host(text: &str) -> Result<String, String> {
    let is_name = !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it));
    if is_name || unbracket(text).parse::<Ipv6Addr>().is_ok() {
        return Ok(unbracket(text).to_owned());
    }
    Err(format!("{text:?} is not a host name or address; give it without a scheme or port"))
}

pub fn bind(text: &str) -> Result<Bind, String> {
    match text {
        "localhost" => Ok(Bind::Loopback),
        "*" => Ok(Bind::Address(Ipv4Addr::UNSPECIFIED.into())),
        _ => unbracket(text)
            .parse::<IpAddr>()
            .map(Bind::Address)
            .map_err(|_| format!("{text:?} is not an IP address, `localhost` or `*`")),
    }
}

/// A bare number is in seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds
        .or_else(|| humantime::parse_duration(text).ok())
        .ok_or_else(|| format!("{text:?} is not a duration such as 500ms, 30s or 5m"))
}

pub fn endpoint_url(text: &str) -> Result<String, String> {
    match text.parse::<http::Uri>() {
        Ok(url) if matches!(url.scheme_str(), Some("http" | "https")) => Ok(text.to_owned()),
        _ => Err("expected a URL that starts with https:// or http://".into()),
    }
}

fn unbracket(text: &str) -> &str {
    text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text)
}
