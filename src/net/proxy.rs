//! HTTP proxies, chosen by `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.

use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, StatusCode, Uri};
use http_body_util::Empty;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;

use super::{Io, Server, Step};
use crate::failure::{Failure, Kind};
use crate::os::variable;

#[derive(Debug, Clone)]
pub struct Proxy {
    pub server: Server,
    pub authorization: Option<HeaderValue>,
}

impl Proxy {
    /// As in the AWS CLI, a variable in lower case comes before the same in capitals.
    pub fn for_server(server: &Server) -> Result<Option<Self>, Failure> {
        let either_case = |name: &str| variable(&name.to_lowercase()).or_else(|| variable(name));
        let name = if server.uses_tls { "HTTPS_PROXY" } else { "HTTP_PROXY" };
        let Some(url) = either_case(name) else { return Ok(None) };
        // The URL is never quoted, since it may hold a password.
        let unusable = || {
            Kind::Usage
                .because(format!("{name} is not the URL of an HTTP proxy"))
                .hint("it looks like http://USER:PASSWORD@HOST:PORT, with any symbols in the password percent-encoded")
        };
        let destination: Uri = format!("https://{server}").parse().map_err(|_| unusable())?;
        let matcher = |exempt: String| Matcher::builder().https(url.trim().to_owned()).no(exempt).build();

        let exempt = exemptions(&either_case("NO_PROXY").unwrap_or_default(), server.port);
        if exempt.split(',').any(|entry| entry == "*") {
            return Ok(None);
        }
        match matcher(exempt).intercept(&destination) {
            Some(proxy) if matches!(proxy.uri().scheme_str(), Some("http" | "https")) => Ok(Some(Self {
                server: Server::of(proxy.uri())?,
                authorization: proxy.basic_auth().cloned(),
            })),
            // The matcher ignores a URL that it can't read, and we must not go around the proxy for that.
            None if matcher(String::new()).intercept(&destination).is_some() => Ok(None),
            _ => Err(unusable()),
        }
    }

    /// Turns a connection to the proxy into one to `destination`.
    pub async fn tunnel(&self, io: Box<dyn Io>, destination: &Server) -> Result<Box<dyn Io>, Failure> {
        let name = format!("reaching {destination} through the proxy");
        let step = Step(&name, &self.server);
        let mut request = Request::connect(destination.to_string()).header(HOST, destination.to_string());
        if let Some(authorization) = &self.authorization {
            request = request.header(PROXY_AUTHORIZATION, authorization);
        }
        let request = request.body(Empty::<bytes::Bytes>::new()).map_err(|error| step.failed(error))?;

        let (mut sender, connection) =
            step.run(hyper::client::conn::http1::handshake(TokioIo::new(io))).await?;
        tokio::spawn(connection.with_upgrades());
        let response = step.run(sender.send_request(request)).await?;
        self.check(response.status())?;
        if !response.status().is_success() {
            let failure = step.failed(format_args!("it answered {}", response.status()));
            return Err(failure.hint("the proxy must allow that host, or it must be listed in NO_PROXY"));
        }
        let upgraded = step.run(hyper::upgrade::on(response)).await?;
        let parts =
            upgraded.downcast::<TokioIo<Box<dyn Io>>>().map_err(|_| step.failed("it switched protocols"))?;
        // The client speaks first in TLS, so nothing of the destination's can have been read ahead.
        Ok(parts.io.into_inner())
    }

    /// Trying again won't mend a wrong password, and may lock the account.
    pub fn check(&self, status: StatusCode) -> Result<(), Failure> {
        if !matches!(status, StatusCode::PROXY_AUTHENTICATION_REQUIRED) {
            return Ok(());
        }
        Err(Kind::Usage
            .because(format!("the proxy {} wants a valid user name and password ({status})", self.server))
            .hint("put them in its URL, as in http://USER:PASSWORD@HOST:PORT"))
    }
}

/// `NO_PROXY` in the form that the matcher knows. People also write `*.example.com`, ports and spaces.
fn exemptions(list: &str, port: u16) -> String {
    let port = format!(":{port}");
    let entries = list.split([',', ' ']).map(|entry| {
        let is_ipv6 = entry.parse::<std::net::Ipv6Addr>().is_ok();
        let host = entry.strip_suffix(&port).filter(|_| !is_ipv6).unwrap_or(entry);
        crate::parse::unbracket(host.strip_prefix("*.").unwrap_or(host))
    });
    entries.filter(|entry| !entry.is_empty()).collect::<Vec<_>>().join(",").to_lowercase()
}
