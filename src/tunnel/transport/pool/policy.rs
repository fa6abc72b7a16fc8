//! A pool's decisions: which session gets a connection, and when sessions are started and retired.
//!
//! It has no I/O or clock. It is handed what happened and the time, and is asked what to do and when to wake.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use super::members::{Members, SessionKey};
use super::{PoolState, PoolStatus, Sessions};
use crate::base::backoff::{Backoff, is_long_wait, retry_time};
use crate::base::failure::{Failure, Kind};
use crate::tunnel::transport::session::{Condition, Snapshot};

/// How long a new connection waits for a resume. Most take less, and past it a new session is quicker.
const RESUME_TIME: Duration = Duration::from_secs(5);
/// The pauses between starts that no connection is waiting on.
const SPARE_BACKOFF: Backoff = Backoff::new(Duration::from_secs(4), Duration::from_secs(60));
/// The longest pause between replacements of a session that is refused, where each is charged for.
const CHARGED_RETIREMENT_PAUSE: Duration = Duration::from_secs(3600);
/// The time with no session retired after which further refusals count as a new problem.
const RETIREMENT_RESET_AFTER: Duration = Duration::from_secs(60);

/// The number of a caller that waits for a session. Earlier callers have lower ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct WaiterId(pub u64);

/// What a waiter asks for.
#[derive(Debug, Clone, Copy)]
pub struct Want {
    /// Whether it wants a stream. If not, it waits until a session is usable and any others have opened or failed.
    pub needs_stream: bool,
    /// How long to go on through failed starts that may pass.
    pub retry_for: Duration,
    /// How long to wait in all, even for a start that hangs.
    pub limit: Option<Duration>,
}

/// An event that the policy is told of.
#[derive(Debug)]
pub enum PoolEvent {
    Wanted(WaiterId, Want),
    Cancelled(WaiterId),
    Started(Result<(SessionKey, Snapshot), Failure>),
    Changed(SessionKey, Snapshot),
    /// The session is idle, and has to make room for one of another pool.
    Evicted(SessionKey),
}

/// A step that the policy asks its driver to take.
#[derive(Debug)]
pub enum PoolAction {
    /// Start this many sessions, and answer each with [`PoolEvent::Started`]. When they are the only ones, the target may
    /// have been replaced.
    Start {
        count: usize,
        are_the_only: bool,
    },
    /// Send [`PoolEvent::Changed`] for the session before asking for the next action.
    Assign(WaiterId, SessionKey),
    Fail(WaiterId, Failure),
    /// Forget the session, which ends once its streams have.
    Retire(SessionKey),
    Notify(Notice),
}

/// What the user should hear of.
#[derive(Debug)]
pub enum Notice {
    Waiting(Failure),
    KeepsRefusing,
    /// Several connections share a session that is at its limit, and can't move to another.
    Crowded {
        is_charged: bool,
    },
    TooFew {
        open: usize,
        wanted: usize,
        failure: Failure,
    },
}

/// The state from which a pool's decisions follow.
#[derive(Debug)]
pub struct Policy {
    plan: Sessions,
    /// How many sessions stay open while they are unused.
    kept: usize,
    members: Members,
    waiting: BTreeMap<WaiterId, Waiter>,
    /// The sessions that are being started. There is one batch at a time.
    batch: Option<StartBatch>,
    /// Whether anything has been asked of us since the last batch. An unused pool replaces nothing.
    is_in_demand: bool,
    starts: Throttle,
    spares: Throttle,
    retirements: Throttle,
    last_failure: Option<Failure>,
    /// Whether [`Notice::Crowded`] has yet to be given, for a pool whose number of sessions the user could choose.
    may_suggest_more: bool,
    /// When connections were last waiting only for their turn, which doesn't count towards their limit.
    last_turn: Instant,
    actions: VecDeque<PoolAction>,
}

#[derive(Debug)]
struct Waiter {
    want: Want,
    since: Instant,
}

#[derive(Debug)]
struct StartBatch {
    left: usize,
    has_succeeded: bool,
    failure: Option<Failure>,
}

/// Spaces out something that could otherwise happen in a storm.
#[derive(Debug)]
struct Throttle {
    not_before: Instant,
    backoff: Backoff,
}

impl Policy {
    /// Makes the policy of an empty pool. Unless it `stays_open`, the pool ends even its last session once that is
    /// unused.
    pub fn new(now: Instant, plan: Sessions, stays_open: bool) -> Self {
        let throttle = |backoff| Throttle { not_before: now, backoff };
        Self {
            plan,
            kept: if stays_open { plan.least() } else { 0 },
            members: Members::new(plan),
            waiting: BTreeMap::new(),
            batch: None,
            is_in_demand: false,
            starts: throttle(Backoff::for_waiting_client()),
            spares: throttle(SPARE_BACKOFF),
            retirements: throttle(SPARE_BACKOFF),
            last_failure: None,
            may_suggest_more: stays_open && plan == Sessions::AsNeeded,
            last_turn: now,
            actions: VecDeque::new(),
        }
    }

