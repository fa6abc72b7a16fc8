//! What the timing of the agent's output says about output that has yet to come.
//!
//! When the last messages of a burst are lost or held back, no gap in the numbers shows it. The sizes and dates of
//! those that do arrive are then the only evidence that silence is not the destination's.

use std::time::{Duration, Instant};

use super::message::{MAX_DATA, Message};

/// A message that took this much longer than the promptest is taken for a resend.
const LATE: Duration = Duration::from_millis(250);
/// The agent's clock is assumed to lose this much, so that its drift, or a correction, is soon forgotten.
const CLOCK_DRIFT: f64 = 0.01;
/// The agent resends its oldest message at most 1.1 s after it last did.
const RESEND_TIME: Duration = Duration::from_millis(1500);
/// A full message means that more was queued behind it, which follows within this time.
const QUEUE_TIME: Duration = Duration::from_millis(250);
/// An agent that is ending waits 2 s for acknowledgements, so it can't yet have given up on a newer message.
const GIVEN_UP_AGE: Duration = Duration::from_millis(1500);

#[derive(Debug)]
pub struct Activity {
    /// When the least delayed message arrived, and when it was made by the agent's clock.
    promptest: Option<(Instant, u64)>,
    last_output: Instant,
    last_was_full: bool,
    /// Until when a resend may be on its way.
    resends_expected_until: Instant,
    /// Until when a close of the channel could mean that the agent gave up resending.
    tail_in_doubt_until: Instant,
}

impl Activity {
    pub fn new(now: Instant) -> Self {
        Self {
            promptest: None,
            last_output: now,
            last_was_full: false,
            resends_expected_until: now,
            tail_in_doubt_until: now,
        }
    }

    /// `is_new` is false for a copy of a message that has arrived before.
    pub fn on_output(&mut self, now: Instant, message: &Message, is_new: bool) {
        let delay = self.delay(now, message.created_ms);
        if delay > LATE {
            self.expect_resends(now);
        }
        if is_new {
            (self.last_output, self.last_was_full) = (now, message.payload.bytes.len() >= MAX_DATA);
            self.tail_in_doubt_until = if delay > GIVEN_UP_AGE { now + RESEND_TIME } else { now };
        }
    }

    /// Notes that output may have been lost just now.
    pub fn expect_resends(&mut self, now: Instant) {
        self.resends_expected_until = now + RESEND_TIME;
    }

    /// Notes a new link, after a time in which all output was lost.
    pub fn on_resumed(&mut self, now: Instant) {
        self.expect_resends(now);
        self.tail_in_doubt_until = now + LATE;
    }

    pub fn last_output(&self) -> Instant {
        self.last_output
    }

    pub fn last_was_full(&self) -> bool {
        self.last_was_full
    }

    /// From when silence means that the agent has nothing to send.
    pub fn idle_from(&self) -> Instant {
        let queue_time = if self.last_was_full { QUEUE_TIME } else { Duration::ZERO };
        self.resends_expected_until.max(self.last_output + queue_time)
    }

    /// Whether a channel that closes now may leave the end of its output unsent.
    pub fn is_tail_in_doubt(&self, now: Instant) -> bool {
        now < self.tail_in_doubt_until
    }

    /// How much longer a message took than the promptest.
    fn delay(&mut self, now: Instant, created_ms: u64) -> Duration {
        let (arrived, created) = *self.promptest.get_or_insert((now, created_ms));
        let expected_ms =
            created.saturating_add((now - arrived).mul_f64(1.0 - CLOCK_DRIFT).as_millis() as u64);
        if created_ms >= expected_ms {
            self.promptest = Some((now, created_ms));
        }
        Duration::from_millis(expected_ms.saturating_sub(created_ms))
    }
}
