//! Times a session's waits for the agent, so that none is both silent and endless.

use std::time::{Duration, Instant};

const REPORT_AFTER: Duration = Duration::from_secs(10);
const GIVE_UP_AFTER: Duration = Duration::from_secs(60);

/// The wait before the first probe. The gateway can pause the agent, which then sends nothing until any message reaches
/// it. So when output stops short, we probe after this long, and then after twice as long each time.
const FIRST_PROBE_AFTER: Duration = Duration::from_secs(1);
const MAX_PROBES: u32 = 6;

/// What a session with a healthy link is waiting for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Stall {
    #[error("a local client is not reading its output")]
    SlowReader,
    #[error("the agent is taking no input: the destination has stopped reading, or the target is offline")]
    Input,
    #[error("the agent has stopped resending output that was lost")]
    MissingOutput,
    #[error("the output stopped short, so AWS may have paused it for coming too fast")]
    Paused,
}

/// The timers of one stall: when to probe, when to tell the user, and when to give up.
#[derive(Debug, Default)]
pub struct StallTimer {
    /// The present stall, and when it began.
    current: Option<(Stall, Instant)>,
    is_reported: bool,
    probes: u32,
}

impl Stall {
    /// Whether a stream that was opened now would be stuck too. Missing output is resent, and a pause is probed away.
    pub fn holds_up_new_streams(self) -> bool {
        matches!(self, Self::SlowReader | Self::Input)
    }
}

impl StallTimer {
    pub fn update(&mut self, current: Option<(Stall, Instant)>) {
        if current != self.current {
            *self = Self { current, ..Self::default() };
        }
    }

    /// Whether to send a probe now. One serves for all that have fallen due.
    pub fn poll_probe(&mut self, now: Instant) -> bool {
        let before = self.probes;
        while self.probe_at().is_some_and(|at| at <= now) {
            self.probes += 1;
        }
        self.probes > before
    }

    /// A stall that has lasted long enough to tell the user, once.
    pub fn poll_report(&mut self, now: Instant) -> Option<Stall> {
        if now < self.report_at()? {
            return None;
        }
        self.is_reported = true;
        self.current.map(|(stall, _)| stall)
    }

    /// The stall, and when to give up on it where no slow destination can explain it.
    pub fn limit(&self) -> Option<(Stall, Instant)> {
        let (stall, since) = self.current?;
        // A command may simply have nothing more to print.
        if stall == Stall::Paused {
            return None;
        }
        Some((stall, since + GIVE_UP_AFTER))
    }

    pub fn deadline(&self) -> Option<Instant> {
        [self.probe_at(), self.report_at()].into_iter().flatten().min()
    }

    fn probe_at(&self) -> Option<Instant> {
        let (stall, since) = self.current?;
        if stall == Stall::Input || self.probes >= MAX_PROBES {
            return None;
        }
        Some(since + FIRST_PROBE_AFTER * (1 << self.probes))
    }

    fn report_at(&self) -> Option<Instant> {
        let (_, since) = self.current?;
        if self.is_reported { None } else { Some(since + REPORT_AFTER) }
    }
}
