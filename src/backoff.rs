//! Pauses between attempts.

use std::time::Duration;

/// Doubles up to a limit, with jitter so that clients cut off together don't come back together.
#[derive(Debug, Clone)]
pub struct Backoff {
    first: Duration,
    next: Duration,
    limit: Duration,
}

impl Backoff {
    pub const fn new(first: Duration, limit: Duration) -> Self {
        Self { first, next: first, limit }
    }

    /// For calls to AWS that a connection is waiting on.
    pub const fn brisk() -> Self {
        Self::new(Duration::from_millis(250), Duration::from_secs(3))
    }

    pub fn pause(&mut self) -> Duration {
        let pause = self.next.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.next = (self.next * 2).min(self.limit);
        pause
    }

    pub fn reset(&mut self) {
        self.next = self.first;
    }
}
