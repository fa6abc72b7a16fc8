//! The state that a websocket's task shares with its handles.

use std::collections::HashMap;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use crate::base::clock;
use crate::protocol::{End, SessionState, StreamId, Streams};

/// The protocol's state behind a lock. `P` is a session's [`SessionState`], or any other owner of streams.
pub struct Shared<P: ?Sized = SessionState> {
    /// The signal for the session's owner to take a new snapshot.
    pub changed: Arc<Notify>,
    state: Mutex<SharedState<P>>,
}

/// What is behind the lock.
pub struct SharedState<P: ?Sized = SessionState> {
    pub link_lost_at: Option<Instant>,
    pub stream_signals: HashMap<StreamId, Arc<Notify>>,
    pub driver: Option<Waker>,
    /// Whether the owner has dropped its handle, so no more streams will be opened.
    released: bool,
    pub protocol: P,
}

impl<P> Shared<P> {
    pub fn new(protocol: P, changed: Arc<Notify>) -> Arc<Self> {
        let state = SharedState {
            link_lost_at: None,
            stream_signals: HashMap::new(),
            driver: None,
            released: false,
            protocol,
        };
        Arc::new(Self { changed, state: Mutex::new(state) })
    }
}

impl<P: ?Sized> Shared<P> {
    pub fn lock(&self) -> MutexGuard<'_, SharedState<P>> {
        self.state.lock()
    }
}

impl Shared {
    pub fn release(&self) {
        let mut state = self.lock();
        state.released = true;
        state.wake_driver();
    }

    pub fn set_link_lost(&self, lost: bool) {
        let now = clock::now();
        let mut state = self.lock();
        if lost {
            state.link_lost_at = Some(now);
            state.protocol.handle_disconnected(now);
        } else {
            state.link_lost_at = None;
            state.protocol.handle_connected(now);
        }
        self.changed.notify_one();
    }

    pub fn end(&self, end: End) {
        let mut state = self.lock();
        state.protocol.handle_end(clock::now(), end);
        state.wake_streams();
        self.changed.notify_one();
    }

    /// Serves the streams while there is no link, and returns when nobody has any more use for the session.
    pub async fn finished(&self) {
        std::future::poll_fn(|cx| {
            let mut state = self.lock();
            state.driver = Some(cx.waker().clone());
            state.protocol.handle_disconnected(clock::now());
            state.wake_streams();
            if state.is_finished() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}

impl<P: AsMut<Streams> + ?Sized> SharedState<P> {
    /// Whether every stream has ended, and there will be no more.
    pub fn is_finished(&mut self) -> bool {
        let streams = self.protocol.as_mut();
        (self.released || streams.is_spent()) && streams.live() == 0
    }

    pub fn wake_driver(&mut self) {
        if let Some(driver) = self.driver.take() {
            driver.wake();
        }
    }

    pub fn wake_streams(&mut self) {
        for id in self.protocol.as_mut().drain_changed() {
            if let Some(signal) = self.stream_signals.get(&id) {
                signal.notify_waiters();
            }
        }
    }
}
