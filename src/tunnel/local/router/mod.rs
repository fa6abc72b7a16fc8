//! Opens connections to any host and port, for a front whose clients name their own destinations.
//!
//! A host that matches the routes is reached through the target, and any other is dialled from this machine. The
//! router knows nothing of how a client asked, and leaves it to the front to tell that client and the user of a refusal.

mod destinations;
pub mod direct;
mod routes;
mod unresolved;
mod upstream;

use std::fmt::{self, Display};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::accept::too_many_waiting;
use super::relay::Relayed;
use super::transparent::AddressBlock;
use crate::aws::net;
use crate::aws::targets::Target;
use crate::base::failure::{Failure, Kind};
use crate::protocol::StreamEnd;
use crate::protocol::connector::DialFailure;
use crate::tunnel::transport::pool::{Budget, PoolState, PoolStatus, Wait};
use crate::tunnel::transport::target_stream::TargetStream;
use crate::tunnel::{Destination, Dialer, Route, Traffic, TunnelSpec};
use destinations::{Destinations, KnownDestination};
pub use routes::{Pattern, Routes, canonical_host};
pub use upstream::{ClientHalves, Upstream};

/// The length of the longest name in DNS, with its final dot.
const MAX_HOST_LEN: usize = 254;

/// The way from a front to all of its destinations.
pub struct Router {
    spec: RouterSpec,
    dialer: Arc<Dialer>,
    destinations: Destinations,
    budget: Arc<Budget>,
    traffic: Arc<Traffic>,
    /// The part of the traffic that doesn't go through the target. Its destinations are not recorded.
    direct_traffic: Arc<Traffic>,
}

/// The settings of a router.
pub struct RouterSpec {
    pub target: Target,
    pub routes: Routes,
    /// Whether a host that matches no route is dialled from this machine. If not, it is refused.
    pub dials_directly: bool,
    /// The limit on the sessions of all destinations together.
    pub max_sessions: usize,
    /// How long a connection waits for a target that is not online.
    pub connection_wait: Duration,
}

/// The answer to a request that gets no connection.
#[derive(Debug)]
pub struct RouteRefusal {
    pub reason: RefusalReason,
    pub failure: Failure,
}

/// The class of a refusal, from which a front chooses its own protocol's code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RefusalReason {
    BadRequest,
    NotAllowed,
    HostUnreachable,
    /// The host is there, and nothing listens on its port.
    ConnectionRefused,
    /// There is no session to be had.
    Unavailable,
}

/// One destination's part of a router's traffic. With no destination, it is all that was dialled directly.
pub struct DestinationTraffic {
    pub destination: Option<Destination>,
    pub traffic: Arc<Traffic>,
}

impl RouterSpec {
    /// The settings for a router of a tunnel's, which dials nothing directly.
    pub fn new(tunnel: &TunnelSpec, routes: Routes, max_sessions: usize) -> Self {
        let target = tunnel.target.clone();
        Self { target, routes, dials_directly: false, max_sessions, connection_wait: tunnel.connection_wait }
    }
}

impl Router {
    /// Makes a router whose connections count their bytes in `traffic`.
    pub fn new(spec: RouterSpec, dialer: Arc<Dialer>, traffic: &Arc<Traffic>) -> Self {
        Self {
            budget: Budget::new(spec.max_sessions),
            spec,
            dialer,
            destinations: Destinations::default(),
            traffic: traffic.clone(),
            direct_traffic: traffic.part(),
        }
    }

    pub fn target(&self) -> &Target {
        &self.spec.target
    }

    pub fn routes(&self) -> &Routes {
        &self.spec.routes
    }

    /// Opens a connection to a host, whose name may be any text that a client sent.
    ///
    /// The agent never confirms a dial. So a connection through the target is open once its destination has a
    /// session, and its relay fails if the dial then does. Through a connector, it is open once it has been dialled.
    pub async fn open(&self, host: &str, port: u16) -> Result<Upstream, RouteRefusal> {
        let host = canonical_host(host).map_err(RouteRefusal::bad_request)?;
        if port == 0 || host.len() > MAX_HOST_LEN {
            let why = format!("{host:.MAX_HOST_LEN$}:{port} is not a valid destination");
            return Err(RouteRefusal::bad_request(why));
        }
        if !self.spec.routes.include(&host) {
            return self.open_directly(&host, port).await;
        }
        let known = self.visit(&Destination { host: Some(host), port });
        let stream = self.open_stream(&known).await.map_err(RouteRefusal::from_target)?;
        stream.dialled().await.map_err(|end| RouteRefusal::from_dial(&end, &known.route))?;
        Ok(Upstream::through_target(stream, known))
    }

    /// Carries a client that takes itself to be connected already, as that of a fixed forward does, through the target.
    pub async fn carry(
        &self,
        destination: Destination,
        client: ClientHalves<'_>,
        stop: &CancellationToken,
    ) -> Relayed {
        let known = self.visit(&destination);
        let _counted = known.traffic.count_connection();
        let stream = OnceLock::new();
        let opening = Box::pin(async {
            let opened = self.open_stream(&known).await?;
            Ok(stream.get_or_init(|| opened))
        });
        let relayed = known.relay(client, opening, stop).await;
        if let Some(stream) = stream.get() {
            known.record_whether_resolved(stream);
        }
        relayed
    }

