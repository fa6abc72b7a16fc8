//! When to try again, and after what pause.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::{debug, info};

use crate::base::failure::{Failure, Kind};

/// The least times for which throttling and network faults are retried, whatever the caller asks for.
pub const MIN_THROTTLED_RETRY: Duration = Duration::from_secs(30);
const MIN_UNREACHABLE_RETRY: Duration = Duration::from_secs(1);

/// How long throttling goes unmentioned. It is routine where people share an account.
const BRIEF_THROTTLING: Duration = Duration::from_secs(5);

/// The pause after a listener fails to accept, as it does at once while no file descriptor is free.
pub const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A pause that doubles up to a limit, with jitter so that clients cut off together don't come back together.
#[derive(Debug, Clone)]
pub struct Backoff {
    first: Duration,
    next: Duration,
    limit: Duration,
}

impl Backoff {
    pub const fn new(first: Duration, limit: Duration) -> Self {
        Self { first, next: first, limit }
    }

    /// The backoff for calls to AWS that a connection is waiting on.
    pub const fn for_waiting_client() -> Self {
        Self::new(Duration::from_millis(250), Duration::from_secs(3))
    }

    pub fn pause(&mut self) -> Duration {
        let pause = self.next.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.next = (self.next * 2).min(self.limit);
        pause
    }

    pub fn set_limit(&mut self, limit: Duration) {
        self.limit = limit;
    }

    pub fn reset(&mut self) {
        self.next = self.first;
    }
}

/// The pauses between the tries of one call to AWS.
pub struct Retries {
    start: Instant,
    backoff: Backoff,
}

impl Retries {
    pub fn start() -> Self {
        Self { start: Instant::now(), backoff: Backoff::for_waiting_client() }
    }

    /// The time since the first try began.
    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// Waits until the next try is due, and tells the user of throttling that has gone on for long.
    pub async fn pause_after(&mut self, failure: &Failure) {
        if failure.kind == Kind::Throttled
            && self.elapsed() >= BRIEF_THROTTLING
            && claim_mention_of_throttling()
        {
            info!("Waiting: {failure}");
        } else {
            debug!("retrying: {failure}");
        }
        tokio::time::sleep(self.backoff.pause()).await;
    }
}

/// How long to retry failures of this kind, for a caller who allows a target `retry_for` to appear.
pub fn retry_time(failure: Kind, retry_for: Duration) -> Duration {
    match failure {
        Kind::TargetAbsent | Kind::Lost => retry_for,
        Kind::Unreachable => retry_for.max(MIN_UNREACHABLE_RETRY),
        Kind::Throttled => retry_for.max(MIN_THROTTLED_RETRY),
        _ => Duration::ZERO,
    }
}

/// Whether the wait may be long enough that the user should be told what it is for.
pub fn is_long_wait(failure: Kind, retry_for: Duration) -> bool {
    retry_time(failure, retry_for) > MIN_UNREACHABLE_RETRY
}

/// Repeats `attempt`, with a backoff, until it succeeds or its failure's [`retry_time`] has passed.
pub async fn retry<T, Attempt>(retry_for: Duration, attempt: impl Fn() -> Attempt) -> Result<T, Failure>
where
    Attempt: Future<Output = Result<T, Failure>>,
{
    repeat(|kind| retry_time(kind, retry_for), attempt).await
}

/// Repeats `attempt` only while it is throttled.
pub async fn retry_throttled<T, Attempt>(attempt: impl Fn() -> Attempt) -> Result<T, Failure>
where
    Attempt: Future<Output = Result<T, Failure>>,
{
    repeat(|kind| if kind == Kind::Throttled { MIN_THROTTLED_RETRY } else { Duration::ZERO }, attempt).await
}

async fn repeat<T, Attempt>(
    patience: impl Fn(Kind) -> Duration,
    attempt: impl Fn() -> Attempt,
) -> Result<T, Failure>
where
    Attempt: Future<Output = Result<T, Failure>>,
{
    let mut retries = Retries::start();
    let mut is_reported = false;
    loop {
        let failure = match attempt().await {
            Err(failure) if retries.elapsed() < patience(failure.kind) => failure,
            outcome => return outcome,
        };
        if failure.kind != Kind::Throttled && patience(failure.kind) > MIN_UNREACHABLE_RETRY && !is_reported {
            is_reported = true;
            info!("Waiting: {failure}");
        }
        retries.pause_after(&failure).await;
    }
}

/// Whether it is this call's turn to mention throttling. Many are throttled together, and one line serves for all.
fn claim_mention_of_throttling() -> bool {
    static MENTIONED_AT: Mutex<Option<Instant>> = Mutex::new(None);
    let mut mentioned_at = MENTIONED_AT.lock();
    if mentioned_at.is_some_and(|at| at.elapsed() < MIN_THROTTLED_RETRY) {
        return false;
    }
    *mentioned_at = Some(Instant::now());
    true
}
