//! One SSM session: a task that owns its websocket, and handles through which others use it.
//!
//! The protocol's state sits behind one lock. Handles change it and wake the task, and the task changes it
//! and wakes them.

mod driver;
mod instance_connect;
mod launch;
mod link;
mod resume;
mod shared;
mod socket;
mod stream;
mod terminate;

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::aws::ssm::is_charged;
use crate::base::failure::{Failure, Kind};
use crate::protocol::{Agent, End, Framing, Stall};
pub use instance_connect::stream_over_endpoint;
pub use launch::{Grant, Launch, Launcher, SessionOrigin, StartAnswer};
use shared::Shared;
pub use stream::Stream;

/// A handle to an open session. Dropping it lets the session end, once its streams have.
pub struct Session {
    shared: Arc<Shared>,
    node: String,
    id: String,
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

impl Session {
    /// The id of the node that the session is on.
    pub fn node(&self) -> &str {
        &self.node
    }

    /// The id that AWS has given it.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether a stream that was opened now could work.
    pub fn can_open(&self) -> bool {
        let state = self.shared.lock();
        state.protocol.end().is_none() && !state.protocol.streams().is_spent()
    }

    /// The round trip to the agent.
    pub fn round_trip(&self) -> Duration {
        self.shared.lock().protocol.round_trip()
    }

    /// Waits for a change of the kinds that [`Launch::changed`] is for. That takes the signal, so it is for an only owner.
    pub async fn changed(&self) {
        self.shared.changed.notified().await;
    }

    pub fn open(&self) -> Result<Stream, Failure> {
        let is_full = self.shared.lock().protocol.streams().is_full();
        let stream = if is_full { None } else { Stream::open(self.shared.clone()) };
        stream.ok_or_else(|| Kind::Lost.because("the session can carry no more connections"))
    }

    pub fn snapshot(&self, now: Instant) -> Snapshot {
        let state = self.shared.lock();
        let protocol = &state.protocol;
        let streams = protocol.streams();
        let condition = match (protocol.end(), state.link_lost_at) {
            (Some(end), _) => Condition::Ended { failed: *end != End::Stopped },
            _ if streams.is_spent() => Condition::Spent,
            (_, Some(since)) => Condition::Resuming { since },
            _ if streams.is_full() => Condition::Full,
            _ if protocol.stall(now).is_some_and(Stall::holds_up_new_streams) => Condition::Stalled,
            _ if protocol.is_saturated(now) => Condition::Saturated,
            _ => Condition::Ready,
        };
        Snapshot {
            condition,
            streams: streams.live(),
            mending: protocol.resend_time(),
            refusals_in_a_row: streams.refusals_in_a_row(),
            is_multiplexed: protocol.agent().is_some_and(|agent| agent.framing() == Framing::Smux),
            is_charged: is_charged(&self.node),
        }
    }

    /// Waits until the session has no link. This takes the notifications of changes, so it is for an only owner.
    pub async fn link_lost(&self) {
        while self.shared.lock().link_lost_at.is_none() {
            self.changed().await;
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
