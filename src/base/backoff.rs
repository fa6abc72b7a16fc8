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
    let start = Instant::now();
    let mut backoff = Backoff::for_waiting_client();
    let mut is_reported = false;
    loop {
        let failure = match attempt().await {
            Err(failure) if start.elapsed() < patience(failure.kind) => failure,
            outcome => return outcome,
        };
        if failure.kind == Kind::Throttled {
            mention_throttling(&failure, start.elapsed());
        } else if patience(failure.kind) > MIN_UNREACHABLE_RETRY && !is_reported {
            is_reported = true;
            info!("Waiting: {failure}");
        }
        tokio::time::sleep(backoff.pause()).await;
    }
}

/// Says that a call has been throttled for some time. Many are throttled together, and one line serves for all.
fn mention_throttling(failure: &Failure, waited: Duration) {
    static MENTIONED_AT: Mutex<Option<Instant>> = Mutex::new(None);
    let mut mentioned_at = MENTIONED_AT.lock();
    if waited >= BRIEF_THROTTLING && mentioned_at.is_none_or(|at| at.elapsed() >= MIN_THROTTLED_RETRY) {
        *mentioned_at = Some(Instant::now());
        info!("Waiting: {failure}");
    } else {
        debug!("retrying: {failure}");
    }
}
