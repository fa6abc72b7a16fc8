//! The sessions behind one route.
//!
//! AWS caps each session near 1 MB/s, and a query on it waits behind a download. Sessions add up, though, so
//! a pool gives each connection the least busy of several. `members` knows which that is, and `keeper` decides
//! when to start more.

mod keeper;
mod members;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Notify, mpsc, oneshot};

use super::route::Route;
use crate::failure::{Failure, Kind};
use crate::session::{Launcher, Session, Stream};
use keeper::Keeper;

/// A handle to the task that keeps the sessions. Once it is dropped, they end as their streams do.
#[derive(Debug)]
pub struct Pool {
    requests: mpsc::UnboundedSender<Request>,
    state_changed: Arc<Notify>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Sessions {
    /// One, and another whenever all are saturated.
    #[default]
    AsNeeded,
    Exactly(usize),
}

#[derive(Debug, Default)]
pub struct Status {
    pub state: State,
    /// Whether input that has been taken from clients may not have reached the destination yet.
    pub is_delivering: bool,
    /// Why no session could be started, while connections are waiting for one.
    pub waiting_because: Option<Failure>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    /// The next connection starts one.
    #[default]
    NoSession,
    Connecting,
    WaitingForTarget,
    Ready,
    /// At least one session has lost its link.
    Resuming,
}

enum Request {
    Wait(Waiter),
    Status(oneshot::Sender<Status>),
}

struct Waiter {
    since: Instant,
    patience: Duration,
    reply: Reply,
}

enum Reply {
    Ready(oneshot::Sender<Result<(), Failure>>),
    Stream(oneshot::Sender<Result<Stream, Failure>>),
}

impl Pool {
    pub fn new(route: Route, launcher: Launcher) -> Self {
        // Each request belongs to a connection, and those are bounded.
        let (requests, inbox) = mpsc::unbounded_channel();
        let state_changed = Arc::<Notify>::default();
        launcher.scope.clone().spawn(Keeper::new(route, launcher).run(inbox, state_changed.clone()));
        Self { requests, state_changed }
    }

    /// Returns once a session is usable, and any others have opened or failed. Failures that may pass are
    /// retried for as long as `patience`.
    pub async fn ready(&self, patience: Duration) -> Result<(), Failure> {
        self.ask(patience, Reply::Ready).await
    }

    /// Opens a stream on the least busy session, and waits for a new one only if none is usable.
    pub async fn open(&self, patience: Duration) -> Result<Stream, Failure> {
        self.ask(patience, Reply::Stream).await
    }

    pub async fn status(&self) -> Status {
        let (reply, answer) = oneshot::channel();
        let _ = self.requests.send(Request::Status(reply));
        answer.await.unwrap_or_default()
    }

    pub async fn state_changed(&self) {
        self.state_changed.notified().await;
    }

    async fn ask<T>(
        &self,
        patience: Duration,
        wrap: fn(oneshot::Sender<Result<T, Failure>>) -> Reply,
    ) -> Result<T, Failure> {
        let (reply, answer) = oneshot::channel();
        let _ =
            self.requests.send(Request::Wait(Waiter { since: Instant::now(), patience, reply: wrap(reply) }));
        answer.await.unwrap_or_else(|_| Err(Kind::Lost.because("the tunnel is closing")))
    }
}

impl Sessions {
    const MOST_AS_NEEDED: usize = 4;
    const MOST: usize = 16;

    pub fn parse(text: &str) -> Result<Self, String> {
        let count = text.parse().ok().filter(|count| (1..=Self::MOST).contains(count));
        count.map(Self::Exactly).ok_or_else(|| format!("{text:?} is not a number from 1 to {}", Self::MOST))
    }

    fn least(self) -> usize {
        if let Self::Exactly(count) = self { count } else { 1 }
    }

    fn most(self) -> usize {
        if let Self::Exactly(count) = self { count } else { Self::MOST_AS_NEEDED }
    }
}

impl Waiter {
    fn wants_stream(&self) -> bool {
        matches!(self.reply, Reply::Stream(_))
    }

    fn answer(self, session: Result<&Session, Failure>) {
        let spent = || Kind::Lost.because("the session can carry no more connections");
        match self.reply {
            Reply::Ready(reply) => drop(reply.send(session.map(drop))),
            Reply::Stream(reply) => {
                drop(reply.send(session.and_then(|session| session.open().ok_or_else(spent))))
            }
        }
    }
}
