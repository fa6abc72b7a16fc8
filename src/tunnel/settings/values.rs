//! The parsers for values that only a tunnel's settings have.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;

use ipnet::IpNet;

use crate::base::os;
use crate::base::parse::{host, local_port, port, unbracket};
use crate::tunnel::{Bind, Destination, EndpointSpec, Via};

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
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProxyAddress {
    pub bind: Option<Bind>,
    pub port: u16,
}

pub fn proxy_address(text: &str) -> Result<ProxyAddress, String> {
    match text.rsplit_once(':') {
        Some((address, port)) => Ok(ProxyAddress { bind: Some(bind(address)?), port: local_port(port)? }),
        None => Ok(ProxyAddress { bind: None, port: local_port(text)? }),
    }
}

/// Parses a database user, whose name goes into a login message and an option file.
pub fn database_user(text: &str) -> Result<String, String> {
    if text.is_empty() || text.contains(char::is_control) {
        return Err(format!("{text:?} is not a user's name"));
    }
    Ok(text.to_owned())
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

/// Parses a CIDR range, or one address. A range with bits set past its prefix may be a slip for a narrower one.
pub fn client_range(text: &str) -> Result<IpNet, String> {
    if let Ok(address) = unbracket(text).parse::<IpAddr>() {
        return Ok(address.to_canonical().into());
    }
    match text.parse::<IpNet>() {
        Ok(range) if range == range.trunc() => Ok(range),
        Ok(range) => Err(format!("{text} is part of {}; write that, or the address alone", range.trunc())),
        Err(_) => Err(format!("{text:?} is not an IP address or a range such as 10.0.0.0/16")),
    }
}

pub fn endpoint_url(text: &str) -> Result<String, String> {
    match text.parse::<http::Uri>() {
        Ok(url) if matches!(url.scheme_str(), Some("http" | "https")) => Ok(text.to_owned()),
        _ => Err("expected a URL that starts with https:// or http://".into()),
    }
}

/// Parses the name of a transport.
pub fn via(text: &str) -> Result<String, String> {
    Via::new(Some(text), None, EndpointSpec::default())?;
    Ok(text.to_owned())
}

/// Parses a path from a file, where no shell has expanded a `~`.
pub fn path(text: &str) -> Result<PathBuf, String> {
    Ok(os::expand_home(text))
}

/// Parses `NAME=VALUE`.
pub fn variable(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("it has no value")?;
    Ok((name.into(), value.into()))
}

/// Takes any text as it is.
pub fn text(text: &str) -> Result<String, String> {
    Ok(text.to_owned())
}