    pub fn handle(&mut self, now: Instant, event: PoolEvent) {
        if self.members.are_taking_turns() {
            self.last_turn = now;
        }
        match event {
            PoolEvent::Wanted(id, want) => {
                self.waiting.insert(id, Waiter { want, since: now });
                self.is_in_demand = true;
            }
            PoolEvent::Cancelled(id) => {
                self.waiting.remove(&id);
            }
            PoolEvent::Started(started) => self.on_started(now, started),
            PoolEvent::Changed(key, session) => self.members.update(key, session),
            PoolEvent::Evicted(key) => {
                if self.members.remove(key) {
                    self.actions.push_back(PoolAction::Retire(key));
                }
            }
        }
    }

    pub fn poll_action(&mut self, now: Instant) -> Option<PoolAction> {
        self.prune(now);
        if let Some(action) = self.actions.pop_front() {
            return Some(action);
        }
        if let Some(action) = self.assign() {
            return Some(action);
        }
        if let Some(action) = self.expire(now) {
            return Some(action);
        }
        if let Some(key) = self.members.remove_spare(now, self.kept) {
            return Some(PoolAction::Retire(key));
        }
        if let Some(action) = self.start(now) {
            return Some(action);
        }
        self.suggest_more()
    }

    /// When [`Self::poll_action`] will next have something, if nothing happens meanwhile.
    pub fn deadline(&self) -> Option<Instant> {
        let spare = self.members.next_spare(self.kept).map(|(at, _)| at);
        let expiry = self.first_expiry().map(|(at, _)| at);
        [spare, expiry, self.next_start()].into_iter().flatten().min()
    }

    pub fn status(&self) -> PoolStatus {
        let waiting_because = if self.waiting.is_empty() { None } else { self.last_failure.clone() };
        let mending = self.members.sessions().filter_map(|session| session.mending).max();
        let state = match &waiting_because {
            _ if self.resuming_since().is_some() => PoolState::Resuming,
            _ if self.members.len() > 0 => mending.map_or(PoolState::Ready, PoolState::Mending),
            _ if self.waiting.is_empty() => PoolState::NoSession,
            Some(failure) if failure.kind == Kind::TargetAbsent => PoolState::WaitingForTarget,
            _ => PoolState::Connecting,
        };
        PoolStatus { state, waiting_because }
    }

    fn prune(&mut self, now: Instant) {
        while let Some((key, was_false_start)) = self.members.remove_ended(now) {
            self.actions.push_back(PoolAction::Retire(key));
            if was_false_start {
                self.starts.pause(now);
                self.spares.pause(now);
            } else {
                self.starts.backoff.reset();
            }
        }
        if !self.members.keep_being_refused() {
            if now >= self.retirements.not_before + RETIREMENT_RESET_AFTER {
                self.retirements.backoff.reset();
            }
        } else if !self.waiting.is_empty() && now >= self.retirements.not_before {
            if self.members.are_charged() {
                self.retirements.backoff.set_limit(CHARGED_RETIREMENT_PAUSE);
            }
            self.actions.push_back(PoolAction::Notify(Notice::KeepsRefusing));
            self.actions.extend(self.members.remove_refused().map(PoolAction::Retire));
            self.retirements.pause(now);
        }
    }

    fn assign(&mut self) -> Option<PoolAction> {
        let (&id, _) = self.waiting.iter().find(|(_, it)| it.want.needs_stream || self.batch.is_none())?;
        let key = self.members.choose()?;
        self.waiting.remove(&id);
        Some(PoolAction::Assign(id, key))
    }

    fn expire(&mut self, now: Instant) -> Option<PoolAction> {
        let (at, id) = self.first_expiry()?;
        if now < at {
            return None;
        }
        let waiter = self.waiting.remove(&id)?;
        let failure = match &self.last_failure {
            _ if self.members.are_full() => {
                Kind::Lost.because("its destination is not taking the input of earlier ones")
            }
            Some(failure) => failure.clone(),
            None => Kind::Unreachable
                .because(format!("no session could be started in {} s", (now - waiter.since).as_secs()))
                .hint("AWS or the source of credentials is not answering; `ssm-tunnel doctor` shows which"),
        };
        Some(PoolAction::Fail(id, failure))
    }

