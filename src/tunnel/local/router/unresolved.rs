//! The memory of a host that the agent could not resolve, or may not connect to.
//!
//! Such a host ends its session, so a client that retried at once would start one session after another.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::base::failure::Failure;

/// How long a name that didn't resolve is refused without another session.
const UNRESOLVED_TIME: Duration = Duration::from_secs(10);
/// The limit up to which that time doubles, where each session is charged for.
const CHARGED_UNRESOLVED_TIME: Duration = Duration::from_secs(3600);

/// One host's last failure to resolve, unless it has answered since.
#[derive(Default)]
pub struct Unresolved(Mutex<Option<LastFailure>>);

struct LastFailure {
    at: Instant,
    failure: Failure,
    /// How long it is remembered where sessions are charged for.
    charged_time: Duration,
}

impl Unresolved {
    /// Fails if it is too soon to spend another session on the host.
    pub fn check(&self, is_charged: bool) -> Result<(), Failure> {
        let Some(last) = &*self.0.lock() else { return Ok(()) };
        let time = if is_charged { last.charged_time } else { UNRESOLVED_TIME };
        if last.at.elapsed() < time {
            return Err(last.failure.clone());
        }
        Ok(())
    }

    pub fn record(&self, failure: Failure) {
        let mut last = self.0.lock();
        let charged_time = match &*last {
            None => UNRESOLVED_TIME,
            // This connection was on the same session as the last.
            Some(last) if last.at.elapsed() < UNRESOLVED_TIME => last.charged_time,
            Some(last) => (last.charged_time * 2).min(CHARGED_UNRESOLVED_TIME),
        };
        *last = Some(LastFailure { at: Instant::now(), failure, charged_time });
    }

    pub fn forget(&self) {
        *self.0.lock() = None;
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;
    use crate::base::failure::Kind;

    #[tokio::test(start_paused = true)]
    async fn a_dead_host_that_is_polled_for_two_hours_costs_few_sessions_where_they_are_charged_for() {
        for (is_charged, expected) in [(false, 720), (true, 10)] {
            let unresolved = Unresolved::default();
            let mut sessions = 0;
            for _ in 0..7200 {
                if unresolved.check(is_charged).is_ok() {
                    sessions += 1;
                    // Two connections share the session.
                    unresolved.record(Kind::Destination.because("no such host"));
                    unresolved.record(Kind::Destination.because("no such host"));
                }
                sleep(Duration::from_secs(1)).await;
            }
            assert_eq!(sessions, expected);
            unresolved.forget();
            assert!(unresolved.check(is_charged).is_ok());
        }
    }
}
