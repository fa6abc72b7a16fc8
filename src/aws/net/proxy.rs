//! HTTP and SOCKS5 proxies, chosen by `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.

use std::net::Ipv6Addr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, StatusCode, Uri};
use http_body_util::Empty;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use tracing::debug;

use super::socks::SocksError;
use super::{Io, Server, Step, own_addresses, socks};
use crate::base::failure::{Failure, Kind};
use crate::base::parse;

const SOCKS_PORT: u16 = 1080;
const NOT_ALLOWED_HINT: &str = "the proxy must allow that host, or it must be listed in NO_PROXY";

/// A proxy on the way to AWS.
#[derive(Debug, Clone)]
pub struct Proxy {
    pub server: Server,
    is_socks: bool,
    /// The user and the password, as they are in the URL.
    login: Option<SecretString>,
}

impl Proxy {
    /// The proxy to use for `server`, if any. An unusable URL is an error, and never a reason to go around the proxy.
    pub async fn for_server(server: &Server) -> Result<Option<Self>, Failure> {
        let skipped = variables_naming_us().await;
        let wanted = if server.uses_tls { "HTTPS_PROXY" } else { "HTTP_PROXY" };
        let Some((name, url)) = setting(wanted, &skipped) else {
            return Ok(None);
        };
        if setting("NO_PROXY", &[]).is_some_and(|(_, list)| is_exempt(server, &list)) {
            return Ok(None);
        }
        // The URL is never quoted, since it may hold a password.
        Self::parse(url.trim()).map(Some).ok_or_else(|| {
            Kind::Usage
                .because(format!("{name} is not the URL of an HTTP or SOCKS5 proxy"))
                .hint("it looks like http://HOST:PORT, socks5://HOST:PORT or http://USER:PASSWORD@HOST:PORT")
        })
    }

    /// Parses a proxy's URL. The login runs to the last `@`. A URL parser would end it at a `/` or `#` in the password,
    /// and take what came before for the host.
    pub(super) fn parse(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let (login, address) = rest.rsplit_once('@').unwrap_or(("", rest));
        let is_socks = ["socks5", "socks5h"].iter().any(|name| scheme.eq_ignore_ascii_case(name));
        let url: Uri = format!("{}://{address}", if is_socks { "http" } else { scheme }).parse().ok()?;
        if !matches!(url.scheme_str(), Some("http" | "https")) {
            return None;
        }
        let mut server = Server::of(&url).ok()?;
        if is_socks && url.port().is_none() {
            server.port = SOCKS_PORT;
        }
        let login = if login.is_empty() { None } else { Some(login.into()) };
        Some(Self { server, is_socks, login })
    }

    /// Whether bytes for `server` pass through the proxy. If not, it takes the requests itself.
    pub fn tunnels_to(&self, server: &Server) -> bool {
        self.is_socks || server.uses_tls
    }

    pub fn authorization(&self) -> Option<HeaderValue> {
        let login = BASE64_STANDARD.encode(self.user_and_password()?.join(&b':'));
        let mut value = HeaderValue::try_from(format!("Basic {login}")).expect("base64 is valid in a header");
        value.set_sensitive(true);
        Some(value)
    }

    fn user_and_password(&self) -> Option<[Vec<u8>; 2]> {
        let login = self.login.as_ref()?.expose_secret();
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        Some([user, password].map(|text| percent_decode_str(text).collect()))
    }

    /// Turns a connection to the proxy into one to `destination`.
    pub async fn tunnel(&self, mut io: Box<dyn Io>, destination: &Server) -> Result<Box<dyn Io>, Failure> {
        let name = format!("reaching {destination} through the proxy");
        let step = Step(&name, &self.server);
        if !self.is_socks {
            return self.tunnel_by_connect(io, destination, step).await;
        }
        let connecting =
            socks::connect(&mut io, &destination.host, destination.port, self.user_and_password());
        let outcome = step.limit(connecting).await?;
        match outcome {
            Ok(()) => Ok(io),
            Err(SocksError::LoginRefused) => Err(self.refused_login("SOCKS5")),
            Err(error) => Err(step.failed(error).hint(NOT_ALLOWED_HINT)),
        }
    }

