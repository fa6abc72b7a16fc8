//! The clock that decides when a stream whose input has ended may be closed.
//!
//! The agent has no half-close: closing a stream also loses whatever reply is still to come. So the close waits
//! until the input has been acknowledged and the destination has then been quiet for a while.
//!
//! Only the destination's own silence counts. The clock stands still whenever something else could explain it, and
//! its readings are trusted only once the far end has acknowledged a probe that was sent after them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};
use std::time::{Duration, Instant};

use super::{Peer, StreamId};

/// The bounds on the time between the probes that notice an outage in the middle of the period.
const MIN_PROBE_INTERVAL: Duration = Duration::from_millis(250);
const MAX_PROBE_INTERVAL: Duration = Duration::from_secs(1);
const PROBES_PER_PERIOD: u32 = 8;

/// A clock of silence, and the streams that are timed by it.
#[derive(Debug, Default)]
pub struct Linger {
    period: Duration,
    /// Streams whose input is still on its way, by the number of messages that must be acknowledged.
    flushing: BTreeSet<(u64, StreamId)>,
    /// The clock's reading when each of the other streams last had output.
    quiet_since: BTreeMap<StreamId, Duration>,
    /// The same entries, ordered by reading.
    quietest: BTreeSet<(Duration, StreamId)>,
    /// The clock's reading at the last update.
    elapsed: Duration,
    /// When the clock runs from, which may be in the future. `None` while it is stopped.
    runs_from: Option<Instant>,
    /// The sequence number of the probe in flight, and the reading when it was asked for.
    probe: Option<(u64, Duration)>,
    /// The reading of the last probe that was acknowledged.
    confirmed: Option<Duration>,
}

impl Linger {
    pub fn new(period: Duration) -> Self {
        Self { period, ..Self::default() }
    }

    /// Starts a stream's wait. All of its input is in the messages numbered below `sent_below`.
    pub fn begin(&mut self, id: StreamId, sent_below: u64) {
        if !self.quiet_since.contains_key(&id) {
            self.flushing.insert((sent_below, id));
        }
    }

    pub fn cancel(&mut self, id: StreamId, sent_below: u64) {
        self.flushing.remove(&(sent_below, id));
        self.stop_timing(id);
    }

    /// How many streams wait only for their destination to be quiet.
    pub fn timed(&self) -> usize {
        self.quietest.len()
    }

    /// Starts a stream's period again, if it is being timed.
    pub fn restart(&mut self, now: Instant, id: StreamId) {
        if self.stop_timing(id) {
            self.start_timing(now, id);
        }
    }

    /// Starts the period again for every stream that was opened after `id`.
    pub fn restart_all_after(&mut self, now: Instant, id: StreamId) {
        let later: Vec<_> = self.quiet_since.range((Excluded(id), Unbounded)).map(|(&id, _)| id).collect();
        for id in later {
            self.restart(now, id);
        }
    }

    pub fn update(&mut self, now: Instant, peer: &Peer) {
        self.elapsed = self.reading(now);
        self.runs_from = peer.silence_counts_from.map(|from| from.max(now));
        while let Some(&(sent_below, id)) = self.flushing.first()
            && sent_below <= peer.acknowledged_below
        {
            self.flushing.pop_first();
            self.start_timing(now, id);
        }
        if let Some((sequence, reading)) = self.probe
            && sequence < peer.acknowledged_below
        {
            self.probe = None;
            self.confirmed = Some(reading);
        }
    }

    /// A stream that has been quiet for the whole period.
    pub fn expired(&self, now: Instant) -> Option<StreamId> {
        let &(since, id) = self.quietest.first()?;
        let is_running = self.runs_from? <= now;
        let is_confirmed = since.saturating_add(self.period) <= self.confirmed?;
        if is_running && is_confirmed { Some(id) } else { None }
    }

    /// Whether to send a probe now. It must be numbered `next_sequence` or later.
    pub fn poll_probe(&mut self, now: Instant, next_sequence: u64) -> bool {
        let is_due = self.probe.is_none() && self.deadline().is_some_and(|at| at <= now);
        if is_due {
            self.probe = Some((next_sequence, self.reading(now)));
        }
        is_due
    }

    /// When the next probe is due.
    pub fn deadline(&self) -> Option<Instant> {
        if self.probe.is_some() {
            return None;
        }
        let &(since, _) = self.quietest.first()?;
        let routine = since.max(self.confirmed.unwrap_or_default()) + self.probe_interval();
        let due = routine.min(since.saturating_add(self.period));
        self.runs_from?.checked_add(due.saturating_sub(self.elapsed))
    }

    fn probe_interval(&self) -> Duration {
        (self.period / PROBES_PER_PERIOD).clamp(MIN_PROBE_INTERVAL, MAX_PROBE_INTERVAL)
    }

    /// The clock's reading. Probes bring an update in each interval, so a longer gap means that this process was not
    /// running, which the system may say late or never.
    fn reading(&self, now: Instant) -> Duration {
        let gap = self.runs_from.map_or(Duration::ZERO, |from| now.saturating_duration_since(from));
        self.elapsed + gap.min(2 * self.probe_interval())
    }

    fn start_timing(&mut self, now: Instant, id: StreamId) {
        let reading = self.reading(now);
        self.quiet_since.insert(id, reading);
        self.quietest.insert((reading, id));
    }

    /// Stops timing a stream, and says whether it was being timed.
    fn stop_timing(&mut self, id: StreamId) -> bool {
        let Some(since) = self.quiet_since.remove(&id) else { return false };
        self.quietest.remove(&(since, id))
    }
}
