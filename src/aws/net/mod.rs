//! How we reach a server: one setting, shared by the AWS SDK and the websocket.

mod http_client;
mod idle;
mod io;
pub mod own_addresses;
mod proxy;
mod socks;
mod tcp;
mod trust;
mod websocket;

use std::fmt::{self, Display};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use http::Uri;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;

use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
pub use http_client::without_replay;
use idle::IdleConnections;
pub use idle::Purpose;
use io::{Io, Tcp};
use proxy::Proxy;
pub use proxy::variables_naming_us;
pub use websocket::{Refusal, WebSocket};

const STEP_TIMEOUT: Duration = Duration::from_secs(10);

/// The proxy and trust settings with which connections are made.
#[derive(Debug, Clone)]
pub struct Network {
    pub ca_bundle: Option<PathBuf>,
    uses_proxies: bool,
    /// The TLS configuration, made on first use: reading the roots takes longer than all the rest of a start.
    tls: Arc<OnceCell<Arc<rustls::ClientConfig>>>,
    spares: IdleConnections,
}

impl Network {
    /// Uses the environment's proxies. With a `ca_bundle`, only the certificates in it are trusted.
    pub fn from_environment(ca_bundle: Option<PathBuf>) -> Self {
        Self { ca_bundle, uses_proxies: true, tls: Arc::default(), spares: IdleConnections::default() }
    }

    /// A copy for the metadata services, which are on this machine's own link and hand out keys in the clear.
    pub fn without_proxy(&self) -> Self {
        Self { uses_proxies: false, spares: IdleConnections::default(), ..self.clone() }
    }

    /// A copy for another runtime. A connection works only while the runtime that made it does, so none is shared.
    pub fn for_another_runtime(&self) -> Self {
        Self { spares: IdleConnections::default(), ..self.clone() }
    }

    /// Checks the proxy on the way to `url`. Returns its address, or `None` if the way is direct.
    pub async fn probe_proxy(&self, url: &str) -> Result<Option<String>, Failure> {
        let server = Server::of(&url.parse().unwrap_or_default())?;
        let Some(proxy) = self.proxy_for(&server).await? else { return Ok(None) };
        let io = self.dial_proxy(&proxy).await?;
        if proxy.tunnels_to(&server) {
            proxy.tunnel(io, &server).await?;
        }
        Ok(Some(proxy.server.to_string()))
    }

    /// Starts to connect to the server of `url`, so that the next request there needn't wait as long.
    ///
    /// That is never done through a proxy, which may count each wrong password or forbidden host against the user.
    pub fn connect_ahead(&self, url: &str, purpose: Purpose) {
        let Ok(server) = Server::of(&url.parse().unwrap_or_default()) else { return };
        let is_connected = purpose == Purpose::Calls && self.spares.is_connected_to(&server);
        if is_connected || !matches!(self.proxy_for(&server).now_or_never(), Some(Ok(None))) {
            return;
        }
        let network = self.clone();
        self.spares.open(server.clone(), purpose, async move {
            match purpose {
                Purpose::Calls => network.dial(&server).await,
                Purpose::WebSocket => network.connect_for_websocket(&server).await,
            }
        });
    }

    pub fn drop_kept_connections(&self) {
        self.spares.drop_used();
    }

    async fn proxy_for(&self, server: &Server) -> Result<Option<Proxy>, Failure> {
        if self.uses_proxies { Proxy::for_server(server).await } else { Ok(None) }
    }

    /// Connects to `server`. Without TLS, an HTTP `proxy` is not tunnelled through: it takes the requests itself.
    async fn connect(&self, server: &Server, proxy: Option<&Proxy>) -> Result<Box<dyn Io>, Failure> {
        let Some(proxy) = proxy else { return self.dial(server).await };
        let io = self.dial_proxy(proxy).await?;
        match proxy.tunnels_to(server) {
            true if server.uses_tls => self.with_tls(server, proxy.tunnel(io, server)).await,
            true => proxy.tunnel(io, server).await,
            false => Ok(io),
        }
    }

