//! Decides when to ping the gateway, and when its silence means that the link is dead.

use std::time::{Duration, Instant};

const PING_INTERVAL: Duration = Duration::from_secs(15);
const IDLE_PATIENCE: Duration = Duration::from_secs(8);

/// While traffic flows, each second of a dead link costs over a minute of repair, so we ask much sooner.
const SUSPICIOUS_SILENCE: Duration = Duration::from_secs(1);
const BUSY_PATIENCE: Duration = Duration::from_secs(4);

/// A link seldom survives the machine's sleep, so it gets only a moment to prove that it did.
const WAKE_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Liveness {
    next_ping: Instant,
    /// When silence becomes odd, because more traffic was expected.
    suspect_at: Option<Instant>,
    /// When the ping in flight has gone unanswered for too long.
    dead_at: Option<Instant>,
    ping_queued: bool,
}

impl Liveness {
    pub fn new(now: Instant) -> Self {
        Self { next_ping: now + PING_INTERVAL, suspect_at: None, dead_at: None, ping_queued: false }
    }

    pub fn on_heard(&mut self, now: Instant, more_expected: bool) {
        self.dead_at = None;
        self.suspect_at = more_expected.then(|| now + SUSPICIOUS_SILENCE);
    }

    pub fn on_sent(&mut self, now: Instant) {
        self.suspect_at.get_or_insert(now + SUSPICIOUS_SILENCE);
    }

    /// Silence says nothing while we aren't reading. Routine pings still go out, for the gateway's sake.
    pub fn on_not_listening(&mut self) {
        (self.suspect_at, self.dead_at) = (None, None);
    }

    pub fn on_wake(&mut self, now: Instant) {
        self.dead_at = None;
        self.ping(now, WAKE_PATIENCE);
    }

    pub fn on_timeout(&mut self, now: Instant) {
        if self.suspect_at.take_if(|at| *at <= now).is_some() {
            self.ping(now, BUSY_PATIENCE);
        } else if self.next_ping <= now {
            self.ping(now, IDLE_PATIENCE);
        }
    }

    pub fn is_dead(&self, now: Instant) -> bool {
        self.dead_at.is_some_and(|at| at <= now)
    }

    pub fn poll_ping(&mut self) -> bool {
        std::mem::take(&mut self.ping_queued)
    }

    pub fn deadline(&self) -> Instant {
        self.suspect_at.into_iter().chain(self.dead_at).fold(self.next_ping, Instant::min)
    }

    fn ping(&mut self, now: Instant, patience: Duration) {
        self.ping_queued = true;
        self.next_ping = now + PING_INTERVAL;
        self.dead_at = Some(self.dead_at.map_or(now + patience, |at| at.min(now + patience)));
    }
}
