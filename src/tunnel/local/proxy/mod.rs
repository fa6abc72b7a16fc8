//! A SOCKS5 and HTTP proxy on one port, whose clients name their own destinations.
//!
//! The agent never confirms a dial. So a client is told of success once its destination has a session, and is reset if
//! the dial then fails.

mod exchange;
mod half_close;
mod headers;
mod http;
mod pac;
mod request_progress;
mod socks;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{sleep, timeout};
use tracing::debug;

use super::connection::Connection;
use super::failures::{Failures, Hangup};
use super::relay::READ_SIZE;
use super::router::{ClientHalves, RouteRefusal, Router, RouterSpec, Routes, Upstream};
use crate::base::failure::Failure;
use crate::base::parse;
use crate::base::scope::Scope;
use crate::tunnel::{Bind, Dialer, LocalAddress, Traffic, TunnelSpec};
pub use pac::PAC_PATH;

/// How long a client may take to say where it wants to go.
const GREETING_TIME: Duration = Duration::from_secs(5);
const FIRST_INPUT_TIME_AT_STOP: Duration = Duration::from_millis(5);

/// A proxy as plain data.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProxySpec {
    pub bind: Bind,
    pub port: u16,
    pub routes: Routes,
    pub max_sessions: usize,
}

/// The state that a proxy's connections share.
pub struct ProxyFront {
    pub router: Router,
    /// Whether other machines can connect to it.
    is_open_to_others: bool,
    failures: Arc<Failures>,
    scope: Scope,
}

impl ProxySpec {
    pub const DEFAULT_MAX_SESSIONS: usize = 16;
    const MOST_SESSIONS: usize = 256;

    pub fn parse_max_sessions(text: &str) -> Result<usize, String> {
        parse::count(text, Self::MOST_SESSIONS)
    }

    pub fn local(&self) -> LocalAddress {
        LocalAddress::Tcp(self.bind, self.port)
    }
}

impl ProxyFront {
    /// The descriptors that a connection may take: its own, and one for a direct dial.
    const CONNECTION_DESCRIPTORS: u32 = 2;

    pub(in crate::tunnel) fn new(
        spec: ProxySpec,
        tunnel: &TunnelSpec,
        dialer: Arc<Dialer>,
        traffic: &Arc<Traffic>,
        failures: &Arc<Failures>,
        scope: &Scope,
    ) -> Self {
        let is_open_to_others = spec.local().is_open_to_others();
        let router_spec = RouterSpec {
            target: tunnel.target.clone(),
            routes: spec.routes,
            // Other machines could otherwise reach whatever this one can, its own loopback included.
            dials_directly: !is_open_to_others,
            max_sessions: spec.max_sessions,
            connection_wait: tunnel.connection_wait,
        };
        Self {
            router: Router::new(router_spec, dialer, traffic),
            is_open_to_others,
            failures: failures.clone(),
            scope: scope.clone(),
        }
    }

    /// The descriptors to set aside for the sessions, and those that each connection may take.
    pub(in crate::tunnel) fn descriptors(&self) -> (usize, u32) {
        (self.router.session_descriptors(), Self::CONNECTION_DESCRIPTORS)
    }

    /// Serves a client to its end. The client keeps its `wait_permit` until it has spoken.
    pub(in crate::tunnel) async fn serve(
        self: &Arc<Self>,
        connection: &mut dyn Connection,
        wait_permit: Result<OwnedSemaphorePermit, Failure>,
    ) -> Hangup {
        let wait_permit = match wait_permit {
            Ok(wait_permit) => wait_permit,
            Err(failure) => {
                self.failures.report_refusal(failure);
                return Hangup::Reset;
            }
        };
        let kind = connection.kind();
        let address = connection.local_address();
        let (mut reader, mut writer) = connection.split();
        let Some(first_input) = self.read_first_input(&mut reader).await else {
            // Browsers connect ahead of need, so this is no cause for a warning.
            debug!("closed a connection to the proxy that had sent nothing");
            return Hangup::Close;
        };
        drop(wait_permit);

        let mut reader = first_input.as_slice().chain(reader);
        let client = ClientHalves { reader: &mut reader, writer: &mut writer, kind };
        if first_input.starts_with(&[socks::VERSION]) {
            socks::serve(self, client).await
        } else {
            http::serve(self, client, address).await
        }
    }

    /// Reads the start of a client's input, which shows its protocol. It takes more than the one byte that it needs,
    /// since a close with input unread is a reset, which could overtake a refusal.
    async fn read_first_input(&self, reader: &mut (impl AsyncRead + Unpin)) -> Option<Vec<u8>> {
        let mut input = Vec::with_capacity(READ_SIZE);
        let reading = timeout(GREETING_TIME, reader.read_buf(&mut input));
        // What has come is read even at a stop, since its client may have left already.
        let stopped = async {
            self.scope.draining().cancelled().await;
            sleep(FIRST_INPUT_TIME_AT_STOP).await;
        };
        tokio::select! {
            biased;
            _ = reading => {}
            () = stopped => {}
        }
        if input.is_empty() {
            return None;
        }
        input.shrink_to_fit();
        Some(input)
    }

    /// Opens a connection to where a client asked to go, or says on stderr why not.
    async fn open(&self, host: &str, port: u16) -> Result<Upstream, RouteRefusal> {
        self.router.open(host, port).await.map_err(|refusal| self.report(refusal))
    }

    /// Carries a client that has been told of its connection.
    async fn relay(&self, client: ClientHalves<'_>, upstream: Upstream) -> Hangup {
        let relayed = upstream.relay(client, self.scope.draining()).await;
        self.failures.record(relayed)
    }

    /// Says on stderr why a request is not valid, and returns its refusal.
    fn refuse_request(&self, why: impl Into<String>) -> RouteRefusal {
        self.report(RouteRefusal::bad_request(why))
    }

    /// Says on stderr why a client is turned away, and hands the refusal back.
    fn report(&self, refusal: RouteRefusal) -> RouteRefusal {
        self.failures.report_refusal(refusal.failure.clone());
        refusal
    }
}
