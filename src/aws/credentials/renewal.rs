//! When credentials are renewed, and who waits for that.
//!
//! One attempt runs at a time, in a task of its own. While the keys in hand still work, callers go on with them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::{Mutex, MutexGuard};
use tokio::time::{Instant, timeout, timeout_at};
use tracing::{debug, warn};

use super::Keys;
use crate::base::backoff::Backoff;
use crate::base::failure::{Failure, Kind};
use crate::base::report;

/// How long before their expiry credentials are renewed. Short-lived ones are renewed halfway.
const REFRESH_AHEAD: Duration = Duration::from_secs(5 * 60);

/// How long a first attempt is waited for by callers whose keys are good, and by those whose keys may be revoked.
const WAIT_WITH_GOOD_KEYS: Duration = Duration::from_millis(500);
const WAIT_WITH_DOUBTED_KEYS: Duration = Duration::from_secs(10);

/// The time limit on a renewal. Each timeout doubles the next, for a source that is waiting for a person.
const FIRST_TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_TIME_LIMIT: Duration = Duration::from_secs(4 * 60);

/// The pause after a failed attempt. It holds only while the keys in hand work, so a new login is picked up at once.
const BACKOFF: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(60));

type Renewed = Result<Credentials, Failure>;

/// The keys in use, and their renewal.
#[derive(Debug, Clone)]
pub struct Renewer(Arc<Mutex<RenewerState>>);

/// What an attempt is asked for.
#[derive(Debug, Clone, PartialEq)]
pub struct RenewalRequest {
    /// An access key that AWS has turned down, which a cache must not offer again.
    pub rejected: Option<String>,
    /// Whether there are no credentials in hand that still work. Only then is anyone asked for an MFA code.
    pub lacks_usable_keys: bool,
    /// Whether the terminal may be used, for an MFA code or by a `credential_process`.
    pub may_prompt: bool,
}

/// How far an attempt has got.
#[derive(Debug, Default)]
pub struct RenewalProgress {
    /// A description of the source, once the files that choose it have been read.
    pub source: OnceLock<String>,
    has_asked_user: AtomicBool,
}

/// What AWS has made of some keys, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Good,
    /// They may have been revoked. They are replaced if that needs no prompt, and otherwise kept.
    Doubted,
    Rejected,
}

#[derive(Debug)]
struct RenewerState {
    current: Option<CurrentKeys>,
    attempt: Option<Attempt>,
    /// When the next attempt is due, if the last one failed.
    retry_at: Option<Instant>,
    backoff: Backoff,
    time_limit: Duration,
    /// How the last attempt failed, if it ran out of time.
    timeout: Option<Failure>,
}

#[derive(Debug)]
struct CurrentKeys {
    credentials: Credentials,
    refresh_at: Option<SystemTime>,
    standing: Standing,
}

#[derive(Debug, Clone)]
struct Attempt {
    request: RenewalRequest,
    started: Instant,
    progress: Arc<RenewalProgress>,
    outcome: Shared<BoxFuture<'static, Renewed>>,
}

impl Renewer {
    pub fn new(keys: Option<Credentials>) -> Self {
        Self(Arc::new(Mutex::new(RenewerState {
            current: keys.map(CurrentKeys::new),
            attempt: None,
            retry_at: None,
            backoff: BACKOFF,
            time_limit: FIRST_TIME_LIMIT,
            timeout: None,
        })))
    }

    /// Returns keys that work. If new ones are due and no attempt is under way, `load` makes one.
    pub async fn get(
        &self,
        may_prompt: bool,
        load: impl Fn(RenewalRequest, Arc<RenewalProgress>) -> BoxFuture<'static, Renewed>,
    ) -> Renewed {
        loop {
            let request;
            let patience;
            let attempt = {
                let mut state = self.state();
                if !state.is_due()
                    && let Some(keys) = state.usable_keys()
                {
                    return Ok(keys);
                }
                request = state.request(may_prompt);
                patience = state.patience();
                // The first keys have no time limit, since their source may be waiting for a person.
                let time_limit = if state.current.is_some() { Some(state.time_limit) } else { None };
                state.attempt.get_or_insert_with(|| self.start(request.clone(), time_limit, &load)).clone()
            };
            if request.lacks_usable_keys {
                let outcome = attempt.outcome.await;
                if attempt.request.covers(&request) {
                    return outcome;
                }
            } else {
                let _ = timeout_at(attempt.started + patience, attempt.outcome).await;
                if let Some(keys) = self.state().usable_keys() {
                    return Ok(keys);
                }
            }
        }
    }

