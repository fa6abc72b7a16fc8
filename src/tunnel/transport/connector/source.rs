//! Starts the sessions that lead to a connector's port.

use std::sync::Arc;

use parking_lot::Mutex;

use super::link::no_connector;
use crate::aws::quota::Priority;
use crate::aws::targets::ContainerChoice;
use crate::base::backoff::retry_throttled;
use crate::base::failure::{Failure, Kind};
use crate::protocol::Options;
use crate::tunnel::transport::session::{Launch, Launcher, Session, SessionOrigin};
use crate::tunnel::transport::starter::{Retry, Starter};
use crate::tunnel::{ConnectorSpec, Route, SessionSpec, TunnelSpec};

/// Where a connector's tunnel gets its sessions.
pub struct LinkSource {
    pub starter: Starter,
    /// The way to the connector itself.
    pub route: Route,
    pub spec: SessionSpec,
    options: Options,
    /// The sessions that have found no connector, or lost theirs. Using those again, one that keeps failing costs none.
    unused: Mutex<Vec<Arc<Session>>>,
}

impl LinkSource {
    pub fn new(tunnel: &TunnelSpec, spec: ConnectorSpec, launcher: Launcher) -> Self {
        Self {
            starter: Starter::new(launcher, tunnel.target.clone(), ContainerChoice::Any),
            route: tunnel.route(spec.address()),
            spec: spec.sessions,
            options: tunnel.session_options(),
            unused: Mutex::default(),
        }
    }

    /// How many sessions the user has asked for.
    pub fn session_count(&self) -> usize {
        self.spec.sessions.least()
    }

    /// Keeps a session for the next link.
    pub fn keep(&self, session: Arc<Session>) {
        self.unused.lock().push(session);
    }

    /// Gives a session for a tunnel's first link. For a new one, the target is looked up afresh.
    pub async fn first_session(&self) -> Result<Arc<Session>, Failure> {
        if let Some(unused) = self.take_unused() {
            return Ok(unused);
        }
        self.starter.finder().invalidate();
        match self.starter.start(Retry::WhileThrottled, async |node| Ok(self.plan(node))).await {
            // A session without smux dials as it opens.
            Err(Failure { kind: Kind::Destination, .. }) => Err(no_connector(&self.route)),
            outcome => outcome.map(Arc::new),
        }
    }

    /// Gives a further session, on the node of the first. Any that are unused are on that one.
    pub async fn further_session(&self, node: &str, priority: Priority) -> Result<Arc<Session>, Failure> {
        if let Some(unused) = self.take_unused() {
            return Ok(unused);
        }
        let plan = || Launch { priority, ..self.plan(node.to_owned()) };
        retry_throttled(|| self.starter.start_on_known_node(plan())).await.map(Arc::new)
    }

    fn take_unused(&self) -> Option<Arc<Session>> {
        let mut unused = self.unused.lock();
        unused.retain(|session| session.can_open());
        unused.pop()
    }

    fn plan(&self, node: String) -> Launch {
        Launch::new(SessionOrigin::Request(self.spec.request(node, &self.route.destination)), self.options)
    }
}
