//! Parsers for the values of flags.

use std::net::{IpAddr, Ipv4Addr};

use crate::base::parse::{host, local_port, port, unbracket};
use crate::tunnel::{Bind, Destination};

/// One `-L`, a forward as ssh writes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SshForward {
    pub bind: Option<Bind>,
    pub local_port: u16,
    pub destination: Destination,
}

pub fn ssh_forward(text: &str) -> Result<SshForward, String> {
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
    Ok(SshForward {
        bind: bind_part.map(bind).transpose()?,
        local_port: local_port(local)?,
        destination: Destination { host: Some(host(host_part)?), port: port(remote)? },
    })
}

/// One `-D`, the address of a proxy as ssh writes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProxyAddress {
    pub bind: Option<Bind>,
    pub port: u16,
}

pub fn proxy_address(text: &str) -> Result<ProxyAddress, String> {
    let (address, port) = text.rsplit_once(':').map_or((None, text), |(address, port)| (Some(address), port));
    Ok(ProxyAddress { bind: address.map(bind).transpose()?, port: local_port(port)? })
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

pub fn endpoint_url(text: &str) -> Result<String, String> {
    match text.parse::<http::Uri>() {
        Ok(url) if matches!(url.scheme_str(), Some("http" | "https")) => Ok(text.to_owned()),
        _ => Err("expected a URL that starts with https:// or http://".into()),
    }
}
