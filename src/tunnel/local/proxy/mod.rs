//! A SOCKS5 and HTTP proxy on one port, whose clients name their own destinations.
//!
//! The agent never confirms a dial. So a client is told of success once its destination has a session, and is reset if
//! the dial then fails.

mod destinations;
mod exchange;
mod half_close;
mod http;
mod routes;
mod sending;
mod socks;
mod upstream;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;
use tracing::debug;

use super::accept::too_many_waiting;
use super::failures::Failures;
use crate::aws::net;
use crate::aws::targets::Target;
use crate::base::failure::{Failure, Kind};
use crate::base::parse;
use crate::base::scope::Scope;
use crate::tunnel::transport::pool::{PoolState, PoolStatus, Wait};
use crate::tunnel::{Bind, Destination, Dialer, LocalAddress, Route, Traffic, TunnelSpec};
use destinations::Destinations;
pub use routes::{Pattern, Routes};
use upstream::Upstream;

/// How long a client may take to say where it wants to go.
const GREETING_TIME: Duration = Duration::from_secs(5);
const MAX_HOST_LEN: usize = 254;
/// Where the proxy serves its routes, as a script for browsers.
pub const PAC_PATH: &str = "/proxy.pac";

/// A proxy as plain data.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProxySpec {
    pub bind: Bind,
    pub port: u16,
    pub routes: Routes,
    pub max_sessions: usize,
}

/// The state that a proxy's connections share.
pub struct Proxy {
    pub spec: ProxySpec,
    pub target: Target,
    dialer: Arc<Dialer>,
    hold: Duration,
    destinations: Destinations,
    traffic: Arc<Traffic>,
    /// The part of the traffic that doesn't go through the target. Its destinations are none of our business.
    direct: Arc<Traffic>,
    failures: Arc<Failures>,
    scope: Scope,
}

/// One destination's share of a proxy's traffic. With no destination, it is all that was dialled directly.
pub struct DestinationTraffic {
    pub destination: Option<Destination>,
    pub traffic: Arc<Traffic>,
}

/// Why a client is turned away, in the terms that SOCKS and HTTP have codes for.
#[derive(Clone, Copy)]
enum Cause {
    BadRequest,
    NotAllowed,
    HostUnreachable,
    /// There is no session to be had.
    Unavailable,
}

/// The answer to a client that gets no connection.
struct Refusal {
    cause: Cause,
    message: String,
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

impl Proxy {
    pub(in crate::tunnel) fn new(
        spec: ProxySpec,
        tunnel: &TunnelSpec,
        dialer: Arc<Dialer>,
        (traffic, failures): (&Arc<Traffic>, &Arc<Failures>),
        scope: &Scope,
    ) -> Self {
        Self {
            spec,
            target: tunnel.target.clone(),
            dialer,
            hold: tunnel.connection_wait,
            destinations: Destinations::default(),
            traffic: traffic.clone(),
            direct: traffic.part(),
            failures: failures.clone(),
            scope: scope.clone(),
        }
    }

    /// The destinations that are in use or have been lately, the latest first, and then any direct traffic.
    pub(in crate::tunnel) fn shares(&self) -> Vec<DestinationTraffic> {
        let share = |destination, traffic: &Arc<Traffic>| DestinationTraffic {
            destination,
            traffic: traffic.clone(),
        };
        let direct = (self.direct.connections().total > 0).then(|| share(None, &self.direct));
        let entries = self.destinations.all().into_iter();
        entries.map(|it| share(Some(it.route.destination.clone()), &it.traffic)).chain(direct).collect()
    }

    pub(in crate::tunnel) async fn ready(&self, retry_for: Duration) -> Result<(), Failure> {
        self.dialer.find_target(retry_for).await
    }

    /// The status of a destination that is in trouble, if there is one. Having no session is a proxy's usual state.
    pub(in crate::tunnel) fn status(&self) -> PoolStatus {
        let is_troubled = |it: &PoolStatus| {
            matches!(it.state, PoolState::Resuming | PoolState::Mending(_)) || it.waiting_because.is_some()
        };
        let troubled = self.dialer.shared_statuses().into_iter().find(is_troubled);
        troubled.unwrap_or(PoolStatus { state: PoolState::Ready, ..PoolStatus::default() })
    }

