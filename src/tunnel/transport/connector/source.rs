//! Starts the sessions that lead to a connector's port.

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
}

impl LinkSource {
    pub fn new(tunnel: &TunnelSpec, spec: ConnectorSpec, launcher: Launcher) -> Self {
        Self {
            starter: Starter::new(launcher, tunnel.target.clone(), ContainerChoice::Any),
            route: tunnel.route(spec.address()),
            spec: spec.sessions,
            options: tunnel.session_options(),
        }
    }

    /// How many sessions the user has asked for.
    pub fn session_count(&self) -> usize {
        self.spec.sessions.least()
    }

    /// Looks the target up afresh, and starts a session on it.
    pub async fn start_first(&self) -> Result<Session, Failure> {
        self.starter.finder().invalidate();
        match self.starter.start(Retry::WhileThrottled, async |node| Ok(self.plan(node))).await {
            // A session without smux dials as it opens.
            Err(Failure { kind: Kind::Destination, .. }) => Err(no_connector(&self.route)),
            outcome => outcome,
        }
    }

    /// Starts a further session, on the node of the first.
    pub async fn start_on(&self, node: &str, priority: Priority) -> Result<Session, Failure> {
        let plan = || Launch { priority, ..self.plan(node.to_owned()) };
        retry_throttled(|| self.starter.start_on_known_node(plan())).await
    }

    fn plan(&self, node: String) -> Launch {
        Launch::new(SessionOrigin::Request(self.spec.request(node, &self.route.destination)), self.options)
    }
}
