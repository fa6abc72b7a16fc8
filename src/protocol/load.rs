//! Tells when a session is moving about as much as it can.
//!
//! Both ends limit messages and not bytes, so a busy database with small replies counts as a download does.

use std::time::{Duration, Instant};

/// The messages a second that count as saturation. The agent manages 700 to 850, and less on a small instance.
const SATURATED_RATE: f64 = 500.0;
/// The sampling period: long enough that a burst of a hundred kilobytes isn't worth another session.
const SAMPLE: Duration = Duration::from_millis(250);
const VALID_FOR: Duration = Duration::from_millis(500);

/// A count of a session's messages, taken over short samples.
#[derive(Debug)]
pub struct Load {
    /// When the present sample began.
    since: Instant,
    /// The number of messages in each [`Direction`].
    counts: [u32; 2],
    saturated_until: Instant,
}

#[derive(Debug, Clone, Copy)]
pub enum Direction {
    Sent,
    Received,
}

impl Load {
    pub fn new(now: Instant) -> Self {
        Self { since: now, counts: [0; 2], saturated_until: now }
    }

    /// Counts a message, and returns whether it made the session saturated.
    pub fn on_message(&mut self, now: Instant, direction: Direction) -> bool {
        let elapsed = now - self.since;
        let was_saturated = self.is_saturated(now);
        if elapsed >= SAMPLE {
            let threshold = SATURATED_RATE * elapsed.as_secs_f64();
            if self.counts.iter().any(|&count| f64::from(count) >= threshold) {
                self.saturated_until = now + VALID_FOR;
            }
            self.since = now;
            self.counts = [0; 2];
        }
        self.counts[direction as usize] += 1;
        !was_saturated && self.is_saturated(now)
    }

    pub fn is_saturated(&self, now: Instant) -> bool {
        now < self.saturated_until
    }
}
