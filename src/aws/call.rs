//! The one way in which AWS is called: in turn, with one policy for retries, and with new keys if the old are at fault.

use std::time::Duration;

use aws_credential_types::Credentials;

use super::Aws;
use super::quota::{Priority, Quota};
use crate::base::backoff::{Retries, retry_time};
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};

/// How many times a call is tried through faults, on a network so slow that fewer fit in the usual time.
const MIN_TRIES: u32 = 4;
/// The time after which no such try begins, so that a call that has timed out is not waited for again.
const MIN_TRIES_TIME: Duration = Duration::from_secs(7);

/// How long a call that is repeated [patiently](Repeat::Patiently) outlasts throttling, and faults.
const PATIENT_THROTTLED_RETRY: Duration = Duration::from_secs(60);
const PATIENT_FAULT_RETRY: Duration = Duration::from_secs(15);

tokio::task_local! {
    static ON_EXPLICIT_DENY: OnExplicitDeny;
}

/// Whether a call may be repeated after throttling or a fault.
///
/// Retries don't multiply under [`crate::base::backoff::retry`]. That measures time from the same start, and has none
/// left for a failure that was retried here, unless the user has asked for a longer wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    /// The call acts on a target or a session, or its caller has a deadline. Only the caller can tell if it may be
    /// made again.
    Never,
    /// The call does no harm if it is made twice.
    Briefly,
    /// The same holds, and the call is one of so many that its failure would waste much work.
    Patiently,
}

/// What becomes of keys that meet an [explicit deny](Cause::ExplicitDeny), and so may have been revoked.
#[derive(Clone, Copy, PartialEq)]
enum OnExplicitDeny {
    Keep,
    /// They are replaced if that needs no prompt.
    Replace,
    /// They also leave the caches, so that the next command replaces them even if it has to prompt.
    Evict,
}

impl Repeat {
    /// Whether to try again after a failure of this kind, when `tries` have taken the time that has `elapsed`.
    fn allows(self, failure: Kind, tries: u32, elapsed: Duration) -> bool {
        match (self, failure) {
            (Self::Never, _) => false,
            (Self::Briefly, Kind::Unreachable) if tries < MIN_TRIES => elapsed < MIN_TRIES_TIME,
            (Self::Patiently, Kind::Throttled) => elapsed < PATIENT_THROTTLED_RETRY,
            (Self::Patiently, Kind::Unreachable) => elapsed < PATIENT_FAULT_RETRY,
            _ => elapsed < retry_time(failure, Duration::ZERO),
        }
    }
}

/// Makes a call, and repeats it as far as `repeat` allows. Each try waits for its turn in the `quota`.
///
/// The calls that get credentials come here directly, and all others through [`Aws::call`].
pub async fn send<T, Attempt>(
    repeat: Repeat,
    quota: Option<&Quota>,
    attempt: impl Fn() -> Attempt,
) -> Result<T, Failure>
where
    Attempt: Future<Output = Result<T, Failure>>,
{
    let mut retries = Retries::start();
    let mut tries = 0;
    loop {
        if let Some(quota) = quota {
            quota.take_turn(Priority::Needed).await;
        }
        // The SDK's futures are large, and each caller above would otherwise have a copy on the stack.
        let failure = match Box::pin(attempt()).await {
            Ok(answer) => return Ok(answer),
            Err(failure) => failure,
        };
        tries += 1;
        if let Some(quota) = quota {
            quota.on_failure(&failure);
        }
        if !repeat.allows(failure.kind, tries, retries.elapsed()) {
            return Err(failure);
        }
        retries.pause_after(&failure).await;
    }
}

/// Runs calls that the command can do without. A policy may well deny just those, so that casts no doubt on the keys.
pub fn optional_calls<T>(calls: impl Future<Output = T>) -> impl Future<Output = T> {
    ON_EXPLICIT_DENY.scope(OnExplicitDeny::Keep, calls)
}

/// Runs calls that are worth new keys, but not another MFA code: those with a fallback, and those that only tidy up.
pub fn without_evicting<T>(calls: impl Future<Output = T>) -> impl Future<Output = T> {
    ON_EXPLICIT_DENY.scope(OnExplicitDeny::Replace, calls)
}

impl Aws {
    /// [Sends](send) a call to `service`, which `attempt` signs with the keys that it is given.
    ///
    /// If the user has named an account, the call fails in any other. One that may act waits for that check. Any other
    /// is made beside it, so that a look-up hides its time.
    pub(super) async fn call<T, Attempt>(
        &self,
        service: &str,
        repeat: Repeat,
        attempt: impl Fn(Credentials) -> Attempt,
    ) -> Result<T, Failure>
    where
        Attempt: Future<Output = Result<T, Failure>>,
    {
        self.region_of(service)?;
        let attempt = &attempt;
        let checked = |keys: Credentials| async move {
            let check = Box::pin(self.check_account(&keys));
            let call = send(repeat, None, || attempt(keys.clone()));
            if repeat == Repeat::Never {
                check.await?;
                return call.await;
            }
            // The wrong account explains whatever else the call may fail with.
            let ((), outcome) = tokio::try_join!(check, async { Ok(call.await) })?;
            outcome
        };
        self.with_keys(checked).await
    }

