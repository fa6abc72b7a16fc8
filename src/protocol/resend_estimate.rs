//! Estimates how long the agent will take to resend output that was lost.

use std::time::Duration;

/// How often the agent looks at its oldest message. It resends one at a time, and waits for its acknowledgement.
const RESEND_INTERVAL: Duration = Duration::from_millis(100);
/// The shortest repair that is worth showing.
const NOTICEABLE: Duration = Duration::from_secs(2);

/// The repair that is under way, if any.
#[derive(Debug, Default)]
pub struct ResendEstimate {
    seconds_left: Option<u64>,
}

/// How the estimate has changed.
pub enum EstimateChange {
    Began(Duration),
    Changed,
}

impl ResendEstimate {
    pub fn time_left(&self) -> Option<Duration> {
        self.seconds_left.map(Duration::from_secs)
    }

    /// Makes a new estimate for this many `missing` messages, and says how it has changed, if it has.
    pub fn update(&mut self, missing: u64, round_trip: Duration) -> Option<EstimateChange> {
        let intervals_each = round_trip.div_duration_f64(RESEND_INTERVAL).floor() + 1.0;
        let seconds = RESEND_INTERVAL.as_secs_f64() * intervals_each * missing as f64;
        let is_shown = missing > 0 && (self.seconds_left.is_some() || seconds >= NOTICEABLE.as_secs_f64());
        let before = self.seconds_left;
        self.seconds_left = if is_shown { Some(seconds.ceil() as u64) } else { None };
        if self.seconds_left == before {
            None
        } else if before.is_none() {
            self.time_left().map(EstimateChange::Began)
        } else {
            Some(EstimateChange::Changed)
        }
    }
}
