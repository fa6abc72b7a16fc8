//! The state of one end of a connector's tunnel, behind the lock that its links and its streams share.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::base::clock;
use crate::protocol::End;
use crate::protocol::connector::{
    LinkId, Multiplexer, Outcome, Role, StreamId, StreamState, Subject, Violation,
};

/// A multiplexer, with the means to wait for it. Handles change it, and [`Self::run`] acts on that and wakes them.
pub struct Hub {
    state: Mutex<HubState>,
    /// The signal for [`Self::run`].
    touched: Notify,
    /// A signal for whenever a link comes, goes, stops working or starts to.
    pub links_changed: Notify,
}

/// What is behind the lock.
pub struct HubState {
    pub multiplexer: Multiplexer,
    pub end: Option<End>,
    /// They are in order, so that an end wakes them in the same way in every run of a test.
    signals: BTreeMap<Subject, Arc<Notify>>,
}

/// A handle to one link. Dropping it removes the link.
pub struct LinkHandle {
    hub: Arc<Hub>,
    pub id: LinkId,
}

/// A handle to one stream, with what both ends do to it. Dropping it abandons the stream.
pub struct StreamHandle {
    pub hub: Arc<Hub>,
    pub id: StreamId,
}

impl Hub {
    pub fn new(role: Role) -> Arc<Self> {
        let state = HubState { multiplexer: Multiplexer::new(role), end: None, signals: BTreeMap::new() };
        Arc::new(Self { state: Mutex::new(state), touched: Notify::new(), links_changed: Notify::new() })
    }

    /// Moves data from the streams to the links, and runs the timers, until the hub has ended.
    pub async fn run(&self) {
        let mut timer = pin!(sleep(Duration::ZERO));
        let mut known_condition = Vec::new();
        loop {
            let deadline = {
                let mut state = self.state.lock();
                if state.end.is_some() {
                    return;
                }
                let deadline = state.multiplexer.advance(clock::now());
                state.wake_changed();
                let condition = state.multiplexer.bond.condition();
                if condition != known_condition {
                    known_condition = condition;
                    self.links_changed.notify_waiters();
                }
                deadline
            };
            if let Some(deadline) = deadline {
                timer.as_mut().reset(deadline.into());
            }
            tokio::select! {
                biased;
                () = self.touched.notified() => {}
                () = &mut timer, if deadline.is_some() => {}
            }
        }
    }

    /// Ends every stream. What has arrived in order can still be read.
    pub fn end(&self, end: End) {
        self.change(|state| state.end_with(end));
    }

    pub fn look<T>(&self, look: impl FnOnce(&HubState) -> T) -> T {
        look(&self.state.lock())
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut HubState) -> T) -> T {
        self.touched.notify_one();
        change(&mut self.state.lock())
    }

    /// Waits until `check` gives something. It is tried whenever its `subject` changes, and when the hub ends.
    pub async fn until<T>(&self, subject: Subject, mut check: impl FnMut(&mut HubState) -> Option<T>) -> T {
        let signal = self.state.lock().signals.entry(subject).or_default().clone();
        loop {
            let signalled = signal.notified();
            if let Some(outcome) = check(&mut self.state.lock()) {
                return outcome;
            }
            signalled.await;
        }
    }

    /// The same for a `check` that takes something, which [`Self::run`] must then act on.
    pub async fn take<T>(&self, subject: Subject, check: impl FnMut(&mut HubState) -> Option<T>) -> T {
        let taken = self.until(subject, check).await;
        self.touched.notify_one();
        taken
    }

    pub fn add_link(self: &Arc<Self>) -> LinkHandle {
        let id = self.change(|state| state.multiplexer.bond.add_link(clock::now()));
        LinkHandle { hub: self.clone(), id }
    }
}

impl HubState {
    fn end_with(&mut self, end: End) {
        self.end.get_or_insert(end);
        for signal in self.signals.values() {
            signal.notify_waiters();
        }
    }

    fn end_by(&mut self, violation: Violation) {
        self.end_with(End::Failed(format!("the other end broke the connector's protocol: {violation}")));
    }

    fn wake_changed(&mut self) {
        for subject in self.multiplexer.drain_changed() {
            if let Some(signal) = self.signals.get(&subject) {
                signal.notify_waiters();
            }
        }
    }
}

impl LinkHandle {
    pub fn receive(&self, bytes: &[u8]) {
        self.hub.change(|state| {
            if state.end.is_none()
                && let Err(violation) = state.multiplexer.handle_bytes(clock::now(), self.id, bytes)
            {
                state.end_by(violation);
            }
        });
    }

    /// Waits for bytes to write.
    pub async fn next_transmit(&self) -> Bytes {
        let take = |state: &mut HubState| state.multiplexer.bond.poll_transmit(clock::now(), self.id);
        self.hub.take(Subject::Link(self.id), take).await
    }

    pub async fn hub_ended(&self) {
        self.hub.until(Subject::Link(self.id), |state| state.end.as_ref().map(drop)).await;
    }

    /// Passes on what the link's session knows.
    pub fn set_session(&self, round_trip: Duration, is_down: bool) {
        self.hub.change(|state| {
            state.multiplexer.bond.handle_session(clock::now(), self.id, round_trip, is_down)
        });
    }
}

impl Drop for LinkHandle {
    fn drop(&mut self) {
        self.hub.change(|state| {
            state.multiplexer.bond.remove_link(self.id);
            state.signals.remove(&Subject::Link(self.id));
        });
    }
}

impl StreamHandle {
    pub fn look<T>(&self, look: impl FnOnce(&StreamState) -> T) -> T {
        self.hub.look(|state| look(state.multiplexer.streams.get(self.id)))
    }

    /// Waits until something `holds` of the stream, or the other end has released it, or the hub has ended.
    pub async fn until(&self, holds: impl Fn(&StreamState) -> bool) {
        let check = |state: &mut HubState| {
            let stream = state.multiplexer.streams.get(self.id);
            (holds(stream) || stream.outcome.is_some() || state.end.is_some()).then_some(())
        };
        self.hub.until(Subject::Stream(self.id), check).await;
    }

    /// Releases the stream, with an outcome that follows its queued data.
    pub fn conclude(self, outcome: Outcome) {
        self.hub.change(|state| state.multiplexer.streams.conclude(self.id, outcome));
    }

    /// Queues data, or returns false if the stream takes no more.
    pub fn write(&self, data: &[u8]) -> bool {
        self.hub.change(|state| state.end.is_none() && state.multiplexer.streams.write(self.id, data))
    }

    /// The next data, or `None` once no more will come. It is safe to cancel.
    pub async fn read(&self) -> Option<Bytes> {
        self.until(|stream| stream.has_unread() || stream.has_peer_ended || stream.has_peer_left).await;
        self.hub.change(|state| {
            let read = state.multiplexer.streams.read(self.id);
            read.inspect_err(|&violation| state.end_by(violation)).ok()?
        })
    }
}

impl Drop for StreamHandle {
    fn drop(&mut self) {
        self.hub.change(|state| {
            state.multiplexer.streams.release(self.id);
            state.signals.remove(&Subject::Stream(self.id));
        });
    }
}
