//! Keeps data messages under the gateway's limit of about 1,000 a second.

use std::time::{Duration, Instant};

/// With [`BURST`], no second ever holds more than 950 messages.
pub const RATE: u32 = 940;
const BURST: u32 = 10;
const INTERVAL: Duration = Duration::from_nanos(1_000_000_000_u64.div_ceil(RATE as u64));

/// A sender that is held back sleeps until it may send this many, to wake and write less often.
const BATCH: u32 = 5;

#[derive(Debug)]
pub struct Pacer {
    /// When everything sent so far would have gone, at exactly [`RATE`].
    paid_until: Instant,
}

impl Pacer {
    pub fn new(now: Instant) -> Self {
        Self { paid_until: now }
    }

    pub fn allows(&self, now: Instant) -> bool {
        self.paid_until <= now + INTERVAL * (BURST - 1)
    }

    pub fn on_send(&mut self, now: Instant) {
        self.paid_until = self.paid_until.max(now) + INTERVAL;
    }

    /// When to wake in order to send something that falls due at `due`.
    pub fn wake_for(&self, due: Instant) -> Instant {
        if self.allows(due) { due } else { self.paid_until - INTERVAL * (BURST - BATCH) }
    }
}
