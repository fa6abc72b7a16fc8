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
pub enum Progress {
    Began(Duration),
    Changed,
}

impl ResendEstimate {
    pub fn time_left(&self) -> Option<Duration> {
        self.seconds_left.map(Duration::from_secs)
    }

    pub fn update(&mut self, missing: u64, round_trip: Duration) -> Option<Progress> {
        let intervals_each = round_trip.div_duration_f64(RESEND_INTERVAL).floor() + 1.0;
        let seconds = RESEND_INTERVAL.as_secs_f64() * intervals_each * missing as f64;
        let is_shown = missing > 0 && (self.seconds_left.is_some() || seconds >= NOTICEABLE.as_secs_f64());
        match (
            std::mem::replace(&mut self.seconds_left, is_shown.then_some(seconds.ceil() as u64)),
            self.time_left(),
        ) {
            (None, Some(time)) => Some(Progress::Began(time)),
            (before, _) => (before != self.seconds_left).then_some(Progress::Changed),
        }
    }
}
