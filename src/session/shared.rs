//! The state that a session's task shares with its handles.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::{Instant, SystemTime};

use tokio::sync::Notify;

use crate::protocol::{Client, End, Options, StreamId};

#[derive(Debug)]
pub struct Shared {
    state: Mutex<State>,
    /// Tells the owner of the session to look at it again.
    pub changed: Arc<Notify>,
}

#[derive(Debug)]
pub struct State {
    pub client: Client,
    pub link_lost_at: Option<Instant>,
    pub stream_signals: HashMap<StreamId, Arc<Notify>>,
    pub driver: Option<Waker>,
    /// The owner has dropped its handle, so no more streams will be opened.
    released: bool,
}

impl Shared {
    pub fn new(options: Options, changed: Arc<Notify>) -> Self {
        let unix_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let client = Client::new(options, Instant::now(), unix_ms, uuid::Uuid::new_v4().as_u64_pair().1);
        let state = State {
            client,
            link_lost_at: None,
            stream_signals: HashMap::new(),
            driver: None,
            released: false,
        };
        Self { state: Mutex::new(state), changed }
    }

    /// Ignores poisoning, because the session has to be ended after a panic too.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn release(&self) {
        let mut state = self.lock();
        state.released = true;
        state.wake_driver();
    }

    pub fn set_link_lost(&self, lost: bool) {
        let (mut state, now) = (self.lock(), Instant::now());
        state.link_lost_at = lost.then_some(now);
        if lost {
            state.client.handle_disconnected(now);
        } else {
            state.client.handle_connected(now);
        }
        self.changed.notify_one();
    }

    pub fn end(&self, end: End) {
        let mut state = self.lock();
        state.client.handle_end(Instant::now(), end);
        state.wake_streams();
        self.changed.notify_one();
    }

    /// Resolves when nobody has any more use for the session. For when there is no link to drive.
    pub async fn unwanted(&self) {
        std::future::poll_fn(|cx| {
            let mut state = self.lock();
            state.driver = Some(cx.waker().clone());
            let is_unwanted = state.is_unwanted() || (state.released && state.stream_signals.is_empty());
            if is_unwanted { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
        })
        .await;
    }
}

impl State {
    /// Whether every stream has ended, and there will be no more.
    pub fn is_unwanted(&self) -> bool {
        let streams = self.client.streams();
        (self.released || streams.is_spent()) && streams.live() == 0
    }

    pub fn wake_driver(&mut self) {
        if let Some(driver) = self.driver.take() {
            driver.wake();
        }
    }

    pub fn wake_streams(&mut self) {
        for id in self.client.streams_mut().drain_changed() {
            if let Some(signal) = self.stream_signals.get(&id) {
                signal.notify_waiters();
            }
        }
    }
}
