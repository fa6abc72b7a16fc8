//! The sessions behind one route: which gets the next connection, and when to start or retire one.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{Notify, mpsc, oneshot};
use tracing::{debug, info};

use super::route::Route;
use crate::backoff::{Backoff, is_long_wait, patience_for};
use crate::failure::{Failure, Kind};
use crate::protocol::Framing;
use crate::session::{Condition, Launcher, Origin, Session, Stream};

const MAX_SESSIONS: usize = 4;
/// Most resumes take less than this. Past it, a new connection is better off with a new session.
const RESUME_PATIENCE: Duration = Duration::from_secs(5);
const SPARE_IDLE_TIME: Duration = Duration::from_secs(60);

/// The agent resolves its destination once, so only a new session finds a database that has failed over.
const REFUSALS_TO_RETIRE: usize = 3;
const RETIREMENT_BACKOFF: Backoff = Backoff::new(Duration::from_secs(4), Duration::from_secs(60));
/// A session that fails this soon counts as a failed start. Without smux, every refusal is one.
const FALSE_START: Duration = Duration::from_secs(5);

/// A handle to the task that keeps the sessions. Once it is dropped, they end as their streams do.
#[derive(Debug)]
pub struct Pool {
    requests: mpsc::UnboundedSender<Request>,
}

#[derive(Debug, Default)]
pub struct Status {
    /// Whether input that has been taken from clients may not have reached the destination yet.
    pub is_delivering: bool,
    /// Why no session could be started, while connections are waiting for one.
    pub waiting_because: Option<Failure>,
}

enum Request {
    Wait(Waiter),
    Status(oneshot::Sender<Status>),
}

struct Waiter {
    since: Instant,
    patience: Duration,
    reply: Reply,
}

enum Reply {
    Ready(oneshot::Sender<Result<(), Failure>>),
    Stream(oneshot::Sender<Result<Stream, Failure>>),
}

impl Pool {
    pub fn new(route: Route, launcher: Launcher) -> Self {
        // Each request belongs to a connection, and those are bounded.
        let (requests, inbox) = mpsc::unbounded_channel();
        launcher.scope.clone().spawn(Keeper::new(route, launcher).run(inbox));
        Self { requests }
    }

    /// Returns once a session is usable. Failures that may pass are retried for as long as `patience`.
    pub async fn ready(&self, patience: Duration) -> Result<(), Failure> {
        self.ask(patience, Reply::Ready).await
    }

    /// Opens a stream on the least busy session, and starts one first if need be.
    pub async fn open(&self, patience: Duration) -> Result<Stream, Failure> {
        self.ask(patience, Reply::Stream).await
    }

    pub async fn status(&self) -> Status {
        let (reply, answer) = oneshot::channel();
        let _ = self.requests.send(Request::Status(reply));
        answer.await.unwrap_or_default()
    }

    async fn ask<T>(
        &self,
        patience: Duration,
        wrap: fn(oneshot::Sender<Result<T, Failure>>) -> Reply,
    ) -> Result<T, Failure> {
        let (reply, answer) = oneshot::channel();
        let _ =
            self.requests.send(Request::Wait(Waiter { since: Instant::now(), patience, reply: wrap(reply) }));
        answer.await.unwrap_or_else(|_| Err(Kind::Lost.because("the tunnel is closing")))
    }
}

struct Keeper {
    route: Route,
    launcher: Launcher,
    members: Vec<Member>,
    waiting: VecDeque<Waiter>,
    starting: FuturesUnordered<BoxFuture<'static, Result<Session, Failure>>>,
    changed: Arc<Notify>,
    starts: Throttle,
    retirements: Throttle,
    has_mentioned_old_agent: bool,
    waiting_because: Option<Failure>,
}

struct Member {
    session: Session,
    started: Instant,
    idle_since: Option<Instant>,
}

/// Spaces out something that could otherwise happen in a storm.
struct Throttle {
    not_before: Instant,
    backoff: Backoff,
}

