//! Pacing for the calls that AWS limits.
//!
//! A quota is for an account and a region, so other people and processes may be using it too. Pacing only keeps this
//! process from throttling itself, and callers still have to retry.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::base::failure::{Failure, Kind};

/// The one queue for each call, which all of this process's tunnels share.
pub static OF_THIS_PROCESS: Quotas = Quotas::new();

/// The access portal allows 20 calls a second. They are spread evenly, with room for bunching up on their way.
pub(super) static PORTAL_LISTINGS: Quota = Quota::new(Duration::from_millis(55), 1);

/// The time over which a second's calls are spread. It is a little more, since calls bunch up on their way.
const PERIOD_MS: u64 = 1020;

/// The quota of each call that has one.
pub struct Quotas {
    pub start_session: Quota,
    pub resume_session: Quota,
    pub terminate_session: Quota,
}

/// A token bucket that gains a call each `interval` and holds `burst` of them, and the queue for it.
pub struct Quota {
    interval: Duration,
    burst: u32,
    /// When the bucket will be full again, once it has been used.
    full_at: Mutex<Option<Instant>>,
    /// A lock for each priority, which keeps its callers in order.
    needed: tokio::sync::Mutex<()>,
    extra: tokio::sync::Mutex<()>,
}

/// Which calls go first when several are waiting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    Needed,
    /// A call that the work could do without, such as the start of a session that only adds speed.
    Extra,
}

impl Quotas {
    pub const fn new() -> Self {
        Self {
            start_session: Quota::per_second(3),
            resume_session: Quota::per_second(6),
            terminate_session: Quota::per_second(6),
        }
    }
}

impl Quota {
    const fn per_second(calls: u32) -> Self {
        Self::new(Duration::from_millis(PERIOD_MS / calls as u64), calls)
    }

    const fn new(interval: Duration, burst: u32) -> Self {
        Self {
            interval,
            burst,
            full_at: Mutex::new(None),
            needed: tokio::sync::Mutex::const_new(()),
            extra: tokio::sync::Mutex::const_new(()),
        }
    }

    /// Waits until a call may be made. A caller that gives up first uses none of the quota.
    pub async fn take_turn(&self, priority: Priority) {
        match priority {
            Priority::Needed => {
                let _first_in_line = self.needed.lock().await;
                while let Err(next) = self.take_token() {
                    sleep_until(next).await;
                }
            }
            Priority::Extra => {
                let _first_in_line = self.extra.lock().await;
                loop {
                    // The needed calls that are in line by now go first.
                    drop(self.needed.lock().await);
                    match self.take_token() {
                        Ok(()) => return,
                        Err(next) => sleep_until(next).await,
                    }
                }
            }
        }
    }

    /// Notes a call's failure. Throttling shows that AWS's own bucket is empty, so no burst should follow.
    pub fn on_failure(&self, failure: &Failure) {
        if failure.kind == Kind::Throttled {
            *self.full_at.lock() = Some(Instant::now() + self.interval * self.burst);
        }
    }

    /// Takes a token, or says when there will be one.
    fn take_token(&self) -> Result<(), Instant> {
        let now = Instant::now();
        let mut full_at = self.full_at.lock();
        let missing = full_at.map_or(Duration::ZERO, |at| at - now);
        let wait = missing.saturating_sub(self.interval * (self.burst - 1));
        if !wait.is_zero() {
            return Err(now + wait);
        }
        *full_at = Some(now + missing + self.interval);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio::time::{sleep, timeout};

    use super::Priority::{Extra, Needed};
    use super::*;

    /// Has each caller ask at its time, and returns when each had its turn. All times are in milliseconds.
    async fn turns(quota: &Quota, callers: &[(u64, Priority)]) -> Vec<u128> {
        let start = Instant::now();
        let call = async |&(asks_at, priority): &(u64, Priority)| {
            sleep(Duration::from_millis(asks_at)).await;
            quota.take_turn(priority).await;
            start.elapsed().as_millis()
        };
        join_all(callers.iter().map(call)).await
    }

    #[tokio::test(start_paused = true)]
    async fn a_seconds_calls_go_at_once_and_the_rest_evenly_however_long_it_was_unused() {
        let quota = Quota::per_second(3);
        for priority in [Needed, Extra] {
            assert_eq!(turns(&quota, &[(0, priority); 6]).await, [0, 0, 0, 340, 680, 1020]);
            sleep(Duration::from_secs(3600)).await;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_thousand_accounts_are_listed_in_under_a_minute_and_within_the_portals_quota() {
        let mut times = turns(&PORTAL_LISTINGS, &[(0, Needed); 1000]).await;
        times.sort();
        assert!(times.windows(20).all(|calls| calls[19] - calls[0] > 1000));
        assert!(times[999] < 60_000);
    }

    #[tokio::test(start_paused = true)]
    async fn a_needed_call_takes_the_next_turn_from_extra_ones_that_were_waiting() {
        let callers = [(0, Needed), (0, Extra), (0, Extra), (1, Extra), (2, Extra), (100, Needed)];
        assert_eq!(turns(&Quota::per_second(3), &callers).await, [0, 0, 0, 680, 1020, 340]);
    }

    #[tokio::test(start_paused = true)]
    async fn throttling_ends_the_burst_and_a_caller_that_gives_up_costs_nothing() {
        let quota = Quota::per_second(3);
        quota.on_failure(&Kind::Throttled.because("rate exceeded"));
        assert!(timeout(Duration::from_millis(40), quota.take_turn(Needed)).await.is_err());
        assert_eq!(turns(&quota, &[(0, Needed); 2]).await, [300, 640]);
    }
}
