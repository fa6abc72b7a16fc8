//! The round trip to the agent, estimated as in RFC 6298.

use std::time::Duration;

/// The round trip assumed at first. Too low a guess would resend the handshake and spoil that sample.
const INITIAL: Duration = Duration::from_millis(333);

/// An estimate of the round trip.
#[derive(Debug)]
pub struct Rtt {
    pub smoothed: Duration,
    pub variation: Duration,
    least: Option<Duration>,
}

impl Default for Rtt {
    fn default() -> Self {
        Self { smoothed: INITIAL, variation: INITIAL / 2, least: None }
    }
}

impl Rtt {
    pub fn on_sample(&mut self, sample: Duration) {
        if self.least.is_none() {
            self.smoothed = sample;
            self.variation = sample / 2;
        }
        self.variation = (self.variation * 3 + self.smoothed.abs_diff(sample)) / 4;
        self.smoothed = (self.smoothed * 7 + sample) / 8;
        self.least = Some(self.least.map_or(sample, |least| least.min(sample)));
    }

    /// Restarts the estimate from the next sample, since a new link may take another route.
    pub fn on_new_link(&mut self) {
        self.least = None;
    }

    pub fn least(&self) -> Duration {
        self.least.unwrap_or_default()
    }

    /// The round trip without most of the delay that our own queue adds. A window sized from the plain
    /// estimate would lengthen the queue, and so the estimate, without end.
    pub fn unloaded(&self) -> Duration {
        self.least.map_or(self.smoothed, |least| self.smoothed.min(least * 2))
    }
}