    /// The descriptors to set aside for the sessions, and those that each connection may take.
    pub(in crate::tunnel) fn descriptors(&self) -> (usize, u32) {
        (self.spec.max_sessions + 1, 2)
    }

    /// Serves a client to its end, and returns whether its connection may be closed cleanly. It keeps its `place` until
    /// it has spoken.
    pub(in crate::tunnel) async fn serve(
        self: &Arc<Self>,
        socket: &mut TcpStream,
        place: Result<OwnedSemaphorePermit, Failure>,
    ) -> bool {
        let Ok(place) = place.map_err(|failure| self.failures.report_refusal(failure)) else { return false };
        let mut first = [0];
        let greeting = timeout(GREETING_TIME, socket.peek(&mut first));
        let Some(Ok(Ok(1))) = self.scope.draining().run_until_cancelled(greeting).await else {
            // Browsers connect ahead of need, so this is no cause for a warning.
            debug!("closed a connection to the proxy that had sent nothing");
            return true;
        };
        drop(place);
        match first {
            [socks::VERSION] => socks::serve(self, socket).await,
            _ => http::serve(self, socket).await,
        }
    }

    /// Opens the way to where a client asked to go, or says on stderr why not.
    async fn open(&self, host: &str, port: u16) -> Result<Upstream, Refusal> {
        let host = parse::host(host).map_err(|why| self.refuse_request(why))?.to_ascii_lowercase();
        if port == 0 || host.len() > MAX_HOST_LEN {
            return Err(
                self.refuse_request(format!("{host:.MAX_HOST_LEN$}:{port} is not a valid destination"))
            );
        }
        if self.spec.routes.include(&host) {
            let route =
                Route { target: self.target.clone(), destination: Destination { host: Some(host), port } };
            return self.open_through_target(route).await.map_err(|failure| {
                let cause = match failure.kind {
                    Kind::Usage | Kind::Denied => Cause::NotAllowed,
                    Kind::Destination => Cause::HostUnreachable,
                    _ => Cause::Unavailable,
                };
                self.refuse(cause, failure)
            });
        }
        // Other machines could otherwise reach whatever this one can, its own loopback included.
        if self.spec.local().is_open_to_others() {
            let failure =
                Kind::Usage.because(format!("{} matches no --route", net::host_and_port(&host, port)));
            return Err(self.refuse(Cause::NotAllowed, failure));
        }
        let socket = net::connect_directly(&host, port).await.map_err(|failure| {
            self.refuse(
                Cause::HostUnreachable,
                failure.hint("it matches no --route, so it was dialled directly"),
            )
        })?;
        Ok(Upstream::direct(socket, &self.direct))
    }

    async fn open_through_target(&self, route: Route) -> Result<Upstream, Failure> {
        let entry = self.destinations.visit(route, &self.traffic);
        entry.unresolved.check(self.dialer.is_charged())?;
        let place = entry.places.try_acquire().map_err(|_| too_many_waiting(&entry.route))?;
        let connector = self.dialer.shared(&entry.route.destination);
        let stream = connector.open(&Wait::for_connection(self.hold)).await.map_err(|failure| {
            if failure.kind != Kind::Destination {
                return failure.context(format_args!("can't reach {}", entry.route));
            }
            entry.unresolved.record(failure.clone());
            failure
        })?;
        debug!("carrying a proxied connection to {}", entry.route);
        drop(place);
        Ok(Upstream::through_target(stream, entry))
    }

    fn refuse_request(&self, why: impl Into<String>) -> Refusal {
        self.refuse(Cause::BadRequest, Kind::Usage.because(why))
    }

    fn refuse(&self, cause: Cause, failure: Failure) -> Refusal {
        self.failures.report_refusal(failure.clone());
        self.refusal(cause, &failure)
    }

    fn refusal(&self, cause: Cause, failure: &Failure) -> Refusal {
        // AWS's words can name accounts and roles, which are not for other machines to know.
        let message = match self.spec.local().is_open_to_others() {
            true => "the proxy's own log says why".into(),
            false => failure.message.clone(),
        };
        Refusal { cause, message }
    }
}
