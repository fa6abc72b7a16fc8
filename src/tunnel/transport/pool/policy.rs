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

/// How many clients that ended their input without sending a byte may wait for a session. They have usually left,
/// though one may expect a greeting, and MySQL bans an address that dials it and hangs up too often.
const MAX_EMPTY_WAITERS: usize = 4;
const EMPTY_WAIT: Duration = Duration::from_secs(2);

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
pub enum Input {
    Wanted(WaiterId, Want),
    /// The waiter's client has ended its input, and sent nothing.
    Emptied(WaiterId),
    Cancelled(WaiterId),
    Started(Result<(SessionKey, Snapshot), Failure>),
    Changed(SessionKey, Snapshot),
    /// The session is idle, and has to make room for one of another pool.
    Evicted(SessionKey),
}

/// A step that the policy asks its driver to take.
#[derive(Debug)]
pub enum Action {
    /// Start this many sessions, and answer each with [`Input::Started`]. When they are the only ones, the target may
    /// have been replaced.
    Start {
        count: usize,
        are_the_only: bool,
    },
    /// Send [`Input::Changed`] for the session before asking for the next action.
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
    batch: Option<Batch>,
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
    actions: VecDeque<Action>,
}

#[derive(Debug)]
struct Waiter {
    want: Want,
    since: Instant,
    is_empty: bool,
}

#[derive(Debug)]
struct Batch {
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

    pub fn handle(&mut self, now: Instant, input: Input) {
        if self.members.are_taking_turns() {
            self.last_turn = now;
        }
        match input {
            Input::Wanted(id, want) => {
                self.waiting.insert(id, Waiter { want, since: now, is_empty: false });
                self.is_in_demand = true;
            }
            Input::Emptied(id) => drop(self.waiting.entry(id).and_modify(|waiter| waiter.is_empty = true)),
            Input::Cancelled(id) => drop(self.waiting.remove(&id)),
            Input::Started(started) => self.on_started(now, started),
            Input::Changed(key, session) => self.members.update(key, session),
            Input::Evicted(key) => self.actions.extend(self.members.remove(key).map(Action::Retire)),
        }
    }

    pub fn poll_action(&mut self, now: Instant) -> Option<Action> {
        self.prune(now);
        (self.actions.pop_front())
            .or_else(|| self.assign())
            .or_else(|| self.expire(now))
            .or_else(|| self.members.remove_spare(now, self.kept).map(Action::Retire))
            .or_else(|| self.start(now))
            .or_else(|| self.suggest_more())
    }

    /// When [`Self::poll_action`] will next have something, if nothing happens meanwhile.
    pub fn deadline(&self) -> Option<Instant> {
        let spare = self.members.next_spare(self.kept).map(|(at, _)| at);
        self.expiries().map(|(at, _)| at).chain(spare).chain(self.next_start()).min()
    }

    pub fn status(&self) -> PoolStatus {
        let waiting_because = self.last_failure.clone().filter(|_| !self.waiting.is_empty());
        let state = match &waiting_because {
            _ if self.resuming_since().is_some() => PoolState::Resuming,
            _ if self.members.len() > 0 => self
                .members
                .sessions()
                .filter_map(|it| it.mending)
                .max()
                .map_or(PoolState::Ready, PoolState::Mending),
            _ if self.waiting.is_empty() => PoolState::NoSession,
            Some(failure) if failure.kind == Kind::TargetAbsent => PoolState::WaitingForTarget,
            _ => PoolState::Connecting,
        };
        PoolStatus { state, waiting_because }
    }

    fn prune(&mut self, now: Instant) {
        while let Some((key, was_false_start)) = self.members.remove_ended(now) {
            self.actions.push_back(Action::Retire(key));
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
            self.actions.push_back(Action::Notify(Notice::KeepsRefusing));
            self.actions.extend(self.members.remove_refused().map(Action::Retire));
            self.retirements.pause(now);
        }
    }

    fn assign(&mut self) -> Option<Action> {
        let (&id, _) = self.waiting.iter().find(|(_, it)| it.want.needs_stream || self.batch.is_none())?;
        let key = self.members.choose()?;
        self.waiting.remove(&id);
        Some(Action::Assign(id, key))
    }