    async fn tunnel_by_connect(
        &self,
        io: Box<dyn Io>,
        destination: &Server,
        step: Step<'_>,
    ) -> Result<Box<dyn Io>, Failure> {
        let mut request = Request::connect(destination.to_string()).header(HOST, destination.to_string());
        if let Some(authorization) = self.authorization() {
            request = request.header(PROXY_AUTHORIZATION, authorization);
        }
        let request = request.body(Empty::<bytes::Bytes>::new()).map_err(|error| step.failed(error))?;

        let (mut sender, connection) =
            step.run(hyper::client::conn::http1::handshake(TokioIo::new(io))).await?;
        tokio::spawn(connection.with_upgrades());
        let response = step.run(sender.send_request(request)).await?;
        // Only the proxy can have answered, and some say 401 to a wrong password.
        if matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::PROXY_AUTHENTICATION_REQUIRED) {
            return Err(self.refused_login(response.status()));
        }
        if !response.status().is_success() {
            let failure = step.failed(format_args!("it answered {}", response.status()));
            return Err(failure.hint(NOT_ALLOWED_HINT));
        }
        let upgraded = step.run(hyper::upgrade::on(response)).await?;
        let parts =
            upgraded.downcast::<TokioIo<Box<dyn Io>>>().map_err(|_| step.failed("it switched protocols"))?;
        // The client speaks first in TLS, so nothing of the destination's can have been read ahead.
        Ok(parts.io.into_inner())
    }

    /// The failure for a refused login. Trying again won't mend a wrong password, and may lock the account.
    pub fn refused_login(&self, answer: impl std::fmt::Display) -> Failure {
        Kind::Usage
            .because(format!("the proxy {} wants a valid user name and password ({answer})", self.server))
            .hint("put them in its URL, as in http://USER:PASSWORD@HOST:PORT")
    }
}

/// The variables whose proxy is one of this process's own listeners. `ALL_PROXY` is for the programs that we run.
pub async fn variables_naming_us() -> Vec<String> {
    let mut names = Vec::new();
    for (name, url) in ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"].map(spellings).concat() {
        // Other programs know other versions of SOCKS.
        let url = url.trim().replacen("socks4a:", "socks5:", 1).replacen("socks4:", "socks5:", 1);
        if let Some(proxy) = Proxy::parse(&url)
            && own_addresses::include(&proxy.server).await
        {
            debug!("{name} is skipped, since {} is this tunnel's own address", proxy.server);
            names.push(name);
        }
    }
    names
}

/// A variable's name and value, from the spellings that are not `skipped`. As in the AWS CLI, one that ends in lower
/// case comes first even if it is empty, which turns the others off.
fn setting(wanted: &str, skipped: &[String]) -> Option<(String, String)> {
    let mut found = spellings(wanted);
    found.retain(|(name, _)| !skipped.contains(name));
    let (name, value) =
        found.into_iter().max_by_key(|(name, value)| (name.ends_with("_proxy"), !value.is_empty()))?;
    if value.is_empty() { None } else { Some((name, value)) }
}

/// The names and values of the variables that are `wanted` in any case.
fn spellings(wanted: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (name, value) in std::env::vars_os() {
        if name.eq_ignore_ascii_case(wanted) {
            found.push((name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()));
        }
    }
    found
}

/// Whether `no_proxy` lists `server`. Beyond what the matcher knows, people write `*.example.com`, ports and spaces.
fn is_exempt(server: &Server, no_proxy: &str) -> bool {
    let hosts: Vec<_> = no_proxy.split([',', ' ']).map(|entry| bare_host(entry, server.port)).collect();
    if hosts.contains(&"*") {
        return true;
    }
    let matcher = Matcher::builder().https("http://proxy").no(hosts.join(",")).build();
    format!("https://{server}").parse().is_ok_and(|url| matcher.intercept(&url).is_none())
}

/// An entry of `NO_PROXY` without its wildcard, its brackets and this `port`. With another port it matches nothing.
fn bare_host(entry: &str, port: u16) -> &str {
    if entry.parse::<Ipv6Addr>().is_ok() {
        return entry;
    }
    let host = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry);
    parse::unbracket(host.strip_prefix("*.").unwrap_or(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_matches_whole_labels_networks_and_ports() {
        for (host, no_proxy, expected) in [
            ("ssm.example.com", "example.com", true),
            ("ssm.example.com", ".example.com", true),
            ("ssm.example.com", "other.test, *.EXAMPLE.com:443", true),
            ("ssm.example.com", "ample.com", false),
            ("ssm.example.com", "example.com:8443", false),
            ("ssm.example.com", " , ", false),
            ("10.1.2.3", "10.0.0.0/8", true),
            ("11.1.2.3", "10.0.0.0/8", false),
            ("fd00::443", "fd00::443", true),
            ("fd00::1", "[fd00::1]:443", true),
        ] {
            let server = Server { host: host.into(), port: 443, uses_tls: true };
            assert_eq!(is_exempt(&server, no_proxy), expected, "{host} and {no_proxy}");
        }
    }
}
