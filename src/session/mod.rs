//! One SSM session: a task that owns its websocket, and handles through which others use it.
//!
//! The protocol's state sits behind one lock. Handles change it and wake the task, and the task changes it
//! and wakes them. No bytes queue anywhere else, so the protocol's bounds are the only ones.

mod driver;
mod link;
mod resume;
mod shared;
mod stream;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Notify, oneshot};

use crate::aws::Aws;
use crate::aws::ssm::{SessionRequest, Ticket};
use crate::aws::targets::{Finder, Target};
use crate::backoff::retry;
use crate::failure::{Failure, Kind};
use crate::protocol::{Agent, End, Options};
use crate::scope::Scope;
use driver::Driver;
use shared::Shared;
pub use stream::Stream;

/// Dropping this lets the session end, once its streams have.
#[derive(Debug)]
pub struct Session {
    shared: Arc<Shared>,
}

/// All that it takes to start a session, apart from the request.
#[derive(Debug, Clone)]
pub struct Launcher {
    pub aws: Aws,
    pub options: Options,
    /// Stopping this ends the session, streams or no streams.
    pub scope: Scope,
}

pub enum Origin {
    Request(SessionRequest),
    /// Another program has called `StartSession`.
    Granted(Grant),
}

pub struct Grant {
    pub target: String,
    pub id: String,
    pub ticket: Ticket,
    /// With no credentials, the session can't be resumed, and is ended only in-band.
    pub can_call_aws: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Ready,
    /// It works, but a new stream would have to share what little it has.
    Saturated,
    /// A new stream would be stuck behind a slow reader or a stalled destination.
    Stalled,
    Resuming {
        outage: Duration,
    },
    /// It can take no more streams, but is still serving those it has.
    Spent,
    Ended,
}

impl Launcher {
    /// Returns when the handshake is done. `changed` is notified whenever the session loses or regains its
    /// link, becomes saturated, loses a stream, or ends.
    pub async fn start(&self, origin: Origin, changed: Arc<Notify>) -> Result<Session, Failure> {
        // The handle comes first, so that dropping this future ends whatever session it got as far as.
        let session = Session { shared: Arc::new(Shared::new(self.options, changed)) };
        let (opened, opening) = oneshot::channel();
        self.scope.spawn_with_clean_up(Driver::new(self, session.shared.clone(), opened).run(origin));
        opening
            .await
            .unwrap_or_else(|_| Err(Kind::Lost.because("stopped while the session was starting")))?;
        Ok(session)
    }

    /// For one session with no pool. Failures that may pass are retried for as long as `patience`.
    pub async fn start_on(
        &self,
        target: &Target,
        request: &SessionRequest,
        patience: Duration,
    ) -> Result<Session, Failure> {
        let start = |target| {
            self.start(Origin::Request(SessionRequest { target, ..request.clone() }), Arc::default())
        };
        let finder = Finder::new(self.aws.clone(), target.clone());
        retry(patience, || finder.with_node(start)).await
    }
}

impl Session {
    /// Returns `None` if the session is [spent](Condition::Spent).
    pub fn open(&self) -> Option<Stream> {
        Stream::open(&self.shared)
    }

    pub fn condition(&self, now: Instant) -> Condition {
        let state = self.shared.lock();
        match state.link_lost_at {
            _ if state.client.end().is_some() => Condition::Ended,
            _ if state.client.streams().is_spent() => Condition::Spent,
            Some(since) => Condition::Resuming { outage: now - since },
            None if state.client.is_stalled(now) => Condition::Stalled,
            None if state.client.is_saturated(now) => Condition::Saturated,
            None => Condition::Ready,
        }
    }

    /// Whether it ended without being asked to.
    pub fn has_failed(&self) -> bool {
        self.end().is_some_and(|end| end != End::Stopped)
    }

    pub fn is_delivering(&self) -> bool {
        self.shared.lock().client.is_delivering()
    }

    pub fn end(&self) -> Option<End> {
        self.shared.lock().client.end().cloned()
    }

    pub fn agent(&self) -> Agent {
        self.shared.lock().client.agent().cloned().unwrap_or_default()
    }

    pub fn streams(&self) -> usize {
        self.shared.lock().client.streams().live()
    }

    pub fn refusals_in_a_row(&self) -> usize {
        self.shared.lock().client.streams().refusals_in_a_row()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.shared.release();
    }
}
