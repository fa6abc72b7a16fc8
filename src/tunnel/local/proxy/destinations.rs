//! What a proxy remembers of the destinations that it has been asked for.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::base::failure::Failure;
use crate::tunnel::local::accept::MAX_WAITING;
use crate::tunnel::{Route, Traffic};

/// How many destinations are remembered although they have no connection.
const MAX_UNUSED: usize = 32;
/// How long a name that didn't resolve is refused without another session.
const UNRESOLVED_TIME: Duration = Duration::from_secs(10);
/// The most that that time doubles to, where each session is charged for.
const CHARGED_UNRESOLVED_TIME: Duration = Duration::from_secs(3600);

/// The destinations that are in use or have been lately, the latest first.
#[derive(Default)]
pub struct Destinations(Mutex<VecDeque<Arc<Entry>>>);

/// One destination behind the target.
pub struct Entry {
    pub route: Route,
    pub traffic: Arc<Traffic>,
    /// The places of the clients that wait for a session. Each destination has its own, so none can crowd out another.
    pub(super) places: Semaphore,
    pub(super) unresolved: Unresolved,
}

/// The memory of a host that the agent could not resolve, or may not connect to.
#[derive(Default)]
pub struct Unresolved(Mutex<Option<LastFailure>>);

struct LastFailure {
    at: Instant,
    failure: Failure,
    /// How long it is remembered where sessions are charged for.
    charged_time: Duration,
}

impl Destinations {
    /// Returns the route's entry, which is kept at least as long as the caller holds it.
    pub fn visit(&self, route: Route, whole: &Arc<Traffic>) -> Arc<Entry> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = entries.iter().position(|entry| entry.route.destination == route.destination);
        let entry = known.and_then(|index| entries.remove(index)).unwrap_or_else(|| {
            let (traffic, places) = (whole.part(), Semaphore::new(MAX_WAITING));
            Arc::new(Entry { route, traffic, places, unresolved: Unresolved::default() })
        });
        let mut places_for_unused = 0..MAX_UNUSED;
        entries.retain(|entry| Arc::strong_count(entry) > 1 || places_for_unused.next().is_some());
        entries.push_front(entry.clone());
        entry
    }

    pub fn all(&self) -> Vec<Arc<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }
}

impl Unresolved {
    /// Fails if it is too soon to spend another session on the host.
    pub fn check(&self, is_charged: bool) -> Result<(), Failure> {
        let Some(last) = &*self.lock() else { return Ok(()) };
        let time = if is_charged { last.charged_time } else { UNRESOLVED_TIME };
        if last.at.elapsed() < time { Err(last.failure.clone()) } else { Ok(()) }
    }

    pub fn record(&self, failure: Failure) {
        let mut last = self.lock();
        let charged_time = match &*last {
            None => UNRESOLVED_TIME,
            // This connection was on the same session as the last.
            Some(last) if last.at.elapsed() < UNRESOLVED_TIME => last.charged_time,
            Some(last) => (last.charged_time * 2).min(CHARGED_UNRESOLVED_TIME),
        };
        *last = Some(LastFailure { at: Instant::now(), failure, charged_time });
    }

    pub fn forget(&self) {
        *self.lock() = None;
    }

    fn lock(&self) -> MutexGuard<'_, Option<LastFailure>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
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
