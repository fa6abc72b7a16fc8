//! One SSM session: a task that owns its websocket, and handles through which others use it.
//!
//! The protocol's state sits behind one lock. Handles change it and wake the task, and the task changes it
//! and wakes them. No bytes queue anywhere else, so the protocol's bounds are the only ones.

mod driver;
mod endpoint;
mod link;
mod resume;
mod shared;
mod socket;
mod stream;
mod terminate;

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{Notify, oneshot};

use crate::aws::Aws;
use crate::aws::quota::Priority;
use crate::aws::ssm::{SessionRequest, Ticket, is_charged};
use crate::base::failure::{Failure, Kind};
use crate::base::scope::Scope;
use crate::protocol::{Agent, End, Framing, Options, SessionState};
use driver::Driver;
use shared::Shared;
pub use stream::Stream;

/// A handle to an open session. Dropping it lets the session end, once its streams have.
pub struct Session {
    shared: Arc<Shared>,
    is_charged: bool,
}

/// Starts sessions, with one identity and one set of options.
#[derive(Debug, Clone)]
pub struct Launcher {
    pub aws: Aws,
    pub options: Options,
    /// The scope of the sessions' tasks. Stopping it ends them, streams or no streams.
    pub scope: Scope,
}

/// Where a session comes from.
pub enum Origin {
    Request(SessionRequest),
    /// A session that any other call starts. Once begun, the call is awaited even through a stop.
    Call {
        target: String,
        call: BoxFuture<'static, Started>,
    },
    /// A session that another program has started.
    Granted(Grant),
}

/// The answer to a call that starts a session: its id, and the ticket for its first websocket.
pub type Started = Result<(String, Ticket), Failure>;

/// A session that exists at AWS, and the ticket for its first websocket.
pub struct Grant {
    pub target: String,
    pub id: String,
    pub ticket: Ticket,
    /// Whether there are credentials. With none, the session can't be resumed, and is ended only in-band.
    pub can_call_aws: bool,
}

/// A session's state at one moment, for whoever decides where connections go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Snapshot {
    pub condition: Condition,
    pub streams: usize,
    pub refusals_in_a_row: usize,
    pub is_multiplexed: bool,
    /// Whether AWS charges for each session on its node.
    pub is_charged: bool,
    /// About how long its output will be held up by messages that were lost.
    pub mending: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Ready,
    /// The session works, but is moving about as much as it can.
    Saturated,
    /// A new stream would be stuck behind a slow reader or a stalled destination.
    Stalled,
    /// The session takes no more streams until it has delivered the input of those it has.
    Full,
    Resuming {
        since: Instant,
    },
    /// The session can take no more streams, but is still serving those it has.
    Spent,
    /// The session is over. It `failed` if it ended without being asked to.
    Ended {
        failed: bool,
    },
}

impl Launcher {
    /// Starts a session and waits for its handshake. `changed` is notified whenever it loses or regains its
    /// link, becomes saturated, loses a stream, or ends.
    pub async fn start(&self, origin: Origin, changed: Arc<Notify>) -> Result<Session, Failure> {
        self.start_holding((), Priority::Needed, origin, changed).await
    }

    /// [Starts](Self::start) a session that drops `held` only once it is over at AWS, which is after its handle is gone.
    pub async fn start_holding(
        &self,
        held: impl Send + 'static,
        priority: Priority,
        origin: Origin,
        changed: Arc<Notify>,
    ) -> Result<Session, Failure> {
        // The handle comes first, so that dropping this future ends whatever session it got as far as.
        let unix_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let client =
            SessionState::new(self.options, Instant::now(), unix_ms, uuid::Uuid::new_v4().as_u64_pair().1);
        let session =
            Session { shared: Shared::new(client, changed), is_charged: is_charged(origin.target()) };
        let (opened, opening) = oneshot::channel();
        let driver = Driver::new(self, session.shared.clone(), opened).run(origin, priority).boxed();
        self.scope.spawn_with_clean_up(driver.map(|()| drop(held)));
        opening
            .await
            .unwrap_or_else(|_| Err(Kind::Lost.because("stopped while the session was starting")))?;
        Ok(session)
    }
}

impl Origin {
    fn target(&self) -> &str {
        match self {
            Self::Request(SessionRequest { target, .. })
            | Self::Call { target, .. }
            | Self::Granted(Grant { target, .. }) => target,
        }
    }
}

impl Session {
    pub fn open(&self) -> Result<Stream, Failure> {
        let is_full = self.shared.lock().protocol.streams().is_full();
        let stream = if is_full { None } else { Stream::open(self.shared.clone()) };
        stream.ok_or_else(|| Kind::Lost.because("the session can carry no more connections"))
    }

    pub fn snapshot(&self, now: Instant) -> Snapshot {
        let state = self.shared.lock();
        let (client, streams) = (&state.protocol, state.protocol.streams());
        let condition = match (client.end(), state.link_lost_at) {
            (Some(end), _) => Condition::Ended { failed: *end != End::Stopped },
            _ if streams.is_spent() => Condition::Spent,
            (_, Some(since)) => Condition::Resuming { since },
            _ if streams.is_full() => Condition::Full,
            _ if client.is_stalled(now) => Condition::Stalled,
            _ if client.is_saturated(now) => Condition::Saturated,
            _ => Condition::Ready,
        };
        Snapshot {
            condition,
            streams: streams.live(),
            mending: client.mending_time(),
            refusals_in_a_row: streams.refusals_in_a_row(),
            is_multiplexed: client.agent().is_some_and(|agent| agent.framing() == Framing::Smux),
            is_charged: self.is_charged,
        }
    }

    /// Waits until the session has no link. This takes the notifications of changes, so it is for an only owner.
    pub async fn link_lost(&self) {
        while self.shared.lock().link_lost_at.is_none() {
            self.shared.changed.notified().await;
        }
    }

    pub fn end(&self) -> Option<End> {
        self.shared.lock().protocol.end().cloned()
    }

    pub fn agent(&self) -> Agent {
        self.shared.lock().protocol.agent().cloned().unwrap_or_default()
    }

    pub fn set_terminal_size(&self, columns: u16, rows: u16) {
        let mut state = self.shared.lock();
        state.protocol.set_terminal_size(columns, rows);
        state.wake_driver();
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.shared.release();
    }
}