    /// Waits until all is ready that can be with no destination.
    pub async fn ready(&self, retry_for: Duration) -> Result<(), Failure> {
        self.dialer.ready(retry_for).await
    }

    /// The status of a destination that is in trouble, if there is one. Having no session is a router's usual state.
    pub fn status(&self) -> PoolStatus {
        for known in self.destinations.all() {
            let status = known.dialer.status();
            let is_recovering = matches!(status.state, PoolState::Resuming | PoolState::Mending(_));
            if is_recovering || status.waiting_because.is_some() {
                return status;
            }
        }
        PoolStatus { state: PoolState::Ready, ..PoolStatus::default() }
    }

    /// The traffic of the destinations that are in use or have been lately, the latest first, and then any direct
    /// traffic.
    pub fn destination_traffic(&self) -> Vec<DestinationTraffic> {
        let mut all = Vec::new();
        for known in self.destinations.all() {
            let destination = Some(known.route.destination.clone());
            all.push(DestinationTraffic { destination, traffic: known.traffic.clone() });
        }
        if self.direct_traffic.connections().total > 0 {
            all.push(DestinationTraffic { destination: None, traffic: self.direct_traffic.clone() });
        }
        all
    }

    /// The descriptors to set aside for the sessions. There is one more than the sessions, for while they resume.
    pub fn session_descriptors(&self) -> usize {
        self.spec.max_sessions + 1
    }

    async fn open_directly(&self, host: &str, port: u16) -> Result<Upstream, RouteRefusal> {
        if !self.spec.dials_directly {
            let why = format!("{} matches no route", net::host_and_port(host, port));
            return Err(RefusalReason::NotAllowed.because(Kind::Usage.because(why)));
        }
        if host.parse().is_ok_and(|address| AddressBlock::containing(address).is_some()) {
            let failure =
                Kind::Usage.because(format!("{host} is an address that a transparent tunnel made up"));
            return Err(RefusalReason::NotAllowed.because(failure.hint("give the proxy the host's name")));
        }
        match net::connect_directly(host, port).await {
            Ok(socket) => Ok(Upstream::direct(socket, &self.direct_traffic)),
            Err(failure) => {
                let failure = failure.hint("it matches no route, so it was dialled directly");
                Err(RefusalReason::HostUnreachable.because(failure))
            }
        }
    }

    fn visit(&self, destination: &Destination) -> Arc<KnownDestination> {
        self.destinations.visit(destination, || self.new_destination(destination))
    }

    async fn open_stream(&self, known: &KnownDestination) -> Result<TargetStream, Failure> {
        known.unresolved.check(self.dialer.is_charged())?;
        let Ok(wait_permit) = known.wait_permits.try_acquire() else {
            return Err(too_many_waiting(&known.route));
        };
        let wait = Wait::for_connection(self.spec.connection_wait);
        let stream = match known.dialer.open(&wait).await {
            Ok(stream) => stream,
            // A connector's own failures say nothing of the host.
            Err(failure)
                if failure.kind == Kind::Destination && !matches!(*self.dialer, Dialer::Connector(_)) =>
            {
                known.unresolved.record(failure.clone());
                return Err(failure);
            }
            Err(failure) => return Err(failure.context(format_args!("can't reach {}", known.route))),
        };
        drop(wait_permit);
        debug!("carrying a routed connection to {}", known.route);
        Ok(stream)
    }

    fn new_destination(&self, destination: &Destination) -> KnownDestination {
        let route = Route { target: self.spec.target.clone(), destination: destination.clone() };
        let dialer = self.dialer.within_budget(destination, &self.budget);
        KnownDestination::new(route, dialer, self.traffic.part())
    }
}

impl Display for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} via {}", self.spec.routes, self.spec.target)
    }
}

impl RouteRefusal {
    pub fn bad_request(why: impl Into<String>) -> Self {
        RefusalReason::BadRequest.because(Kind::Usage.because(why))
    }

    /// Classifies a failure to get a stream through the target.
    fn from_target(failure: Failure) -> Self {
        let reason = match failure.kind {
            Kind::Usage | Kind::Denied | Kind::WrongAccount => RefusalReason::NotAllowed,
            Kind::Destination => RefusalReason::HostUnreachable,
            _ => RefusalReason::Unavailable,
        };
        reason.because(failure)
    }

    /// Classifies the end of a stream that a connector never dialled.
    fn from_dial(end: &StreamEnd, route: &Route) -> Self {
        let reason = match end {
            StreamEnd::DialFailed(error) => match error.failure {
                DialFailure::NotAllowed => RefusalReason::NotAllowed,
                DialFailure::Refused => RefusalReason::ConnectionRefused,
                DialFailure::Unreachable => RefusalReason::HostUnreachable,
                DialFailure::Busy => RefusalReason::Unavailable,
            },
            _ => RefusalReason::Unavailable,
        };
        reason.because(route.check(end).err().unwrap_or_else(|| route.unreachable("it was never dialled")))
    }
}

impl RefusalReason {
    pub fn because(self, failure: Failure) -> RouteRefusal {
        RouteRefusal { reason: self, failure }
    }
}
