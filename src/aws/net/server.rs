//! Hosts and ports, and how they are written.

use std::fmt::{self, Display};
use std::net::IpAddr;

use http::Uri;

use crate::base::failure::{Failure, Kind};

/// The part of a URL that is safe to show: the rest may hold a token or a signature.
#[derive(Debug, Clone, PartialEq)]
pub struct Server {
    pub host: String,
    pub port: u16,
    pub uses_tls: bool,
}

impl Server {
    pub fn of(url: &Uri) -> Result<Self, Failure> {
        let malformed = || Kind::Usage.because("an endpoint's URL must have the form https://HOST[:PORT]");
        let uses_tls = match url.scheme_str() {
            Some("https" | "wss") => true,
            Some("http" | "ws") => false,
            _ => return Err(malformed()),
        };
        let authority = url.authority().filter(|it| !it.host().is_empty()).ok_or_else(malformed)?;
        let host = authority.host();
        let port = match authority.port_u16() {
            Some(port) => port,
            // A port that isn't a number in range reads as none, and must not become the default.
            None if !authority.as_str().ends_with(host) => return Err(malformed()),
            None if uses_tls => 443,
            None => 80,
        };
        Ok(Self { host: host.trim_matches(['[', ']']).to_owned(), port, uses_tls })
    }
}

impl Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&host_and_port(&self.host, self.port))
    }
}

/// Whether a host, as written, can only mean the machine that it is used on.
pub fn is_loopback(host: &str) -> bool {
    match host.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        Err(_) => host.trim_end_matches('.').eq_ignore_ascii_case("localhost"),
    }
}

pub fn is_loopback_url(url: &str) -> bool {
    let Ok(url) = url.parse() else { return false };
    Server::of(&url).is_ok_and(|server| is_loopback(&server.host))
}

/// `host:port`, with an IPv6 address in brackets.
pub fn host_and_port(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
