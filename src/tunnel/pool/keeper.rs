//! The task that answers a pool's requests, and starts sessions as they are needed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{Notify, mpsc};
use tracing::{debug, info, warn};

use super::members::{Departure, Members};
use super::{Request, State, Status, Waiter};
use crate::aws::targets::Finder;
use crate::backoff::{Backoff, is_long_wait, patience_for};
use crate::failure::{Failure, Kind};
use crate::protocol::Framing;
use crate::session::{Condition, Launcher, Origin, Session};
use crate::tunnel::route::Route;

/// Most resumes take less than this. Past it, a new connection is better off with a new session.
const RESUME_PATIENCE: Duration = Duration::from_secs(5);
/// For sessions that no connection is waiting on.
const LEISURELY: Backoff = Backoff::new(Duration::from_secs(4), Duration::from_secs(60));
/// After this long with no session retired, the next refusals are a new problem.
const CALM: Duration = Duration::from_secs(60);

pub struct Keeper {
    route: Route,
    launcher: Launcher,
    /// Keeps the sessions on one node. Once none is left, the target is looked up again.
    finder: Arc<Finder>,
    members: Members,
    waiting: VecDeque<Waiter>,
    /// One batch at a time.
    starting: FuturesUnordered<BoxFuture<'static, Result<Session, Failure>>>,
    batch: Batch,
    /// Whether anything has been asked of us since the last batch. An unused pool replaces nothing.
    is_in_demand: bool,
    changed: Arc<Notify>,
    starts: Throttle,
    spares: Throttle,
    retirements: Throttle,
    waiting_because: Option<Failure>,
    has_mentioned_turns: bool,
}

#[derive(Default)]
struct Batch {
    has_succeeded: bool,
    failure: Option<Failure>,
}

/// Spaces out something that could otherwise happen in a storm.
struct Throttle {
    not_before: Instant,
    backoff: Backoff,
}

impl Keeper {
    pub fn new(route: Route, launcher: Launcher) -> Self {
        Self {
            members: Members::new(route.sessions),
            finder: Arc::new(Finder::new(launcher.aws.clone(), route.target.clone())),
            route,
            launcher,
            waiting: VecDeque::new(),
            starting: FuturesUnordered::new(),
            batch: Batch::default(),
            is_in_demand: false,
            changed: Arc::default(),
            starts: Throttle::new(Backoff::brisk()),
            spares: Throttle::new(LEISURELY),
            retirements: Throttle::new(LEISURELY),
            waiting_because: None,
            has_mentioned_turns: false,
        }
    }

