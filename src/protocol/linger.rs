//! The clock that decides when a stream whose input has ended may be closed.
//!
//! The agent has no half-close: closing a stream also loses whatever reply is still to come. So the close
//! waits until the input has been acknowledged and the stream has then been quiet for a while.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use super::streams::StreamId;

/// A message that took this much longer than the promptest is taken for a resend.
const LATE_MS: u64 = 250;
/// The agent's clock is assumed to lose this much, so that its drift, or a correction, is soon forgotten.
const CLOCK_DRIFT: f64 = 0.01;

#[derive(Debug)]
pub struct Linger {
    period: Duration,
    /// Streams whose input is still on its way, by the number of messages that must be acknowledged.
    flushing: BTreeSet<(u64, StreamId)>,
    quiet_since: HashMap<StreamId, Instant>,
    /// The same entries, ordered by time.
    quietest: BTreeSet<(Instant, StreamId)>,
    /// Since when a reply could have reached us. Quiet means nothing while the link is down, a message is
    /// missing or we aren't reading.
    listening_since: Option<Instant>,
    /// When the least delayed message arrived, and when it was made by the agent's clock.
    promptest: Option<(Instant, u64)>,
}

impl Linger {
    pub fn new(period: Duration) -> Self {
        Self {
            period,
            flushing: BTreeSet::new(),
            quiet_since: HashMap::new(),
            quietest: BTreeSet::new(),
            listening_since: None,
            promptest: None,
        }
    }

    /// All of the stream's input is in the messages numbered below `sent_below`.
    pub fn begin(&mut self, id: StreamId, sent_below: u64) {
        self.flushing.insert((sent_below, id));
    }

    pub fn cancel(&mut self, id: StreamId, sent_below: u64) {
        self.flushing.remove(&(sent_below, id));
        self.stop_clock(id);
    }

    pub fn on_output(&mut self, now: Instant, id: StreamId) {
        if self.stop_clock(id) {
            self.start_clock(now, id);
        }
    }

    /// When the last messages of a burst are lost, no gap shows: the agent just resends them one by one, and
    /// a reply may be far down that line. Their dates give them away, and hold every stream's clock back.
    pub fn on_message(&mut self, now: Instant, created_ms: u64) {
        let (arrived, created) = *self.promptest.get_or_insert((now, created_ms));
        let expected_ms =
            created.saturating_add((now - arrived).mul_f64(1.0 - CLOCK_DRIFT).as_millis() as u64);
        if created_ms >= expected_ms {
            self.promptest = Some((now, created_ms));
        } else if expected_ms - created_ms > LATE_MS {
            self.listening_since = self.listening_since.and(Some(now));
        }
    }

    pub fn update(&mut self, now: Instant, acknowledged_below: u64, listening: bool) {
        self.listening_since = listening.then(|| self.listening_since.unwrap_or(now));
        while let Some(&(sent_below, id)) = self.flushing.first()
            && sent_below <= acknowledged_below
        {
            self.flushing.pop_first();
            self.start_clock(now, id);
        }
    }

    /// The stream whose time runs out first, and when.
    pub fn next(&self) -> Option<(Instant, StreamId)> {
        let &(quiet_since, id) = self.quietest.first()?;
        Some((quiet_since.max(self.listening_since?).checked_add(self.period)?, id))
    }

    fn start_clock(&mut self, now: Instant, id: StreamId) {
        self.quiet_since.insert(id, now);
        self.quietest.insert((now, id));
    }

    fn stop_clock(&mut self, id: StreamId) -> bool {
        self.quiet_since.remove(&id).is_some_and(|since| self.quietest.remove(&(since, id)))
    }
}