    fn expire(&mut self, now: Instant) -> Option<Action> {
        let (_, id) = self.expiries().find(|&(at, _)| at <= now)?;
        let waiter = self.waiting.remove(&id)?;
        let failure = match &self.last_failure {
            _ if waiter.is_empty => Kind::Lost.because(super::NOT_DIALLED),
            _ if self.members.are_full() => {
                Kind::Lost.because("its destination is not taking the input of earlier ones")
            }
            Some(failure) => failure.clone(),
            None => Kind::Unreachable
                .because(format!("no session could be started in {} s", (now - waiter.since).as_secs()))
                .hint("AWS or the source of credentials is not answering; `ssm-tunnel doctor` shows which"),
        };
        Some(Action::Fail(id, failure))
    }

    /// When each waiter's time runs out. A turn may take as long as the connections before it.
    fn expiries(&self) -> impl Iterator<Item = (Instant, WaiterId)> {
        let is_outage = self.last_failure.is_some() || self.resuming_since().is_some();
        let mut places = if is_outage { 0..0 } else { 0..MAX_EMPTY_WAITERS };
        let timed = self.waiting.iter().take(if self.members.are_taking_turns() { 0 } else { usize::MAX });
        timed.filter_map(move |(&id, waiter)| {
            let limit = match waiter.is_empty {
                true => places.next().map_or(Duration::ZERO, |_| EMPTY_WAIT),
                false => waiter.want.limit?,
            };
            Some((waiter.since.max(self.last_turn).checked_add(limit)?, id))
        })
    }

    fn start(&mut self, now: Instant) -> Option<Action> {
        let not_before = self.next_start();
        self.is_in_demand &= not_before.is_some() || self.batch.is_some();
        not_before.filter(|&at| at <= now)?;
        let count = self.missing().max(1);
        (self.batch, self.is_in_demand) =
            (Some(Batch { left: count, has_succeeded: false, failure: None }), false);
        Some(Action::Start { count, are_the_only: self.members.len() == 0 })
    }

    /// When the next batch may start, if one is needed.
    fn next_start(&self) -> Option<Instant> {
        if self.batch.is_some() {
            return None;
        }
        if !self.waiting.is_empty() {
            let resume_given_up = self.resuming_since().map(|since| since + RESUME_TIME);
            let would_help = !self.members.are_taking_turns() && !self.members.are_full();
            return would_help
                .then(|| resume_given_up.into_iter().fold(self.starts.not_before, Instant::max));
        }
        let is_short = self.missing() > 0 && self.is_in_demand && self.members.len() > 0;
        let may_add_spare = self.members.len() < self.plan.most() && !self.members.are_charged();
        let needs_spare = may_add_spare && self.members.are_saturated();
        (is_short || needs_spare).then_some(self.spares.not_before)
    }

    fn on_started(&mut self, now: Instant, started: Result<(SessionKey, Snapshot), Failure>) {
        let Some(batch) = &mut self.batch else { return };
        batch.left -= 1;
        match started {
            Err(failure) => batch.failure = Some(failure),
            Ok((key, session)) => {
                (batch.has_succeeded, self.last_failure) = (true, None);
                self.members.add(now, key, session);
                // The first in line gets a session that has ended already. Its stream says why, which starting one
                // session after another would not.
                if matches!(session.condition, Condition::Ended { .. }) {
                    self.actions.extend(self.waiting.pop_first().map(|(id, _)| Action::Assign(id, key)));
                }
            }
        }
        let Some(Batch { has_succeeded, failure: Some(failure), .. }) =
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
            let (open, wanted) = (self.members.len(), self.plan.least());
            self.actions.push_back(Action::Notify(Notice::TooFew { open, wanted, failure }));
        }
    }

    /// Fails the waiters that don't retry this kind of failure, or have done so for long enough.
    fn fail_expired_waiters(&mut self, now: Instant, failure: Failure) {
        self.starts.pause(now);
        let has_expired =
            |_: &_, it: &mut Waiter| now - it.since >= retry_time(failure.kind, it.want.retry_for);
        self.actions.extend(
            self.waiting.extract_if(.., has_expired).map(|(id, _)| Action::Fail(id, failure.clone())),
        );
        let is_long = self.waiting.values().any(|waiter| is_long_wait(failure.kind, waiter.want.retry_for));
        if is_long && self.last_failure.replace(failure.clone()).is_none() {
            self.actions.push_back(Action::Notify(Notice::Waiting(failure)));
        }
    }

    fn suggest_more(&mut self) -> Option<Action> {
        let is_due = self.may_suggest_more && self.members.are_crowded();
        self.may_suggest_more &= !is_due;
        is_due.then_some(Action::Notify(Notice::Crowded { is_charged: self.members.are_charged() }))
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