    pub async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Request>, state_changed: Arc<Notify>) {
        let mut state = State::default();
        loop {
            let now = Instant::now();
            self.prune(now);
            self.serve_waiters(now);
            let wake_at = self.members.remove_spares(now).into_iter().chain(self.start_if_needed(now)).min();
            let before = std::mem::replace(&mut state, self.state(now));
            if state != before {
                state_changed.notify_one();
            }
            tokio::select! {
                request = inbox.recv() => match request {
                    Some(Request::Wait(waiter)) => {
                        self.waiting.push_back(waiter);
                        self.is_in_demand = true;
                    }
                    Some(Request::Status(reply)) => drop(reply.send(self.status(state))),
                    None => return,
                },
                Some(started) = self.starting.next() => self.on_start(started, Instant::now()),
                () = self.changed.notified() => {}
                () = tokio::time::sleep_until(wake_at.unwrap_or(now).into()), if wake_at.is_some() => {}
            }
        }
    }

    fn status(&self, state: State) -> Status {
        let is_waiting = !self.waiting.is_empty();
        Status {
            state,
            is_delivering: is_waiting || self.members.sessions().any(Session::is_delivering),
            waiting_because: self.waiting_because.clone().filter(|_| is_waiting),
        }
    }

    fn state(&self, now: Instant) -> State {
        let is_resuming = |session: &Session| matches!(session.condition(now), Condition::Resuming { .. });
        match &self.waiting_because {
            _ if self.members.sessions().any(is_resuming) => State::Resuming,
            _ if self.members.len() > 0 => State::Ready,
            _ if self.waiting.is_empty() => State::NoSession,
            Some(failure) if failure.kind == Kind::TargetAbsent => State::WaitingForTarget,
            _ => State::Connecting,
        }
    }

    fn prune(&mut self, now: Instant) {
        for departure in self.members.remove_ended(now) {
            match departure {
                Departure::FalseStart => {
                    self.starts.pause(now);
                    self.spares.pause(now);
                }
                Departure::InDueCourse => self.starts.backoff.reset(),
            }
        }
        if !self.members.keep_being_refused() {
            if now >= self.retirements.not_before + CALM {
                self.retirements.backoff.reset();
            }
        } else if !self.waiting.is_empty() && now >= self.retirements.not_before {
            info!("{} keeps refusing connections. Trying a new session, in case it has moved.", self.route);
            self.members.retire_refused();
            self.retirements.pause(now);
        }
    }

    fn serve_waiters(&mut self, now: Instant) {
        let is_servable = |waiter: &Waiter| waiter.wants_stream() || self.starting.is_empty();
        while let Some(index) = self.waiting.iter().position(is_servable)
            && let Some(session) = self.members.choose(now)
            && let Some(waiter) = self.waiting.remove(index)
        {
            waiter.answer(Ok(session));
        }
    }

    /// Returns when to think again, if the answer is "not yet".
    fn start_if_needed(&mut self, now: Instant) -> Option<Instant> {
        let missing = self.route.sessions.least().saturating_sub(self.members.len());
        let has_room = self.members.len() < self.route.sessions.most();
        let not_before = if !self.starting.is_empty() {
            return None;
        } else if !self.waiting.is_empty() {
            self.when_waiters_need_a_session(now)?
        } else if (missing > 0 && self.is_in_demand && self.members.len() > 0)
            || (has_room && self.members.are_saturated(now))
        {
            self.spares.not_before
        } else {
            self.is_in_demand = false;
            return None;
        };
        if now < not_before {
            return Some(not_before);
        }
        (self.batch, self.is_in_demand) = (Batch::default(), false);
        if self.members.len() == 0 {
            self.finder.doubt();
        }
        for _ in 0..missing.max(1) {
            let (launcher, route, finder, changed) =
                (self.launcher.clone(), self.route.clone(), self.finder.clone(), self.changed.clone());
            self.starting.push(Box::pin(async move {
                finder
                    .with_node(|node| launcher.start(Origin::Request(route.request(node)), changed.clone()))
                    .await
            }));
        }
        None
    }

    /// `None` if they only have to wait their turn, as they do without smux.
    fn when_waiters_need_a_session(&self, now: Instant) -> Option<Instant> {
        let is_taken =
            |it: &&Session| it.condition(now) == Condition::Spent && it.agent().framing() == Framing::Raw;
        if self.members.sessions().filter(is_taken).count() >= self.route.sessions.least() {
            return None;
        }
        let resumes_given_up_on =
            self.members.sessions().filter_map(|session| match session.condition(now) {
                Condition::Resuming { outage } => Some(now + RESUME_PATIENCE.saturating_sub(outage)),
                _ => None,
            });
        Some(resumes_given_up_on.fold(self.starts.not_before, Instant::max))
    }

    fn on_start(&mut self, started: Result<Session, Failure>, now: Instant) {
        match started {
            Ok(session) => self.on_opened(session, now),
            Err(failure) => {
                debug!("a session failed to start: {failure}");
                self.batch.failure = Some(failure);
            }
        }
        if !self.starting.is_empty() {
            return;
        }
        let Some(failure) = self.batch.failure.take() else { return };
        self.spares.pause(now);
        if !self.batch.has_succeeded && !self.waiting.is_empty() {
            return self.disappoint_waiters(failure, now);
        }
        let (open, wanted) = (self.members.len(), self.route.sessions.least());
        if open < wanted {
            warn!("only {open} of {wanted} sessions are open: {}", failure.explained());
        }
    }

    fn on_opened(&mut self, session: Session, now: Instant) {
        (self.batch.has_succeeded, self.waiting_because) = (true, None);
        self.mention_turns(&session);
        // The first in line gets a session that has ended already. Its stream says why, which starting one
        // session after another would not.
        let session = self.members.add(session, now);
        if session.condition(now) == Condition::Ended
            && let Some(waiter) = self.waiting.pop_front()
        {
            waiter.answer(Ok(session));
        }
    }

    fn mention_turns(&mut self, session: &Session) {
        let (agent, is_for_a_listener) = (session.agent(), !self.waiting.iter().all(Waiter::wants_stream));
        if agent.framing() == Framing::Raw
            && is_for_a_listener
            && !std::mem::replace(&mut self.has_mentioned_turns, true)
        {
            let why = match agent.is_too_old_for_smux() {
                true => format!(
                    "The SSM agent on {} ({}) is too old to multiplex",
                    self.route.target, agent.version
                ),
                false => "This session document doesn't multiplex".to_owned(),
            };
            info!("{why}, so a session carries one connection at a time.");
        }
    }

    /// Those with patience left stay for the next attempt.
    fn disappoint_waiters(&mut self, failure: Failure, now: Instant) {
        self.starts.pause(now);
        let failure = match failure.kind {
            Kind::Destination => self.route.unreachable(&failure.message),
            _ => failure,
        };
        for waiter in std::mem::take(&mut self.waiting) {
            if now - waiter.since < patience_for(failure.kind, waiter.patience) {
                self.waiting.push_back(waiter);
            } else {
                waiter.answer(Err(failure.clone()));
            }
        }
        let is_worth_saying = self.waiting.iter().any(|waiter| is_long_wait(failure.kind, waiter.patience));
        if is_worth_saying && self.waiting_because.replace(failure.clone()).is_none() {
            info!("Waiting: {failure}");
        }
    }
}

impl Throttle {
    fn new(backoff: Backoff) -> Self {
        Self { not_before: Instant::now(), backoff }
    }

    fn pause(&mut self, now: Instant) {
        self.not_before = now + self.backoff.pause();
    }
}
