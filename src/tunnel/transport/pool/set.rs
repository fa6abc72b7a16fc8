//! The pools of one target, and what they share.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Pool;
use super::budget::{Budget, Slot};
use crate::aws::quota::Priority;
use crate::aws::targets::ContainerChoice;
use crate::base::failure::Failure;
use crate::protocol::Options;
use crate::tunnel::transport::session::{Launch, Launcher, Session, SessionOrigin};
use crate::tunnel::transport::starter::{Retry, Starter};
use crate::tunnel::{Destination, Route, SessionSpec, TunnelSpec};

/// How long one look-up of the target serves the new destinations of a proxy.
const LOOK_UP_LIFETIME: Duration = Duration::from_secs(60);
/// How long a session in a budget waits to hear of a dial whose client has left. The agent would try a firewalled
/// destination for over two minutes a connection, and the session could make room for no other meanwhile.
const DIAL_TIME: Duration = Duration::from_secs(10);

/// The source of a target's pools. A session leads to only one destination, so each needs a pool of its own.
pub struct Pools {
    source: Arc<SessionSource>,
}

/// Where all of a target's pools get their sessions, which are on one node.
pub struct SessionSource {
    pub starter: Starter,
    pub spec: SessionSpec,
    options: Options,
    looked_up_at: Mutex<Instant>,
}

impl Pools {
    pub fn new(tunnel: &TunnelSpec, spec: SessionSpec, launcher: Launcher) -> Self {
        let source = SessionSource {
            starter: Starter::new(launcher, tunnel.target.clone(), ContainerChoice::Any),
            spec,
            options: tunnel.session_options(),
            looked_up_at: Mutex::new(Instant::now()),
        };
        Self { source: Arc::new(source) }
    }

    /// Makes a pool. With a `budget`, it shrinks to nothing when it is unused, and without one it stays open.
    pub fn pool(&self, destination: &Destination, budget: Option<Arc<Budget>>) -> Pool {
        Pool::new(destination, &self.source, budget)
    }

    pub fn starter(&self) -> &Starter {
        &self.source.starter
    }
}

impl SessionSource {
    /// Starts a session, which keeps any `slot` until it has been terminated. It sits out throttling.
    pub async fn start(
        &self,
        route: &Route,
        priority: Priority,
        slot: Option<Arc<Slot>>,
        changed: Arc<Notify>,
    ) -> Result<Session, Failure> {
        let plan = async |node| {
            let origin = SessionOrigin::Request(self.spec.request(node, &route.destination));
            let mut launch = Launch::new(origin, self.options);
            launch.priority = priority;
            launch.changed = changed.clone();
            if let Some(slot) = &slot {
                launch.options.dial_time = Some(DIAL_TIME);
                launch.held = Some(slot.clone());
            }
            Ok(launch)
        };
        self.starter.start_to_port(route, Retry::WhileThrottled, plan).await
    }

    /// Makes the next start look the target up again, unless that was done lately.
    pub fn invalidate_old_look_up(&self) {
        let mut looked_up_at = self.looked_up_at.lock();
        if looked_up_at.elapsed() > LOOK_UP_LIFETIME {
            *looked_up_at = Instant::now();
            self.starter.finder().invalidate();
        }
    }
}
