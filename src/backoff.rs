//! When to try again, and after what pause.

use std::time::{Duration, Instant};

use tracing::info;

use crate::failure::{Failure, Kind};

/// However little patience the caller has, these are worth sitting out.
const THROTTLING_PATIENCE: Duration = Duration::from_secs(30);
const NETWORK_PATIENCE: Duration = Duration::from_secs(1);

/// Doubles up to a limit, with jitter so that clients cut off together don't come back together.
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

    /// For calls to AWS that a connection is waiting on.
    pub const fn for_waiting_client() -> Self {
        Self::new(Duration::from_millis(250), Duration::from_secs(3))
    }

    pub fn pause(&mut self) -> Duration {
        let pause = self.next.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.next = (self.next * 2).min(self.limit);
        pause
    }

    pub fn reset(&mut self) {
        self.next = self.first;
    }
}

/// How long to go on through failures of this kind, for a caller who allows a target `patience` to appear.
pub fn retry_time(failure: Kind, patience: Duration) -> Duration {
    match failure {
        Kind::TargetAbsent | Kind::Lost => patience,
        Kind::Unreachable => patience.max(NETWORK_PATIENCE),
        Kind::Throttled => patience.max(THROTTLING_PATIENCE),
        _ => Duration::ZERO,
    }
}

/// Whether the wait may be long enough that the user should be told what it is for.
pub fn is_long_wait(failure: Kind, patience: Duration) -> bool {
    retry_time(failure, patience) > NETWORK_PATIENCE
}

pub async fn retry<T, Attempt>(patience: Duration, attempt: impl Fn() -> Attempt) -> Result<T, Failure>
where
    Attempt: Future<Output = Result<T, Failure>>,
{
    let (start, mut backoff, mut has_said_why) = (Instant::now(), Backoff::for_waiting_client(), false);
    loop {
        match attempt().await {
            Err(failure) if start.elapsed() < retry_time(failure.kind, patience) => {
                if is_long_wait(failure.kind, patience) && !std::mem::replace(&mut has_said_why, true) {
                    info!("Waiting: {failure}");
                }
                tokio::time::sleep(backoff.pause()).await;
            }
            outcome => return outcome,
        }
    }
}
