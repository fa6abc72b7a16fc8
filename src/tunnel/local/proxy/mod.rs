//! A SOCKS and HTTP proxy on one port, whose clients name their own destinations.
//!
//! The agent never confirms a dial. So a client is told of success once its destination has a session, and is reset if
//! the dial then fails.

mod client;
mod http;
mod pac;
mod socks;

use std::io::ErrorKind;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::connection::Connection;
use super::failures::{Failures, Hangup};
use super::relay::Relayed;
use super::router::{RefusalReason, RouteRefusal, Router, RouterSpec, Routes, Upstream};
use crate::aws::net::host_and_port;
use crate::base::failure::{Failure, Kind};
use crate::base::parse::{self, unbracket};
use crate::base::scope::{DELIVERY_STALL_TIME, Scope};
use crate::tunnel::{Bind, Dialer, LocalAddress, Traffic, TunnelSpec};
use client::ProxyClient;
use http::HttpClient;
pub use pac::PAC_PATH;
use socks::SocksVersion;

/// How long a client may take to say where it wants to go.
const GREETING_TIME: Duration = Duration::from_secs(5);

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
        LocalAddress::Tcp(self.bind.clone(), self.port)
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
            // Other machines could otherwise reach whatever this one can, its own loopback included.
            dials_directly: !is_open_to_others,
            ..RouterSpec::new(tunnel, spec.routes, spec.max_sessions)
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
        &self,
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
        let address = connection.local_address();
        let mut client = ProxyClient::new(connection);
        let _ = timeout(GREETING_TIME, client.input.fill(self.stop())).await;
        let Some(&first_byte) = client.input.buffer.first() else {
            // Browsers connect ahead of need, so this is no cause for a warning.
            debug!("closed a connection to the proxy that had sent nothing");
            return Hangup::Close;
        };
        drop(wait_permit);
        match SocksVersion::from_first_byte(first_byte) {
            Some(version) => socks::serve(self, &mut client, version).await,
            None => HttpClient { proxy: self, client: &mut client, address }.serve().await,
        }
    }

    /// The token that is cancelled when the tunnel starts to stop.
    fn stop(&self) -> &CancellationToken {
        self.scope.draining()
    }

    /// Opens a connection to where a client asked to go, or says on stderr why not.
    ///
    /// A stop ends the wait with neither, unless the client has sent input and left. Only delivery can then save that.
    async fn open(
        &self,
        client: &mut ProxyClient<'_>,
        host: &str,
        port: u16,
    ) -> Option<Result<Upstream, RouteRefusal>> {
        let mut opening = pin!(self.router.open(host, port));
        let opened = match self.stop().run_until_cancelled(&mut opening).await {
            Some(opened) => opened,
            None if client.input.is_left_behind().await => {
                timeout(DELIVERY_STALL_TIME, opening).await.unwrap_or_else(|_| Err(no_connection_in_time()))
            }
            None => return None,
        };
        Some(opened.map_err(|refusal| self.report(refusal)))
    }

    /// Connects a client to a destination, tells it so or why not with an `answer`, and carries its bytes.
    async fn tunnel(
        &self,
        client: &mut ProxyClient<'_>,
        host: &str,
        port: u16,
        answer: impl Fn(Option<&RouteRefusal>) -> Vec<u8>,
    ) -> Hangup {
        let last_answer = match self.open(client, host, port).await {
            Some(Ok(upstream)) => {
                let is_input_whole = match client.writer.write_all(&answer(None)).await {
                    Ok(()) => true,
                    // The client has left, but its input had ended by then.
                    Err(error) => error.kind() == ErrorKind::BrokenPipe && client.input.error().is_none(),
                };
                if is_input_whole {
                    return self.failures.record(upstream.relay(client.halves(), self.stop()).await);
                }
                Vec::new()
            }
            Some(Err(refusal)) => answer(Some(&refusal)),
            None => return Hangup::Reset,
        };
        let parting = client.turn_away(&last_answer, self.stop()).await;
        if parting.had_input && !parting.was_told {
            let destination = host_and_port(unbracket(host), port);
            return self.lose(format!("its client left before it had a connection to {destination}"));
        }
        Hangup::Close
    }

    /// Reports input that went nowhere, which its client may never know.
    fn lose(&self, why: String) -> Hangup {
        self.failures.record(Relayed::InputLost(Kind::Lost.because(why)))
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

fn no_connection_in_time() -> RouteRefusal {
    let why = format!("the proxy is stopping, and no connection came in {} s", DELIVERY_STALL_TIME.as_secs());
    RefusalReason::Unavailable.because(Kind::Lost.because(why))
}
