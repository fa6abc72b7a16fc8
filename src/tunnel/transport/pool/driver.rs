//! The task that owns a pool's sessions, and carries out its policy's decisions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tracing::{debug, info, warn};

use super::budget::{Budget, Slot};
use super::members::SessionKey;
use super::policy::{Action, Input, Notice, Policy, WaiterId};
use super::set::Starter;
use super::{PoolStatus, Sessions};
use crate::aws::quota::Priority;
use crate::base::failure::{Failure, Kind};
use crate::protocol::Framing;
use crate::tunnel::route::Route;
use crate::tunnel::transport::session::{Session, Stream};

/// An input for the policy, and where a new waiter's answer goes.
pub type Request = (Input, Option<Reply>);

/// Where a waiter's answer goes, by what it waits for.
pub enum Reply {
    Ready(oneshot::Sender<Result<(), Failure>>),
    Stream(oneshot::Sender<Result<Stream, Failure>>),
}

/// A session, and its slot if the pool has a budget.
type Started = (Session, Option<Arc<Slot>>);

/// The state of a pool's task.
pub struct Driver {
    route: Route,
    starter: Arc<Starter>,
    budget: Option<Arc<Budget>>,
    policy: Policy,
    sessions: BTreeMap<SessionKey, Started>,
    sessions_started: u64,
    replies: BTreeMap<WaiterId, Reply>,
    starting: FuturesUnordered<BoxFuture<'static, Result<Started, Failure>>>,
    changed: Arc<Notify>,
    has_mentioned_turns: bool,
}

impl Driver {
    pub fn new(route: Route, starter: Arc<Starter>, budget: Option<Arc<Budget>>) -> Self {
        let plan = if budget.is_some() { Sessions::AsNeeded } else { starter.spec.sessions };
        Self {
            policy: Policy::new(Instant::now(), plan, budget.is_none()),
            budget,
            route,
            starter,
            sessions: BTreeMap::new(),
            sessions_started: 0,
            replies: BTreeMap::new(),
            starting: FuturesUnordered::new(),
            changed: Arc::default(),
            has_mentioned_turns: false,
        }
    }

    pub async fn run(
        mut self,
        mut requests: mpsc::UnboundedReceiver<Request>,
        status: watch::Sender<PoolStatus>,
    ) {
        loop {
            let now = Instant::now();
            while let Some(action) = self.next_action(now) {
                self.perform(action);
            }
            for (session, slot) in self.sessions.values() {
                slot.as_ref().inspect(|slot| slot.set_idle(session.snapshot(now).streams == 0, now));
            }
            let present = self.policy.status();
            status.send_if_modified(|shown| std::mem::replace(shown, present).state != shown.state);
            let deadline = self.policy.deadline();
            tokio::select! {
                request = requests.recv() => match request {
                    Some(request) => self.on_request(request),
                    None => return,
                },
                Some(started) = self.starting.next() => self.on_started(started),
                () = self.changed.notified() => {}
                () = tokio::time::sleep_until(deadline.unwrap_or(now).into()), if deadline.is_some() => {}
            }
        }
    }

    fn next_action(&mut self, now: Instant) -> Option<Action> {
        for (&key, (session, slot)) in &self.sessions {
            let is_evicted = slot.as_deref().is_some_and(Slot::is_evicted);
            let input =
                if is_evicted { Input::Evicted(key) } else { Input::Changed(key, session.snapshot(now)) };
            self.policy.handle(now, input);
        }
        self.policy.poll_action(now)
    }

    fn on_request(&mut self, (input, reply): Request) {
        match (&input, reply) {
            (&Input::Wanted(id, _), Some(reply)) => drop(self.replies.insert(id, reply)),
            (Input::Cancelled(id), _) => drop(self.replies.remove(id)),
            _ => {}
        }
        self.policy.handle(Instant::now(), input);
    }

    fn on_started(&mut self, started: Result<Started, Failure>) {
        let (now, key) = (Instant::now(), SessionKey(self.sessions_started));
        let started = match started {
            Ok(started) => {
                self.warn_if_not_multiplexed(&started.0);
                self.sessions_started += 1;
                Ok((key, self.sessions.entry(key).or_insert(started).0.snapshot(now)))
            }
            Err(Failure { kind: Kind::Destination, message, .. }) => Err(self.route.unreachable(&message)),
            Err(failure) => Err(failure),
        };
        let started = started.inspect_err(|failure| debug!("a session failed to start: {failure}"));
        self.policy.handle(now, Input::Started(started));
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Start { count, are_the_only } => {
                match self.budget {
                    None if are_the_only => self.starter.finder.invalidate(),
                    Some(_) if are_the_only => self.starter.invalidate_old_look_up(),
                    _ => {}
                }
                self.start(if self.replies.is_empty() { Priority::Extra } else { Priority::Needed });
                for _ in 1..count {
                    self.start(Priority::Extra);
                }
            }
            Action::Assign(id, key) => answer(self.replies.remove(&id), Ok(&self.sessions[&key].0)),
            Action::Fail(id, failure) => answer(self.replies.remove(&id), Err(failure)),
            Action::Retire(key) => {
                if let Some((_, Some(slot))) = self.sessions.remove(&key) {
                    slot.retire();
                }
            }
            Action::Notify(Notice::Waiting(failure)) => info!("Waiting: {failure}"),
            Action::Notify(Notice::KeepsRefusing) => {
                info!(
                    "{} keeps refusing connections. Trying a new session, in case it has moved.",
                    self.route
                );
            }
            Action::Notify(Notice::Crowded { is_charged }) => info!(
                "Several connections to {} share a session that is at AWS's limit. `--sessions 8` would spread them{}.",
                self.route,
                if is_charged { ", but AWS charges for each session on a hybrid node" } else { "" }
            ),
            Action::Notify(Notice::TooFew { open, wanted, failure }) => {
                warn!("only {open} of {wanted} sessions are open: {}", failure.explained());
            }
        }
    }

    fn start(&self, priority: Priority) {
        let (starter, destination, changed) =
            (self.starter.clone(), self.route.destination.clone(), self.changed.clone());
        let budget = self.budget.clone();
        self.starting.push(Box::pin(async move {
            let slot = match budget {
                Some(budget) if priority == Priority::Extra => {
                    Some(Arc::new(budget.take_spare(changed.clone())?))
                }
                Some(budget) => Some(Arc::new(budget.take(changed.clone()).await?)),
                None => None,
            };
            Ok((starter.start(&destination, priority, slot.clone(), changed).await?, slot))
        }));
    }

    fn warn_if_not_multiplexed(&mut self, session: &Session) {
        let agent = session.agent();
        let is_for_a_listener = self.replies.values().any(|reply| matches!(reply, Reply::Ready(_)));
        if agent.framing() == Framing::Raw && is_for_a_listener && !self.has_mentioned_turns {
            self.has_mentioned_turns = true;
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
}

fn answer(reply: Option<Reply>, session: Result<&Session, Failure>) {
    match reply {
        Some(Reply::Ready(reply)) => drop(reply.send(session.map(drop))),
        Some(Reply::Stream(reply)) if !reply.is_closed() => drop(reply.send(session.and_then(Session::open))),
        _ => {}
    }
}
