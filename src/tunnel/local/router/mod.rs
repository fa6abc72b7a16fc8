//! Opens connections to any host and port, for a front whose clients name their own destinations.
//!
//! A host that matches the routes is reached through the target, and any other is dialled from this machine. The
//! router knows nothing of how a client asked, and leaves it to the front to tell that client and the user of a refusal.

mod destinations;
mod direct;
mod routes;
mod unresolved;
mod upstream;

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

use tracing::debug;

use super::accept::too_many_waiting;
use crate::aws::net;
use crate::aws::targets::Target;
use crate::base::failure::{Failure, Kind};
use crate::tunnel::transport::pool::{Budget, PoolState, PoolStatus, Wait};
use crate::tunnel::{Destination, Dialer, Route, Traffic};
use destinations::{Destinations, KnownDestination};
use routes::canonical_host;
pub use routes::{Pattern, Routes};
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
    /// There is no session to be had.
    Unavailable,
}

/// One destination's part of a router's traffic. With no destination, it is all that was dialled directly.
pub struct DestinationTraffic {
    pub destination: Option<Destination>,
    pub traffic: Arc<Traffic>,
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
    /// session, and its relay fails if the dial then does.
    pub async fn open(&self, host: &str, port: u16) -> Result<Upstream, RouteRefusal> {
        let host = canonical_host(host).map_err(RouteRefusal::bad_request)?;
        if port == 0 || host.len() > MAX_HOST_LEN {
            let why = format!("{host:.MAX_HOST_LEN$}:{port} is not a valid destination");
            return Err(RouteRefusal::bad_request(why));
        }
        if !self.spec.routes.include(&host) {
            return self.open_directly(&host, port).await;
        }
        let destination = Destination { host: Some(host), port };
        self.open_through_target(destination).await.map_err(RouteRefusal::from_target)
    }

    /// Waits until the target is found. It starts no session, since that would need a destination.
    pub async fn ready(&self, retry_for: Duration) -> Result<(), Failure> {
        self.dialer.find_target(retry_for).await
    }

    /// The status of a destination that is in trouble, if there is one. Having no session is a router's usual state.
    pub fn status(&self) -> PoolStatus {
        for known in self.destinations.all() {
            let status = known.connector.status();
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
        match net::connect_directly(host, port).await {
            Ok(socket) => Ok(Upstream::direct(socket, &self.direct_traffic)),
            Err(failure) => {
                let failure = failure.hint("it matches no route, so it was dialled directly");
                Err(RefusalReason::HostUnreachable.because(failure))
            }
        }
    }

    async fn open_through_target(&self, destination: Destination) -> Result<Upstream, Failure> {
        let known = self.destinations.visit(&destination, || self.new_destination(&destination));
        known.unresolved.check(self.dialer.is_charged())?;
        let Ok(wait_permit) = known.wait_permits.try_acquire() else {
            return Err(too_many_waiting(&known.route));
        };
        let wait = Wait::for_connection(self.spec.connection_wait);
        let stream = match known.connector.open(&wait).await {
            Ok(stream) => stream,
            Err(failure) if failure.kind == Kind::Destination => {
                known.unresolved.record(failure.clone());
                return Err(failure);
            }
            Err(failure) => return Err(failure.context(format_args!("can't reach {}", known.route))),
        };
        drop(wait_permit);
        debug!("carrying a proxied connection to {}", known.route);
        Ok(Upstream::through_target(stream, known))
    }

    fn new_destination(&self, destination: &Destination) -> KnownDestination {
        let route = Route { target: self.spec.target.clone(), destination: destination.clone() };
        let connector = self.dialer.within_budget(destination, &self.budget);
        KnownDestination::new(route, connector, self.traffic.part())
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
            Kind::Usage | Kind::Denied => RefusalReason::NotAllowed,
            Kind::Destination => RefusalReason::HostUnreachable,
            _ => RefusalReason::Unavailable,
        };
        reason.because(failure)
    }
}

impl RefusalReason {
    pub fn because(self, failure: Failure) -> RouteRefusal {
        RouteRefusal { reason: self, failure }
    }
}