    /// Makes a [call](Self::call) that can't reach anything new, and so need not wait for a check of the account.
    pub(super) async fn call_in_any_account<T, Attempt>(
        &self,
        service: &str,
        repeat: Repeat,
        attempt: impl Fn(Credentials) -> Attempt,
    ) -> Result<T, Failure>
    where
        Attempt: Future<Output = Result<T, Failure>>,
    {
        self.region_of(service)?;
        let attempt = &attempt;
        self.with_keys(|keys| send(repeat, None, move || attempt(keys.clone()))).await
    }

    /// Gives `calls` the present keys.
    ///
    /// If AWS turns those down and there are new ones, the calls are made once more, since they are known not to have
    /// run. A failure to get keys is final, because their source has had its own retries.
    pub(super) async fn with_keys<T, Calls>(&self, calls: impl Fn(Credentials) -> Calls) -> Result<T, Failure>
    where
        Calls: Future<Output = Result<T, Failure>>,
    {
        let mut keys = self.credentials().await?;
        let mut has_renewed = false;
        loop {
            let failure = match calls(keys.clone()).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => self.invalidate_if_rejected(&keys, failure).await,
            };
            let blames_keys = failure.kind == Kind::Credentials || failure.cause == Some(Cause::ExplicitDeny);
            if has_renewed || !blames_keys {
                return Err(failure);
            }
            let renewed = self.credentials().await?;
            if renewed.access_key_id() == keys.access_key_id() {
                return Err(failure);
            }
            keys = renewed;
            has_renewed = true;
        }
    }

    /// Makes the next call look for new keys, if `keys` may be why this one failed.
    pub(super) async fn invalidate_if_rejected(&self, keys: &Credentials, mut failure: Failure) -> Failure {
        let provider = &self.inner.credentials;
        let on_deny = ON_EXPLICIT_DENY.try_get().unwrap_or(OnExplicitDeny::Evict);
        let is_needed = on_deny == OnExplicitDeny::Evict;
        if failure.kind == Kind::Credentials {
            failure.hint = provider.mark_rejected(keys).await;
            if is_needed {
                provider.record_refusal(keys, &failure);
            }
        } else if failure.kind == Kind::WrongAccount {
            // A tunnel that is running must see the right keys once they are back in their file.
            provider.mark_doubtful(keys);
        } else if failure.cause == Some(Cause::ExplicitDeny) && on_deny != OnExplicitDeny::Keep {
            if is_needed {
                provider.evict(keys).await;
            }
            provider.mark_doubtful(keys);
        }
        failure
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use tokio::time::{Instant, sleep};

    use super::*;
    use crate::base::backoff::retry;

    /// Sends a call that always fails, each time after `delay` seconds, under a caller who retries too. Returns the
    /// number of tries, and the whole seconds that they took.
    async fn fail(repeat: Repeat, kind: Kind, delay: u64, has_outer_retry: bool) -> (u32, u64) {
        fastrand::seed(1);
        let start = Instant::now();
        let tries = Cell::new(0);
        let attempt = || async {
            tries.set(tries.get() + 1);
            sleep(Duration::from_secs(delay)).await;
            Err::<(), _>(kind.because("no"))
        };
        let call = || send(repeat, None, attempt);
        let outcome = if has_outer_retry { retry(Duration::ZERO, call).await } else { call().await };
        assert_eq!(outcome.unwrap_err().kind, kind);
        (tries.get(), start.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn only_throttling_and_faults_are_retried_and_only_if_the_call_may_be_repeated() {
        for kind in [Kind::Throttled, Kind::Unreachable] {
            assert_eq!(fail(Repeat::Never, kind, 0, false).await, (1, 0));
        }
        for kind in [Kind::Denied, Kind::Credentials, Kind::TargetAbsent, Kind::Usage, Kind::Other] {
            assert_eq!(fail(Repeat::Briefly, kind, 0, false).await, (1, 0));
            assert_eq!(fail(Repeat::Patiently, kind, 0, false).await, (1, 0));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn slow_faults_get_four_tries_and_a_timeout_gets_one() {
        assert_eq!(fail(Repeat::Briefly, Kind::Unreachable, 1, false).await.0, 4);
        assert_eq!(fail(Repeat::Briefly, Kind::Unreachable, 10, false).await, (1, 10));
    }

    #[tokio::test(start_paused = true)]
    async fn each_retry_lasts_its_time_and_a_callers_own_adds_nothing() {
        for (repeat, kind, seconds) in [
            (Repeat::Briefly, Kind::Unreachable, 1),
            (Repeat::Briefly, Kind::Throttled, 30),
            (Repeat::Patiently, Kind::Unreachable, 15),
            (Repeat::Patiently, Kind::Throttled, 60),
        ] {
            let alone = fail(repeat, kind, 0, false).await;
            assert!((seconds..=seconds + 3).contains(&alone.1), "{repeat:?} and {kind:?}: {alone:?}");
            assert_eq!(fail(repeat, kind, 0, true).await, alone);
        }
    }
}