    async fn dial_proxy(&self, proxy: &Proxy) -> Result<Box<dyn Io>, Failure> {
        self.dial(&proxy.server).await.map_err(|failure| match failure.kind {
            Kind::Unreachable if proxy.server.uses_tls => failure.caused_by(Cause::TlsProxyUnreachable),
            Kind::Unreachable => failure.hint("that is the proxy in HTTPS_PROXY or HTTP_PROXY"),
            _ => failure,
        })
    }

    async fn dial(&self, server: &Server) -> Result<Box<dyn Io>, Failure> {
        let tcp =
            async { Ok(Box::new(Tcp::new(tcp::connect(server, tcp::resolve(server).await?).await?)) as _) };
        if server.uses_tls { self.with_tls(server, tcp).await } else { tcp.await }
    }

    /// Adds TLS to a connection, reading the roots while the connection is being made.
    async fn with_tls(
        &self,
        server: &Server,
        connecting: impl Future<Output = Result<Box<dyn Io>, Failure>>,
    ) -> Result<Box<dyn Io>, Failure> {
        let config = self.tls.get_or_try_init(|| trust::client_config(self.ca_bundle.clone()));
        let (config, io) = tokio::try_join!(config, connecting)?;
        handshake(server, config.clone(), self.ca_bundle.as_deref(), io).await
    }
}

/// Connects to a host from this machine, with no proxy and no TLS.
pub async fn connect_directly(host: &str, port: u16) -> Result<TcpStream, Failure> {
    let server = &Server { host: host.into(), port, uses_tls: false };
    tcp::connect(server, tcp::resolve(server).await?).await
}

/// The addresses that the host of a URL has.
pub async fn addresses_of(url: &Uri) -> Result<Vec<IpAddr>, Failure> {
    let addresses = tcp::resolve(&Server::of(url)?).await?;
    Ok(addresses.iter().map(|address| address.ip()).collect())
}

async fn handshake(
    server: &Server,
    config: Arc<rustls::ClientConfig>,
    ca_bundle: Option<&Path>,
    io: Box<dyn Io>,
) -> Result<Box<dyn Io>, Failure> {
    let name = ServerName::try_from(server.host.clone())
        .map_err(|_| Kind::Usage.because(format!("{} is not a valid host name", server.host)))?;
    let step = Step("TLS handshake with", server);
    match step.limit(TlsConnector::from(config).connect(name, io)).await? {
        Ok(tls) => Ok(Box::new(tls)),
        Err(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(fault)) => Err(trust::explain(fault, ca_bundle, step)),
            _ => Err(step.failed(error)),
        },
    }
}

/// The part of a URL that is safe to show: the rest may hold a token or a signature.
#[derive(Debug, Clone, PartialEq)]
struct Server {
    host: String,
    port: u16,
    uses_tls: bool,
}

impl Server {
    fn of(url: &Uri) -> Result<Self, Failure> {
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
    url.parse().ok().and_then(|url| Server::of(&url).ok()).is_some_and(|server| is_loopback(&server.host))
}

/// `host:port`, with an IPv6 address in brackets.
pub fn host_and_port(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// One step in reaching a server. Each has a time limit, and its errors name the step and the host.
#[derive(Clone, Copy)]
struct Step<'a>(&'a str, &'a Server);

impl Step<'_> {
    async fn run<T, E: Display>(self, work: impl Future<Output = Result<T, E>>) -> Result<T, Failure> {
        self.limit(work).await?.map_err(|error| self.failed(error))
    }

    async fn limit<T>(self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let late = |_| self.failed(format_args!("no answer in {} s", STEP_TIMEOUT.as_secs()));
        tokio::time::timeout(STEP_TIMEOUT, work).await.map_err(late)
    }

    fn failed(self, error: impl Display) -> Failure {
        let Self(step, server) = self;
        Kind::Unreachable
            .because(format!("{step} {server} failed: {error}"))
            .hint("check the network, the region and any endpoint settings")
    }
}