    /// Checks that the source answers: that the last attempt didn't run out of time, and that any which is under way
    /// ends by `deadline`.
    pub async fn check_source(&self, deadline: Instant) -> Result<(), Failure> {
        let attempt = self.state().attempt.clone();
        if let Some(attempt) = attempt
            && timeout_at(deadline, attempt.outcome).await.is_err()
        {
            return Err(attempt.progress.still_waiting());
        }
        match self.state().timeout.clone() {
            Some(failure) => Err(failure),
            None => Ok(()),
        }
    }

    /// The wait for new keys, if that is what calls are held up by.
    pub fn hold_up(&self) -> Option<Failure> {
        let state = self.state();
        let attempt = state.attempt.as_ref()?;
        let is_awaited = state.usable_keys().is_none() || attempt.started.elapsed() < state.patience();
        if is_awaited { Some(attempt.progress.still_waiting()) } else { None }
    }

    /// Lowers the standing of `keys`, if they are still in use. A slow call may outlast them.
    pub fn demote(&self, keys: &Credentials, standing: Standing) {
        let mut state = self.state();
        let Some(current) = state.current.as_mut().filter(|current| current.are(keys)) else { return };
        current.standing = current.standing.max(standing);
        // A source that hangs is not waited for again.
        if state.timeout.is_none() {
            state.retry_at = None;
        }
    }

    fn start(
        &self,
        request: RenewalRequest,
        time_limit: Option<Duration>,
        load: &impl Fn(RenewalRequest, Arc<RenewalProgress>) -> BoxFuture<'static, Renewed>,
    ) -> Attempt {
        let progress = Arc::<RenewalProgress>::default();
        let loading = load(request.clone(), progress.clone());
        let finishing = self.clone().finish(loading, time_limit, request.rejected.clone(), progress.clone());
        let task = tokio::spawn(report::for_tunnel(report::current_tunnel(), finishing));
        let outcome =
            task.map(|joined| joined.unwrap_or_else(|error| Err(Kind::Other.because(error.to_string()))));
        Attempt { request, started: Instant::now(), progress, outcome: outcome.boxed().shared() }
    }

    /// Waits for an attempt that knows to avoid the `rejected` key, and records how it went.
    async fn finish(
        self,
        mut loading: BoxFuture<'static, Renewed>,
        time_limit: Option<Duration>,
        rejected: Option<String>,
        progress: Arc<RenewalProgress>,
    ) -> Renewed {
        let outcome = match time_limit {
            None => loading.await,
            Some(limit) => match timeout(limit, &mut loading).await {
                Ok(outcome) => outcome,
                Err(_) if progress.has_asked_user.load(Ordering::Relaxed) => loading.await,
                Err(_) => return Err(self.state().on_timeout(&progress)),
            },
        };
        self.state().on_outcome(&outcome, rejected.as_deref());
        outcome
    }

    fn state(&self) -> MutexGuard<'_, RenewerState> {
        self.0.lock()
    }
}

impl RenewalRequest {
    /// Whether an attempt for this request does all that one for `other` would.
    fn covers(&self, other: &Self) -> bool {
        self.lacks_usable_keys && self.rejected == other.rejected && (self.may_prompt || !other.may_prompt)
    }
}

impl RenewalProgress {
    /// Lifts the time limit, because a question is about to be put to the user.
    pub fn on_asking_user(&self) {
        self.has_asked_user.store(true, Ordering::Relaxed);
    }

    fn still_waiting(&self) -> Failure {
        Kind::Unreachable.because(format!("it is waiting for credentials from {}", self.describe_source()))
    }

    fn describe_source(&self) -> &str {
        self.source.get().map_or("AWS's config and credentials files", String::as_str)
    }
}

impl RenewerState {
    fn usable_keys(&self) -> Option<Credentials> {
        let CurrentKeys { credentials, standing, .. } = self.current.as_ref()?;
        let has_expired = credentials.expiry().is_some_and(|expiry| expiry <= SystemTime::now());
        if *standing == Standing::Rejected || has_expired {
            return None;
        }
        Some(credentials.clone())
    }

    /// Whether it is time to replace keys that still work.
    fn is_due(&self) -> bool {
        let Some(current) = &self.current else { return true };
        let are_old = current.refresh_at.is_some_and(|at| at <= SystemTime::now());
        (are_old || current.standing != Standing::Good) && self.retry_at.is_none_or(|at| at <= Instant::now())
    }

