//! The pools of one target, and what they share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::{Pool, PoolState, Sessions};
use crate::aws::targets::{Finder, Target};
use crate::failure::Failure;
use crate::session::{Launcher, Origin, Session};
use crate::tunnel::{Destination, SessionSpec};

/// The time between calls to `StartSession`, once a burst as large as the largest pool has gone out.
const START_INTERVAL: Duration = Duration::from_millis(100);
const START_BURST: u32 = Sessions::MOST as u32;

/// The source of a target's pools. A session leads to only one destination, so each needs a pool of its own.
pub struct Pools {
    starter: Arc<Starter>,
    shared: Mutex<HashMap<Destination, Arc<Pool>>>,
}

/// Starts the sessions of all of a target's pools, on one node and at a limited rate.
pub struct Starter {
    pub finder: Finder,
    pub spec: SessionSpec,
    pub launcher: Launcher,
    /// When all the starts so far would have been made, at exactly one in each [`START_INTERVAL`].
    paced_until: Mutex<Instant>,
}

impl Pools {
    pub fn new(target: Target, spec: SessionSpec, launcher: Launcher) -> Self {
        let (finder, paced_until) = (Finder::new(launcher.aws.clone(), target), Mutex::new(Instant::now()));
        Self { starter: Arc::new(Starter { finder, spec, launcher, paced_until }), shared: Mutex::default() }
    }

    /// Makes a pool that keeps its sessions open while they are unused.
    pub fn dedicated(&self, destination: &Destination) -> Arc<Pool> {
        Pool::new(destination, &self.starter, true).into()
    }

    /// Returns the destination's pool for occasional use, which shrinks to nothing and is then forgotten.
    pub fn shared(&self, destination: &Destination) -> Arc<Pool> {
        let mut pools = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        pools.retain(|_, pool| {
            Arc::strong_count(pool) > 1 || pool.status.borrow().state != PoolState::NoSession
        });
        let new = || Pool::new(destination, &self.starter, false).into();
        pools.entry(destination.clone()).or_insert_with(new).clone()
    }
}

impl Starter {
    pub async fn start(&self, destination: &Destination, changed: Arc<Notify>) -> Result<Session, Failure> {
        let start = async |node| {
            self.take_turn().await;
            self.launcher.start(Origin::Request(self.spec.request(node, destination)), changed.clone()).await
        };
        self.finder.with_node(start).await
    }

    async fn take_turn(&self) {
        let (now, allowance) = (Instant::now(), START_INTERVAL * START_BURST);
        let ahead = {
            let mut paced_until = self.paced_until.lock().unwrap_or_else(PoisonError::into_inner);
            *paced_until = now.max(*paced_until) + START_INTERVAL;
            *paced_until - now
        };
        if ahead > allowance {
            sleep_until(now + (ahead - allowance)).await;
        }
    }
}