    /// The waiter whose time runs out first, and when. A turn may take as long as the connections before it.
    fn first_expiry(&self) -> Option<(Instant, WaiterId)> {
        if self.members.are_taking_turns() {
            return None;
        }
        let expiry = |(&id, waiter): (&WaiterId, &Waiter)| {
            let since = waiter.since.max(self.last_turn);
            Some((since.checked_add(waiter.want.limit?)?, id))
        };
        self.waiting.iter().filter_map(expiry).min()
    }

    fn start(&mut self, now: Instant) -> Option<PoolAction> {
        let Some(not_before) = self.next_start() else {
            if self.batch.is_none() {
                self.is_in_demand = false;
            }
            return None;
        };
        if now < not_before {
            return None;
        }
        let count = self.missing().max(1);
        self.batch = Some(StartBatch { left: count, has_succeeded: false, failure: None });
        self.is_in_demand = false;
        Some(PoolAction::Start { count, are_the_only: self.members.len() == 0 })
    }

    /// When the next batch may start, if one is needed.
    fn next_start(&self) -> Option<Instant> {
        if self.batch.is_some() {
            return None;
        }
        if !self.waiting.is_empty() {
            if self.members.are_taking_turns() || self.members.are_full() {
                return None;
            }
            return Some(match self.resuming_since() {
                Some(since) => self.starts.not_before.max(since + RESUME_TIME),
                None => self.starts.not_before,
            });
        }
        let is_short = self.missing() > 0 && self.is_in_demand && self.members.len() > 0;
        let may_add_spare = self.members.len() < self.plan.most() && !self.members.are_charged();
        let needs_spare = may_add_spare && self.members.are_saturated();
        if is_short || needs_spare { Some(self.spares.not_before) } else { None }
    }

    fn on_started(&mut self, now: Instant, started: Result<(SessionKey, Snapshot), Failure>) {
        let Some(batch) = &mut self.batch else { return };
        batch.left -= 1;
        match started {
            Err(failure) => batch.failure = Some(failure),
            Ok((key, session)) => {
                batch.has_succeeded = true;
                self.last_failure = None;
                self.members.add(now, key, session);
                // The first in line gets a session that has ended already. Its stream says why, which starting one
                // session after another would not.
                if matches!(session.condition, Condition::Ended { .. })
                    && let Some((id, _)) = self.waiting.pop_first()
                {
                    self.actions.push_back(PoolAction::Assign(id, key));
                }
            }
        }
        let Some(StartBatch { has_succeeded, failure: Some(failure), .. }) =
            self.batch.take_if(|batch| batch.left == 0)
        else {
            return;
        };
        self.spares.pause(now);
        if !has_succeeded && !self.waiting.is_empty() {
            self.fail_expired_waiters(now, failure);
        } else if self.missing() > 0 {
            // Throttling passes, so the rest are sought again without waiting for a connection.
            self.is_in_demand |= failure.kind == Kind::Throttled;
            let notice = Notice::TooFew { open: self.members.len(), wanted: self.plan.least(), failure };
            self.actions.push_back(PoolAction::Notify(notice));
        }
    }

    /// Fails the waiters that don't retry this kind of failure, or have done so for long enough.
    fn fail_expired_waiters(&mut self, now: Instant, failure: Failure) {
        self.starts.pause(now);
        let has_expired =
            |_: &_, it: &mut Waiter| now - it.since >= retry_time(failure.kind, it.want.retry_for);
        for (id, _) in self.waiting.extract_if(.., has_expired) {
            self.actions.push_back(PoolAction::Fail(id, failure.clone()));
        }
        let is_long = self.waiting.values().any(|waiter| is_long_wait(failure.kind, waiter.want.retry_for));
        if is_long && self.last_failure.replace(failure.clone()).is_none() {
            self.actions.push_back(PoolAction::Notify(Notice::Waiting(failure)));
        }
    }

    fn suggest_more(&mut self) -> Option<PoolAction> {
        if !self.may_suggest_more || !self.members.are_crowded() {
            return None;
        }
        self.may_suggest_more = false;
        Some(PoolAction::Notify(Notice::Crowded { is_charged: self.members.are_charged() }))
    }

    fn missing(&self) -> usize {
        self.plan.least().saturating_sub(self.members.len())
    }

    /// When the latest of the sessions that are resuming lost its link.
    fn resuming_since(&self) -> Option<Instant> {
        let since =
            |it: &Snapshot| if let Condition::Resuming { since } = it.condition { Some(since) } else { None };
        self.members.sessions().filter_map(since).max()
    }
}

impl Throttle {
    fn pause(&mut self, now: Instant) {
        self.not_before = now + self.backoff.pause();
    }
}