    fn request(&self, may_prompt: bool) -> RenewalRequest {
        let suspect = self.current.as_ref().filter(|current| current.standing != Standing::Good);
        RenewalRequest {
            rejected: suspect.map(|current| current.credentials.access_key_id().to_owned()),
            lacks_usable_keys: self.usable_keys().is_none(),
            may_prompt,
        }
    }

    /// For how much of an attempt a caller who has usable keys waits.
    fn patience(&self) -> Duration {
        match &self.current {
            _ if self.retry_at.is_some() => Duration::ZERO,
            Some(CurrentKeys { standing: Standing::Doubted, .. }) => WAIT_WITH_DOUBTED_KEYS,
            _ => WAIT_WITH_GOOD_KEYS,
        }
    }

    fn on_timeout(&mut self, progress: &RenewalProgress) -> Failure {
        let source = progress.describe_source();
        let seconds = self.time_limit.as_secs();
        let failure = Kind::Unreachable
            .because(format!("can't renew the credentials: nothing came from {source} in {seconds} s"));
        if self.usable_keys().is_some() {
            warn!("{failure}; the old ones are used until they expire");
        } else {
            // Whoever asked may have stopped waiting, and then nothing else would tell of it.
            warn!("{failure}; the old ones no longer work");
        }
        self.attempt = None;
        self.timeout = Some(failure.clone());
        self.time_limit = MAX_TIME_LIMIT.min(self.time_limit * 2);
        self.retry_at = Some(Instant::now() + self.backoff.pause());
        failure
    }

    /// Takes the outcome of an attempt, which knew to avoid the `rejected` key.
    fn on_outcome(&mut self, outcome: &Renewed, rejected: Option<&str>) {
        self.attempt = None;
        self.timeout = None;
        let keys = match outcome {
            Ok(keys) => keys,
            Err(failure) => {
                if self.usable_keys().is_some() {
                    debug!("keeping the credentials in hand, because they can't be refreshed yet: {failure}");
                }
                self.retry_at = Some(Instant::now() + self.backoff.pause());
                return;
            }
        };
        self.retry_at = None;
        self.backoff.reset();
        self.time_limit = FIRST_TIME_LIMIT;
        // A cache may have given back keys that AWS turned down while the attempt was under way.
        let are_suspect =
            self.current.as_ref().is_some_and(|it| it.are(keys) && it.standing != Standing::Good);
        if !are_suspect || rejected.is_some() {
            self.current = Some(CurrentKeys::new(keys.clone()));
        }
    }
}

impl CurrentKeys {
    fn new(credentials: Credentials) -> Self {
        let refresh_at = credentials.expiry().map(|expiry| {
            let lifetime = expiry.duration_since(SystemTime::now()).unwrap_or_default();
            expiry - REFRESH_AHEAD.min(lifetime / 2)
        });
        Self { credentials, refresh_at, standing: Standing::Good }
    }

