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
use tokio_util::sync::CancellationToken;

use crate::base::failure::{Failure, Kind};
use crate::base::parse;
use crate::tunnel::route::{Destination, NOT_DIALLED, Route};
use crate::tunnel::transport::session::Stream;
use budget::Budget;
use driver::{Driver, Reply, Request};
use policy::{Input, WaiterId, Want};
pub use set::Pools;
use set::Starter;

/// The least time that a connection waits for a session, even one that is not to be retried.
const MIN_HOLD: Duration = Duration::from_secs(60);

/// A handle to the task that keeps the sessions. Once it is dropped, they end as their streams do.
pub struct Pool {
    requests: mpsc::UnboundedSender<Request>,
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
    /// A token that is cancelled once the client has ended its input with nothing sent.
    pub left_empty: CancellationToken,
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
struct Waiting<'a>(&'a Pool, WaiterId);

impl Pool {
    /// Makes a pool. One that shares a `budget` keeps no session that is unused.
    fn new(destination: &Destination, starter: &Arc<Starter>, budget: Option<Arc<Budget>>) -> Self {
        let route = Route { target: starter.finder.target().clone(), destination: destination.clone() };
        // Each request belongs to a connection, and those are bounded.
        let ((requests, inbox), (publisher, status)) =
            (mpsc::unbounded_channel(), watch::channel(PoolStatus::default()));
        starter.launcher.scope.spawn(Driver::new(route, starter.clone(), budget).run(inbox, publisher));
        Self { requests, waiters: AtomicU64::new(0), status, most_sessions: starter.spec.sessions.most() }
    }

    /// Returns once a session is usable, and any others have opened or failed.
    pub async fn ready(&self, retry_for: Duration) -> Result<(), Failure> {
        self.ask(&Wait { retry_for, ..Wait::default() }, Reply::Ready).await
    }

    /// Opens a stream on the least busy session, and waits for a new one only if none is usable.
    pub async fn open(&self, wait: &Wait) -> Result<Stream, Failure> {
        self.ask(wait, Reply::Stream).await
    }

    async fn ask<T>(
        &self,
        wait: &Wait,
        wrap: fn(oneshot::Sender<Result<T, Failure>>) -> Reply,
    ) -> Result<T, Failure> {
        let ((reply, mut answer), id) =
            (oneshot::channel(), WaiterId(self.waiters.fetch_add(1, Ordering::Relaxed)));
        let (reply, _waiting) = (wrap(reply), Waiting(self, id));
        let want = Want {
            needs_stream: matches!(reply, Reply::Stream(_)),
            retry_for: wait.retry_for,
            limit: wait.limit,
        };
        let _ = self.requests.send((Input::Wanted(id, want), Some(reply)));
        let answer = match wait.left_empty.run_until_cancelled(&mut answer).await {
            Some(answer) => answer,
            None => {
                let _ = self.requests.send((Input::Emptied(id), None));
                answer.await
            }
        };
        answer.unwrap_or_else(|_| Err(Kind::Lost.because("the tunnel is closing")))
    }
}

impl Wait {
    /// The wait of a listener's connection, which allows `hold` for a target that isn't online.
    pub fn for_connection(hold: Duration) -> Self {
        Self { retry_for: hold, limit: Some(MIN_HOLD.max(hold)), ..Self::default() }
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let _ = self.0.requests.send((Input::Cancelled(self.1), None));
    }
}

impl Sessions {
    const MOST_AS_NEEDED: usize = 4;
    const MOST: usize = 16;

    pub fn parse(text: &str) -> Result<Self, String> {
        parse::count(text, Self::MOST).map(Self::Exactly)
    }

    fn least(self) -> usize {
        if let Self::Exactly(count) = self { count } else { 1 }
    }

    pub fn most(self) -> usize {
        if let Self::Exactly(count) = self { count } else { Self::MOST_AS_NEEDED }
    }
}
