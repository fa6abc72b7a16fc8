//! Decides when to ping the gateway, and when its silence means that the link is dead.

use std::time::{Duration, Instant};

const PING_INTERVAL: Duration = Duration::from_secs(15);
const IDLE_PONG_TIMEOUT: Duration = Duration::from_secs(8);

/// The silence that prompts a ping while traffic flows, when each second of a dead link costs over a minute to repair.
const BUSY_PING_AFTER: Duration = Duration::from_secs(1);
const BUSY_PONG_TIMEOUT: Duration = Duration::from_secs(4);

/// The wait for a pong after the machine's sleep. It is short, because a link seldom survives that.
const WAKE_PONG_TIMEOUT: Duration = Duration::from_secs(1);

/// The timers of one link's pings.
#[derive(Debug)]
pub struct Liveness {
    next_ping: Instant,
    /// When to ping ahead of time, because more traffic was expected.
    early_ping_at: Option<Instant>,
    /// When the ping in flight has gone unanswered for too long.
    dead_at: Option<Instant>,
    ping_queued: bool,
}

impl Liveness {
    pub fn new(now: Instant) -> Self {
        Self { next_ping: now + PING_INTERVAL, early_ping_at: None, dead_at: None, ping_queued: false }
    }

    pub fn on_heard(&mut self, now: Instant, more_expected: bool) {
        self.dead_at = None;
        self.early_ping_at = if more_expected { Some(now + BUSY_PING_AFTER) } else { None };
    }

    pub fn on_sent(&mut self, now: Instant) {
        self.early_ping_at.get_or_insert(now + BUSY_PING_AFTER);
    }

    /// Stops timing silence, which says nothing while we aren't reading. Routine pings still go out, for the gateway.
    pub fn on_not_listening(&mut self) {
        self.early_ping_at = None;
        self.dead_at = None;
    }

    pub fn on_wake(&mut self, now: Instant) {
        self.dead_at = None;
        self.ping(now, WAKE_PONG_TIMEOUT);
    }

    pub fn on_timeout(&mut self, now: Instant) {
        if self.early_ping_at.take_if(|at| *at <= now).is_some() {
            self.ping(now, BUSY_PONG_TIMEOUT);
        } else if self.next_ping <= now {
            self.ping(now, IDLE_PONG_TIMEOUT);
        }
    }

    pub fn is_dead(&self, now: Instant) -> bool {
        self.dead_at.is_some_and(|at| at <= now)
    }

    pub fn poll_ping(&mut self) -> bool {
        std::mem::take(&mut self.ping_queued)
    }

    pub fn deadline(&self) -> Instant {
        [self.early_ping_at, self.dead_at].into_iter().flatten().fold(self.next_ping, Instant::min)
    }

    fn ping(&mut self, now: Instant, timeout: Duration) {
        self.ping_queued = true;
        self.next_ping = now + PING_INTERVAL;
        let dead_at = now + timeout;
        if self.dead_at.is_none_or(|earlier| dead_at < earlier) {
            self.dead_at = Some(dead_at);
        }
    }
}
