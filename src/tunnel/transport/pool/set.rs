//! The pools of one target, and what they share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::budget::{Budget, Slot};
use super::{Pool, PoolState, PoolStatus};
use crate::aws::net::is_loopback;
use crate::aws::quota::Priority;
use crate::aws::targets::{Finder, Target};
use crate::base::backoff::{retry, retry_throttled};
use crate::base::failure::{Failure, Kind};
use crate::protocol::FORBIDDEN_HOST;
use crate::tunnel::transport::session::{Launcher, Origin, Session};
use crate::tunnel::{Destination, SessionSpec};

/// How long one look-up of the target serves the new destinations of a proxy.
const LOOK_UP_LIFETIME: Duration = Duration::from_secs(60);
/// How long a session in a budget waits to hear of a dial whose client has left. The agent would try a firewalled
/// destination for over two minutes a connection, and the session could make room for no other meanwhile.
const DIAL_TIME: Duration = Duration::from_secs(10);

/// The source of a target's pools. A session leads to only one destination, so each needs a pool of its own.
pub struct Pools {
    starter: Arc<Starter>,
    shared: Mutex<HashMap<Destination, Arc<Pool>>>,
    budget: Arc<Budget>,
}

/// Starts the sessions of all of a target's pools, on one node.
pub struct Starter {
    pub finder: Finder,
    pub spec: SessionSpec,
    pub launcher: Launcher,
    looked_up_at: Mutex<Instant>,
}

impl Pools {
    /// Makes an empty set, whose shared pools have at most `max_shared` sessions between them.
    pub fn new(target: Target, spec: SessionSpec, launcher: Launcher, max_shared: usize) -> Self {
        let finder = Finder::new(launcher.aws.clone(), target);
        let looked_up_at = Mutex::new(Instant::now());
        let starter = Arc::new(Starter { finder, spec, launcher, looked_up_at });
        Self { starter, shared: Mutex::default(), budget: Budget::new(max_shared) }
    }

    /// Makes a pool that keeps its sessions open while they are unused.
    pub fn dedicated(&self, destination: &Destination) -> Arc<Pool> {
        Pool::new(destination, &self.starter, None).into()
    }

    /// Returns the destination's pool for occasional use, which shrinks to nothing and is then forgotten.
    pub fn shared(&self, destination: &Destination) -> Arc<Pool> {
        let mut pools = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        pools.retain(|_, pool| {
            Arc::strong_count(pool) > 1 || pool.status.borrow().state != PoolState::NoSession
        });
        let new = || Pool::new(destination, &self.starter, Some(self.budget.clone())).into();
        pools.entry(destination.clone()).or_insert_with(new).clone()
    }

    pub fn shared_statuses(&self) -> Vec<PoolStatus> {
        let pools = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        pools.values().map(|pool| pool.status.borrow().clone()).collect()
    }

    /// Waits until there are credentials and the target is online. It starts no session.
    pub async fn find_target(&self, retry_for: Duration) -> Result<(), Failure> {
        self.starter.launcher.aws.require_credentials_and_region().await?;
        retry(retry_for, || self.starter.finder.check()).await
    }

    pub fn is_charged(&self) -> bool {
        self.starter.finder.is_charged()
    }

    pub async fn check_target(&self) -> Result<(), Failure> {
        self.starter.finder.invalidate();
        self.starter.finder.check().await
    }
}

impl Starter {
    /// Starts a session, which keeps any `slot` until it has been terminated. It sits out throttling.
    pub async fn start(
        &self,
        destination: &Destination,
        priority: Priority,
        slot: Option<Arc<Slot>>,
        changed: Arc<Notify>,
    ) -> Result<Session, Failure> {
        let mut launcher = self.launcher.clone();
        launcher.options.dial_time = slot.as_ref().map(|_| DIAL_TIME);
        let start = async |node| {
            let origin = Origin::Request(self.spec.request(node, destination));
            launcher.start_holding(slot.clone(), priority, origin, changed.clone()).await
        };
        self.launcher.aws.connect_ahead_of_session().await;
        let session = retry_throttled(|| self.finder.with_node(start)).await?;
        // The agent says so itself only after its handshake, by when the tunnel would have been called ready.
        if session.agent().refuses_loopback() && destination.remote_host().is_some_and(is_loopback) {
            return Err(Kind::Destination.because(format!("forwarding to that address {FORBIDDEN_HOST}")));
        }
        Ok(session)
    }

    /// Makes the next start look the target up again, unless that was done lately.
    pub fn invalidate_old_look_up(&self) {
        let mut looked_up_at = self.looked_up_at.lock().unwrap_or_else(PoisonError::into_inner);
        if looked_up_at.elapsed() > LOOK_UP_LIFETIME {
            *looked_up_at = Instant::now();
            self.finder.invalidate();
        }
    }
}
