//! The sessions to one destination.
//!
//! AWS caps each session near 1 MB/s, and a query on it waits behind a download. Sessions add up, though, so
//! a pool gives each connection the least busy of several. `policy` makes the decisions, with no I/O or clock, and
//! `driver` carries them out.

mod budget;
mod driver;
mod members;
mod policy;
mod set;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot, watch};

use crate::base::failure::{Failure, Kind};
use crate::base::parse;
use crate::tunnel::route::{Destination, Route};
use crate::tunnel::transport::session::Stream;
pub use budget::Budget;
use driver::{PoolDriver, PoolRequest, WaiterReply};
use policy::{WaiterId, Want};
pub use set::Pools;
use set::SessionSource;

/// The least time that a connection waits for a session, even one that is not to be retried.
const MIN_CONNECTION_WAIT: Duration = Duration::from_secs(60);

/// A handle to the task that keeps the sessions. Once it is dropped, they end as their streams do.
pub struct Pool {
    requests: mpsc::UnboundedSender<PoolRequest>,
    waiters: AtomicU64,
    pub status: watch::Receiver<PoolStatus>,
    pub most_sessions: usize,
}

/// How long a connection waits for its stream.
#[derive(Clone, Default)]
pub struct Wait {
    /// How long to go on through failures that may pass.
    pub retry_for: Duration,
    /// How long to wait in all, even for an attempt that hangs.
    pub limit: Option<Duration>,
}

/// How many sessions a pool opens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Sessions {
    /// One session, and another whenever all are saturated.
    #[default]
    AsNeeded,
    Exactly(usize),
}

/// What a pool is doing, for display.
#[derive(Debug, Clone, Default)]
pub struct PoolStatus {
    pub state: PoolState,
    /// Why no session could be started, while connections are waiting for one.
    pub waiting_because: Option<Failure>,
}

/// Whether a pool can take a connection, and if not, why.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum PoolState {
    /// There is no session, and the next connection starts one.
    #[default]
    NoSession,
    Connecting,
    WaitingForTarget,
    Ready,
    /// At least one session has lost its link.
    Resuming,
    /// A session is waiting for lost output to be sent again, which will take about this long.
    Mending(Duration),
}

/// Withdraws a waiter when it is dropped, so that a client that has left is never given a stream.
struct Withdrawal<'a> {
    pool: &'a Pool,
    waiter: WaiterId,
}

impl Pool {
    /// Makes a pool. One that shares a `budget` keeps no session that is unused.
    fn new(destination: &Destination, source: &Arc<SessionSource>, budget: Option<Arc<Budget>>) -> Self {
        let target = source.starter.finder().target().clone();
        let route = Route { target, destination: destination.clone() };
        // Each request belongs to a connection, and those are bounded.
        let (requests, inbox) = mpsc::unbounded_channel();
        let (publisher, status) = watch::channel(PoolStatus::default());
        let driver = PoolDriver::new(route, source.clone(), budget);
        source.starter.launcher().scope.spawn(driver.run(inbox, publisher));
        Self { requests, waiters: AtomicU64::new(0), status, most_sessions: source.spec.sessions.most() }
    }

    /// Returns once a session is usable, and any others have opened or failed.
    pub async fn ready(&self, retry_for: Duration) -> Result<(), Failure> {
        self.ask(&Wait { retry_for, limit: None }, WaiterReply::Ready).await
    }

    /// Opens a stream on the least busy session, and waits for a new one only if none is usable.
    pub async fn open(&self, wait: &Wait) -> Result<Stream, Failure> {
        self.ask(wait, WaiterReply::Stream).await
    }

    async fn ask<T>(
        &self,
        wait: &Wait,
        wrap: fn(oneshot::Sender<Result<T, Failure>>) -> WaiterReply,
    ) -> Result<T, Failure> {
        let waiter = WaiterId(self.waiters.fetch_add(1, Ordering::Relaxed));
        let _withdrawal = Withdrawal { pool: self, waiter };
        let (reply, answer) = oneshot::channel();
        let reply = wrap(reply);
        let want = Want {
            needs_stream: matches!(reply, WaiterReply::Stream(_)),
            retry_for: wait.retry_for,
            limit: wait.limit,
        };
        let _ = self.requests.send(PoolRequest::Wait(waiter, want, reply));
        answer.await.unwrap_or_else(|_| Err(Kind::Lost.because("the tunnel is closing")))
    }
}

impl Wait {
    /// The wait of a listener's connection, which allows `retry_for` for a target that isn't online.
    pub fn for_connection(retry_for: Duration) -> Self {
        Self { retry_for, limit: Some(MIN_CONNECTION_WAIT.max(retry_for)) }
    }
}

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        let _ = self.pool.requests.send(PoolRequest::Withdraw(self.waiter));
    }
}

impl Sessions {
    const MOST_AS_NEEDED: usize = 4;
    const MOST: usize = 16;

    pub fn parse(text: &str) -> Result<Self, String> {
        parse::count(text, Self::MOST).map(Self::Exactly)
    }

    pub fn least(self) -> usize {
        if let Self::Exactly(count) = self { count } else { 1 }
    }

    pub fn most(self) -> usize {
        if let Self::Exactly(count) = self { count } else { Self::MOST_AS_NEEDED }
    }
}
