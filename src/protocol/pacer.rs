//! Keeps data messages under the gateway's limit of about 1,000 a second.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The steady rate, in messages a second.
pub const RATE: u32 = 940;
const INTERVAL: Duration = Duration::from_nanos(1_000_000_000_u64.div_ceil(RATE as u64));
/// The most messages that go at once.
pub const BURST: u32 = 24;
/// The most messages in any one second, bursts included.
const MAX_PER_SECOND: usize = 950;
const SECOND: Duration = Duration::from_secs(1);

/// How many messages a paced sender waits to be allowed, in order to wake and write less often.
#[derive(Clone, Copy)]
pub enum WakeBatch {
    /// For when a query may be among those that wait.
    Short = 4,
    /// For one stream alone. The rest of the burst makes up for a timer that is late.
    Long = 18,
}

/// A leaky bucket, with a hard limit on each second beside it.
#[derive(Debug)]
pub struct Pacer {
    /// When everything sent so far would have gone, at exactly [`RATE`].
    drained_at: Instant,
    /// When each message of the last second went.
    sent_at: VecDeque<Instant>,
}

impl Pacer {
    pub fn new(now: Instant) -> Self {
        Self { drained_at: now, sent_at: VecDeque::new() }
    }

    pub fn allows(&self, now: Instant) -> bool {
        self.wait_for(1, now).is_zero()
    }

    pub fn on_send(&mut self, now: Instant) {
        self.drained_at = self.drained_at.max(now) + INTERVAL;
        while self.sent_at.pop_front_if(|at| *at + SECOND <= now).is_some() {}
        self.sent_at.push_back(now);
    }

    /// When to wake in order to send something that falls due at `due`.
    pub fn wake_for(&self, due: Instant, batch: WakeBatch) -> Instant {
        if self.allows(due) { due } else { due + self.wait_for(batch as u32, due) }
    }

    /// The time from `now` until the rate allows `count` messages together, and the last second has room for more.
    fn wait_for(&self, count: u32, now: Instant) -> Duration {
        let for_rate = self.drained_at.saturating_duration_since(now + INTERVAL * (BURST - count));
        if self.sent_at.len() < MAX_PER_SECOND {
            return for_rate;
        }
        let for_room = (self.sent_at[0] + SECOND).saturating_duration_since(now);
        for_rate.max(for_room)
    }
}