impl Keeper {
    fn new(route: Route, launcher: Launcher) -> Self {
        Self {
            route,
            launcher,
            members: Vec::new(),
            waiting: VecDeque::new(),
            starting: FuturesUnordered::new(),
            changed: Arc::default(),
            starts: Throttle::new(Backoff::brisk()),
            retirements: Throttle::new(RETIREMENT_BACKOFF),
            has_mentioned_old_agent: false,
            waiting_because: None,
        }
    }

    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Request>) {
        loop {
            let now = Instant::now();
            self.prune(now);
            self.serve_waiters(now);
            let wake_at = self.start_if_needed(now).into_iter().chain(self.spare_deadline()).min();
            tokio::select! {
                request = inbox.recv() => match request {
                    Some(Request::Wait(waiter)) => self.waiting.push_back(waiter),
                    Some(Request::Status(reply)) => drop(reply.send(self.status())),
                    None => return,
                },
                Some(started) = self.starting.next() => match started {
                    Ok(session) => self.on_started(session),
                    Err(failure) => self.on_failed_start(failure),
                },
                () = self.changed.notified() => {}
                () = tokio::time::sleep_until(wake_at.unwrap_or(now).into()), if wake_at.is_some() => {}
            }
        }
    }

    fn status(&self) -> Status {
        let is_waiting = !self.waiting.is_empty();
        Status {
            is_delivering: is_waiting || self.members.iter().any(|member| member.session.is_delivering()),
            waiting_because: self.waiting_because.clone().filter(|_| is_waiting),
        }
    }

    /// Lets go of sessions that have ended, keep being refused, or are spare.
    fn prune(&mut self, now: Instant) {
        for ended in self.members.extract_if(.., |member| member.session.condition(now) == Condition::Ended) {
            if ended.session.has_failed() && now - ended.started < FALSE_START {
                self.starts.pause(now);
            } else {
                self.starts.backoff.reset();
            }
        }
        for member in &mut self.members {
            member.idle_since = (member.session.streams() == 0).then(|| member.idle_since.unwrap_or(now));
        }

        let is_refused = |member: &Member| member.session.refusals_in_a_row() >= REFUSALS_TO_RETIRE;
        if now >= self.retirements.not_before + SPARE_IDLE_TIME && !self.members.iter().any(is_refused) {
            self.retirements.backoff.reset();
        }
        if !self.waiting.is_empty()
            && now >= self.retirements.not_before
            && self.members.iter().any(is_refused)
        {
            info!("{} keeps refusing connections. Trying a new session, in case it has moved.", self.route);
            self.members.retain(|member| !is_refused(member));
            self.retirements.pause(now);
        }

        if self.spare_deadline().is_some_and(|at| at <= now) {
            debug!("ending a spare session");
            let longest_idle = self.members.iter().filter_map(|member| member.idle_since).min();
            if let Some(index) = self.members.iter().position(|member| member.idle_since == longest_idle) {
                self.members.remove(index);
            }
        }
    }

    fn spare_deadline(&self) -> Option<Instant> {
        let idle_since = self.members.iter().filter_map(|member| member.idle_since).min()?;
        (self.members.len() > 1).then_some(idle_since + SPARE_IDLE_TIME)
    }

    fn serve_waiters(&mut self, now: Instant) {
        while !self.waiting.is_empty()
            && let Some(member) = least_busy(&mut self.members, now)
            && let Some(waiter) = self.waiting.pop_front()
        {
            member.idle_since = None;
            waiter.grant(&member.session);
        }
    }

    /// Returns when to think again, if the answer is "not yet".
    fn start_if_needed(&mut self, now: Instant) -> Option<Instant> {
        if self.waiting.is_empty() || !self.starting.is_empty() {
            return None;
        }
        let mut not_before = self.starts.not_before;
        for member in &self.members {
            match member.session.condition(now) {
                // Without smux, connections take turns.
                Condition::Spent if member.session.agent().framing() == Framing::Raw => {
                    return None;
                }
                Condition::Resuming { outage } => {
                    not_before = not_before.max(now + RESUME_PATIENCE.saturating_sub(outage))
                }
                _ => {}
            }
        }
        if now < not_before {
            return Some(not_before);
        }
        let (launcher, request, changed) =
            (self.launcher.clone(), self.route.request(), self.changed.clone());
        self.starting.push(Box::pin(async move { launcher.start(Origin::Request(request), changed).await }));
        None
    }

    fn on_started(&mut self, session: Session) {
        self.waiting_because = None;
        let is_for_many = self.waiting.iter().any(|waiter| matches!(waiter.reply, Reply::Ready(_)));
        let agent = session.agent();
        if agent.framing() == Framing::Raw
            && is_for_many
            && !std::mem::replace(&mut self.has_mentioned_old_agent, true)
        {
            let why = match agent.is_too_old_for_smux() {
                true => format!(
                    "The SSM agent on {} ({}) is too old to multiplex",
                    self.route.target, agent.version
                ),
                false => "This session document doesn't multiplex".to_owned(),
            };
            info!("{why}, so the tunnel carries one connection at a time.");
        }
        // The first in line gets this session even if it has ended already. Its stream says why, which
        // starting one session after another would not.
        if let Some(waiter) = self.waiting.pop_front() {
            waiter.grant(&session);
        }
        self.members.push(Member { session, started: Instant::now(), idle_since: None });
    }

    fn on_failed_start(&mut self, failure: Failure) {
        let now = Instant::now();
        debug!("a session failed to start: {failure}");
        self.starts.pause(now);
        let failure = match failure.kind {
            Kind::Destination => self.route.unreachable(&failure.message),
            _ => failure,
        };
        for waiter in std::mem::take(&mut self.waiting) {
            if now - waiter.since < patience_for(failure.kind, waiter.patience) {
                self.waiting.push_back(waiter);
            } else {
                waiter.refuse(failure.clone());
            }
        }
        let is_worth_saying = self.waiting.iter().any(|waiter| is_long_wait(failure.kind, waiter.patience));
        if is_worth_saying && self.waiting_because.replace(failure.clone()).is_none() {
            info!("Waiting: {failure}");
        }
    }
}

/// A stalled session is chosen only when no more may be started.
fn least_busy(members: &mut [Member], now: Instant) -> Option<&mut Member> {
    let is_full = members.len() >= MAX_SESSIONS;
    let usable = members.iter_mut().filter_map(|member| match member.session.condition(now) {
        Condition::Ready => Some((false, member)),
        Condition::Stalled if is_full => Some((true, member)),
        _ => None,
    });
    usable
        .min_by_key(|(is_stalled, member)| (*is_stalled, member.session.streams()))
        .map(|(_, member)| member)
}

impl Waiter {
    fn grant(self, session: &Session) {
        match self.reply {
            Reply::Ready(reply) => drop(reply.send(Ok(()))),
            Reply::Stream(reply) => {
                let spent = || Kind::Lost.because("the session can carry no more connections");
                drop(reply.send(session.open().ok_or_else(spent)));
            }
        }
    }

    fn refuse(self, failure: Failure) {
        match self.reply {
            Reply::Ready(reply) => drop(reply.send(Err(failure))),
            Reply::Stream(reply) => drop(reply.send(Err(failure))),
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
