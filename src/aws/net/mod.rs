//! How we reach a server: one setting, shared by the AWS SDK and the websocket.

mod http_client;
mod idle;
mod io;
pub mod own_addresses;
pub mod own_servers;
mod proxy;
mod server;
mod socks;
mod step;
mod tcp;
mod trust;
mod websocket;

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::FutureExt;
use http::Uri;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;

use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::base::os::netns::Tag;
pub use http_client::without_replay;
use idle::IdleConnections;
pub use idle::Purpose;
use io::{Io, Tcp};
use proxy::Proxy;
pub use proxy::variables_naming_us;
use server::Server;
pub use server::{host_and_port, is_loopback, is_loopback_url};
use step::Step;
pub(super) use trust::{bundle_roots, roots_in};
pub use websocket::{Refusal, WebSocket};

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
        if !proxy.tunnels_to(server) {
            return Ok(io);
        }
        let tunnel = proxy.tunnel(io, server);
        if server.uses_tls { self.with_tls(server, tunnel).await } else { tunnel.await }
    }

    async fn dial_proxy(&self, proxy: &Proxy) -> Result<Box<dyn Io>, Failure> {
        self.dial(&proxy.server).await.map_err(|failure| match failure.kind {
            Kind::Unreachable if proxy.server.uses_tls => failure.caused_by(Cause::TlsProxyUnreachable),
            Kind::Unreachable => failure.hint("that is the proxy in HTTPS_PROXY or HTTP_PROXY"),
            _ => failure,
        })
    }

    async fn dial(&self, server: &Server) -> Result<Box<dyn Io>, Failure> {
        let tcp = async {
            let addresses = tcp::resolve_own(server).await?;
            Ok(Box::new(Tcp::new(tcp::connect(server, addresses, Some(Tag::OWN_TRAFFIC)).await?)) as _)
        };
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
    tcp::connect(server, tcp::resolve(server).await?, None).await
}

/// The addresses that the host of a URL has.
pub async fn addresses_of(url: &Uri) -> Result<Vec<IpAddr>, Failure> {
    let addresses = tcp::resolve_own(&Server::of(url)?).await?;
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

#[cfg(test)]
mod tests {
    use http::Request;
    use tokio::net::TcpListener;
    use tokio::time::{Instant, pause, resume};
    use tokio_tungstenite::tungstenite::client::IntoClientRequest;

    use super::*;

    /// Runs a `step` on a connection to a server that never answers, and checks how it fails and when.
    async fn assert_times_out(
        name: &str,
        step: impl AsyncFnOnce(&Network, &Server, Box<dyn Io>) -> Option<Failure>,
    ) {
        let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server =
            Server { host: "127.0.0.1".into(), port: silent.local_addr().unwrap().port(), uses_tls: false };
        let network = Network::from_environment(None).without_proxy();
        let io = network.dial(&server).await.unwrap();
        // A paused clock would not wait for the real connection above.
        pause();
        let start = Instant::now();
        let failure = step(&network, &server, io).await.unwrap();
        assert_eq!(start.elapsed().as_secs(), 10);
        resume();
        assert_eq!(failure.kind, Kind::Unreachable);
        assert_eq!(failure.message, format!("{name} {server} failed: no answer in 10 s"));
    }

    #[tokio::test]
    async fn a_silent_server_times_out_with_the_step_and_the_host_named() {
        assert_times_out("the request to", async |network, server, io| {
            network.spares.keep(server.clone(), io);
            network.fetch(Request::get(format!("http://{server}/")).body("".into()).unwrap()).await.err()
        })
        .await;
        let config = trust::client_config(None).await.unwrap();
        assert_times_out("TLS handshake with", async |_, server, io| {
            handshake(server, config, None, io).await.err()
        })
        .await;
        assert_times_out("opening a websocket to", async |network, server, io| {
            network.spares.open(server.clone(), Purpose::WebSocket, async { Ok(io) });
            network.websocket(format!("ws://{server}/").into_client_request().unwrap(), 1024).await.err()
        })
        .await;
        for scheme in ["http", "socks5"] {
            assert_times_out("reaching ssm.test:443 through the proxy", async |_, server, io| {
                let destination = Server { host: "ssm.test".into(), port: 443, uses_tls: true };
                Proxy::parse(&format!("{scheme}://{server}")).unwrap().tunnel(io, &destination).await.err()
            })
            .await;
        }
    }
}
