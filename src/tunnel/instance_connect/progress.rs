//! How far a connection's input has got, which both of its directions need to know.

use std::sync::{Arc, Weak};

use tokio::sync::watch;

/// This much unconfirmed input may be stuck behind a destination that isn't reading.
const BACKLOG: u64 = 32 * 1024;

pub struct Progress {
    state: watch::Sender<(Input, Option<Arc<()>>)>,
    /// The transport's count of connections with input on its way, which we join by holding it.
    delivering: Weak<()>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Input {
    /// Bytes read from the client.
    pub taken: u64,
    /// Those that the websocket has accepted.
    pub sent: u64,
    /// Those that the endpoint is known to have read.
    pub confirmed: u64,
    pub has_ended: bool,
    /// Nothing has come back since the last of it.
    pub awaiting_reply: bool,
}

impl Progress {
    pub fn new(delivering: Weak<()>) -> Self {
        Self { state: watch::Sender::default(), delivering }
    }

    pub fn input(&self) -> Input {
        self.state.borrow().0
    }

    pub fn note(&self, change: impl FnOnce(&mut Input)) {
        self.state.send_modify(|(input, held)| {
            change(input);
            *held = self.delivering.upgrade().filter(|_| input.is_delivering());
        });
    }

    pub async fn input_ended(&self) {
        let _ = self.state.subscribe().wait_for(|(input, _)| input.has_ended).await;
    }
}

impl Input {
    pub fn is_confirmed(self) -> bool {
        self.confirmed >= self.taken
    }

    pub fn is_backed_up(self) -> bool {
        self.taken.saturating_sub(self.confirmed) >= BACKLOG
    }

    pub fn unsent(self) -> usize {
        (self.taken - self.sent) as usize
    }

    /// Last words that the endpoint has read may still be in its hands, so they get the linger period too.
    fn is_delivering(self) -> bool {
        !self.is_confirmed() || (self.has_ended && self.awaiting_reply)
    }
}
