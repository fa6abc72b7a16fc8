//! What the timing of the agent's output says about output that has yet to come.
//!
//! When the last messages of a burst are lost or held back, no gap in the numbers shows it. The sizes and dates of
//! those that do arrive are then the only evidence that silence is not the destination's.

use std::time::{Duration, Instant};

use super::message::{MAX_DATA, Message};

/// The delay, beyond the least seen, that marks a message as a resend.
const RESEND_DELAY: Duration = Duration::from_millis(250);
/// The fraction that the agent's clock is assumed to lose, so that its drift, or a correction, is soon forgotten.
const CLOCK_DRIFT: f64 = 0.01;
/// How long a resend may take to come. The agent resends its oldest message at most 1.1 s after it last did.
const RESEND_TIME: Duration = Duration::from_millis(1500);
/// The time within which the output that was queued behind a full message follows it.
const QUEUE_TIME: Duration = Duration::from_millis(250);
/// The least age of a message that an ending agent may have given up on. It waits 2 s for acknowledgements.
const GIVEN_UP_AGE: Duration = Duration::from_millis(1500);

/// A record of when output has arrived, and of how late it was.
#[derive(Debug)]
pub struct OutputTiming {
    /// When the least delayed message arrived, and when it was made by the agent's clock.
    least_delayed: Option<(Instant, u64)>,
    last_output: Instant,
    last_was_full: bool,
    /// Until when a resend may be on its way.
    resends_expected_until: Instant,
    /// Until when a close of the channel could mean that the agent gave up resending.
    final_output_unsure_until: Instant,
}

impl OutputTiming {
    pub fn new(now: Instant) -> Self {
        Self {
            least_delayed: None,
            last_output: now,
            last_was_full: false,
            resends_expected_until: now,
            final_output_unsure_until: now,
        }
    }

    /// Notes an output message. `is_new` is false for a copy of one that has arrived before.
    pub fn on_output(&mut self, now: Instant, message: &Message, is_new: bool) {
        let delay = self.delay(now, message.created_ms);
        if delay > RESEND_DELAY {
            self.expect_resends(now);
        }
        if is_new {
            self.last_output = now;
            self.last_was_full = message.payload.bytes.len() >= MAX_DATA;
            self.final_output_unsure_until = if delay > GIVEN_UP_AGE { now + RESEND_TIME } else { now };
        }
    }

    /// Notes that output may have been lost just now.
    pub fn expect_resends(&mut self, now: Instant) {
        self.resends_expected_until = now + RESEND_TIME;
    }

    /// Notes a new link, after a time in which all output was lost.
    pub fn on_resumed(&mut self, now: Instant) {
        self.expect_resends(now);
        self.final_output_unsure_until = now + RESEND_DELAY;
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
    pub fn may_lack_final_output(&self, now: Instant) -> bool {
        now < self.final_output_unsure_until
    }

    /// How much longer a message took than the least delayed one.
    fn delay(&mut self, now: Instant, created_ms: u64) -> Duration {
        let (arrived, created) = *self.least_delayed.get_or_insert((now, created_ms));
        let passed_for_agent = (now - arrived).mul_f64(1.0 - CLOCK_DRIFT);
        let expected_ms = created.saturating_add(passed_for_agent.as_millis() as u64);
        if created_ms >= expected_ms {
            self.least_delayed = Some((now, created_ms));
        }
        Duration::from_millis(expected_ms.saturating_sub(created_ms))
    }
}