    fn are(&self, keys: &Credentials) -> bool {
        Keys::from(&self.credentials).are(keys)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use tokio::time::sleep;

    use super::*;
    use crate::base::testing::log;

    const HOUR: Duration = Duration::from_secs(3600);

    fn keys(id: &str) -> Credentials {
        Credentials::new(id, "secret", None, Some(SystemTime::now() + HOUR), "a test")
    }

    /// A source that takes `delay` over each attempt, behind keys that are good but due for renewal.
    struct SlowSource {
        renewer: Renewer,
        old: Credentials,
        delay: Duration,
        outcome: Renewed,
        asks_user: bool,
        attempts: AtomicUsize,
    }

    impl SlowSource {
        fn taking(delay: Duration) -> Self {
            fastrand::seed(1);
            let old = keys("old");
            let renewer = Renewer::new(Some(old.clone()));
            renewer.state().current.as_mut().unwrap().refresh_at = Some(SystemTime::UNIX_EPOCH);
            Self { renewer, old, delay, outcome: Ok(keys("new")), asks_user: false, attempts: 0.into() }
        }

        /// Returns the key's id or the failure, and the milliseconds that it took.
        async fn get(&self) -> (String, u128) {
            let load = |_, progress: Arc<RenewalProgress>| {
                self.attempts.fetch_add(1, Ordering::Relaxed);
                if self.asks_user {
                    progress.on_asking_user();
                }
                let outcome = self.outcome.clone();
                sleep(self.delay).map(|()| outcome).boxed()
            };
            let start = Instant::now();
            let text = match self.renewer.get(true, load).await {
                Ok(keys) => keys.access_key_id().to_owned(),
                Err(failure) => failure.message,
            };
            (text, start.elapsed().as_millis())
        }

        /// Asks for keys each second for ten minutes, and returns the number of attempts so far.
        async fn attempts_under_demand(&self) -> usize {
            for _ in 0..600 {
                sleep(Duration::from_secs(1)).await;
                assert_eq!(self.get().await, ("old".into(), 0));
            }
            self.attempts.load(Ordering::Relaxed)
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_quick_renewal_is_waited_for_and_a_slow_one_finishes_in_the_background() {
        assert_eq!(SlowSource::taking(Duration::from_millis(100)).get().await, ("new".into(), 100));
        let slow = SlowSource::taking(Duration::from_secs(5));
        assert_eq!(slow.get().await, ("old".into(), 500));
        sleep(slow.delay).await;
        assert_eq!(slow.get().await, ("new".into(), 0));
    }

    #[tokio::test(start_paused = true)]
    async fn a_source_that_hangs_or_fails_is_tried_ever_less_often_and_holds_up_nobody() {
        let hanging = SlowSource::taking(HOUR);
        hanging.get().await;
        assert_eq!(hanging.attempts_under_demand().await, 5);

        let failing =
            SlowSource { outcome: Err(Kind::Other.because("no")), ..SlowSource::taking(Duration::ZERO) };
        failing.get().await;
        assert!((10..=25).contains(&failing.attempts_under_demand().await));
    }

    #[tokio::test(start_paused = true)]
    async fn a_source_that_hangs_fails_its_check_until_it_answers() {
        let mut source = SlowSource::taking(HOUR);
        let renewer = source.renewer.clone();
        let check = async || renewer.check_source(Instant::now() + Duration::from_secs(3)).await;
        source.get().await;
        assert!(check().await.unwrap_err().message.contains("waiting for credentials"));
        sleep(Duration::from_secs(60)).await;
        assert!(check().await.unwrap_err().message.ends_with("in 30 s"));
        source.delay = Duration::from_secs(1);
        source.get().await;
        assert!(check().await.is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn without_usable_keys_a_renewal_is_waited_for_up_to_a_limit_that_grows() {
        let source = SlowSource::taking(Duration::from_secs(45));
        source.renewer.demote(&source.old, Standing::Rejected);
        let (failure, waited) = source.get().await;
        assert!(failure.ends_with("in 30 s") && waited == 30_000, "{failure} after {waited}");
        assert_eq!(source.get().await, ("new".into(), 45_000));
    }

    #[tokio::test(start_paused = true)]
    async fn a_renewal_that_runs_out_of_time_is_logged_when_nobody_is_waiting_for_it() {
        log::begin();
        let source = SlowSource::taking(HOUR);
        source.renewer.demote(&source.old, Standing::Rejected);
        assert!(timeout(Duration::from_secs(3), source.get()).await.is_err());
        log::assert_silent_at(tracing::Level::INFO);
        sleep(Duration::from_secs(28)).await;
        log::assert_told("in 30 s; the old ones no longer work", 1);
    }

    #[tokio::test(start_paused = true)]
    async fn keys_that_have_run_out_are_never_given_however_slow_their_renewal() {
        let expired = Credentials::new("old", "secret", None, Some(SystemTime::now()), "a test");
        let source = SlowSource {
            renewer: Renewer::new(Some(expired)),
            ..SlowSource::taking(Duration::from_secs(20))
        };
        assert_eq!(source.get().await, ("new".into(), 20_000));
    }

    #[tokio::test(start_paused = true)]
    async fn the_first_keys_and_a_question_to_the_user_have_no_limit() {
        let first = SlowSource { renewer: Renewer::new(None), ..SlowSource::taking(HOUR) };
        let asking = SlowSource { asks_user: true, ..SlowSource::taking(HOUR) };
        asking.renewer.demote(&asking.old, Standing::Rejected);
        for source in [first, asking] {
            assert_eq!(source.get().await, ("new".into(), HOUR.as_millis()));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn keys_that_are_rejected_during_an_attempt_are_not_taken_back_from_it() {
        let mut source = SlowSource::taking(Duration::from_secs(5));
        source.outcome = Ok(source.old.clone());
        source.get().await;
        source.renewer.demote(&source.old, Standing::Rejected);
        source.outcome = Ok(keys("new"));
        assert_eq!(source.get().await, ("new".into(), 9500));
    }
}
