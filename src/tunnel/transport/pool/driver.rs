//! The task that owns a pool's sessions, and carries out its policy's decisions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::sleep_until;
use tracing::{debug, info, warn};

use super::budget::{Budget, Slot};
use super::members::SessionKey;
use super::policy::{Notice, Policy, PoolAction, PoolEvent, WaiterId, Want};
use super::set::SessionSource;
use super::{PoolStatus, Sessions};
use crate::aws::quota::Priority;
use crate::base::clock;
use crate::base::failure::Failure;
use crate::protocol::Framing;
use crate::tunnel::route::Route;
use crate::tunnel::transport::session::{Session, Stream};

/// What a pool's handle asks of its task.
pub enum PoolRequest {
    Wait(WaiterId, Want, WaiterReply),
    Withdraw(WaiterId),
}

/// Where a waiter's answer goes, by what it waits for.
pub enum WaiterReply {
    Ready(oneshot::Sender<Result<(), Failure>>),
    Stream(oneshot::Sender<Result<Stream, Failure>>),
}

/// A session, and its slot if the pool has a budget.
struct Pooled {
    session: Session,
    slot: Option<Arc<Slot>>,
}

/// The state of a pool's task.
pub struct PoolDriver {
    route: Route,
    source: Arc<SessionSource>,
    budget: Option<Arc<Budget>>,
    policy: Policy,
    sessions: BTreeMap<SessionKey, Pooled>,
    sessions_started: u64,
    replies: BTreeMap<WaiterId, WaiterReply>,
    starting: FuturesUnordered<BoxFuture<'static, Result<Pooled, Failure>>>,
    changed: Arc<Notify>,
    has_mentioned_turns: bool,
}

impl PoolDriver {
    pub fn new(route: Route, source: Arc<SessionSource>, budget: Option<Arc<Budget>>) -> Self {
        let plan = if budget.is_some() { Sessions::AsNeeded } else { source.spec.sessions };
        Self {
            policy: Policy::new(clock::now(), plan, budget.is_none()),
            budget,
            route,
            source,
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
        mut requests: mpsc::UnboundedReceiver<PoolRequest>,
        status: watch::Sender<PoolStatus>,
    ) {
        loop {
            let now = clock::now();
            while let Some(action) = self.next_action(now) {
                self.perform(action);
            }
            self.mark_idle_slots(now);
            self.publish(&status);
            let deadline = self.policy.deadline();
            tokio::select! {
                biased;
                Some(started) = self.starting.next() => self.on_started(started),
                request = requests.recv() => match request {
                    Some(request) => self.on_request(request),
                    None => return,
                },
                () = self.changed.notified() => {}
                () = sleep_until(deadline.unwrap_or(now).into()), if deadline.is_some() => {}
            }
        }
    }

    fn next_action(&mut self, now: Instant) -> Option<PoolAction> {
        for (&key, Pooled { session, slot }) in &self.sessions {
            let event = match slot {
                Some(slot) if slot.is_evicted() => PoolEvent::Evicted(key),
                _ => PoolEvent::Changed(key, session.snapshot(now)),
            };
            self.policy.handle(now, event);
        }
        self.policy.poll_action(now)
    }

    fn mark_idle_slots(&self, now: Instant) {
        for Pooled { session, slot } in self.sessions.values() {
            if let Some(slot) = slot {
                slot.set_idle(session.snapshot(now).streams == 0, now);
            }
        }
    }

    /// Updates the status, and wakes its watchers only for a new state.
    fn publish(&self, status: &watch::Sender<PoolStatus>) {
        let present = self.policy.status();
        status.send_if_modified(|shown| {
            let is_new_state = shown.state != present.state;
            *shown = present;
            is_new_state
        });
    }

    fn on_request(&mut self, request: PoolRequest) {
        let event = match request {
            PoolRequest::Wait(waiter, want, reply) => {
                self.replies.insert(waiter, reply);
                PoolEvent::Wanted(waiter, want)
            }
            PoolRequest::Withdraw(waiter) => {
                self.replies.remove(&waiter);
                PoolEvent::Cancelled(waiter)
            }
        };
        self.policy.handle(clock::now(), event);
    }

    fn on_started(&mut self, started: Result<Pooled, Failure>) {
        let now = clock::now();
        let outcome = match started {
            Ok(pooled) => {
                self.warn_if_not_multiplexed(&pooled.session);
                let snapshot = pooled.session.snapshot(now);
                let key = SessionKey(self.sessions_started);
                self.sessions_started += 1;
                self.sessions.insert(key, pooled);
                Ok((key, snapshot))
            }
            Err(failure) => {
                debug!("a session failed to start: {failure}");
                Err(failure)
            }
        };
        self.policy.handle(now, PoolEvent::Started(outcome));
    }

    fn perform(&mut self, action: PoolAction) {
        match action {
            PoolAction::Start { count, are_the_only } => {
                match self.budget {
                    None if are_the_only => self.source.starter.finder().invalidate(),
                    Some(_) if are_the_only => self.source.invalidate_old_look_up(),
                    _ => {}
                }
                self.start(if self.replies.is_empty() { Priority::Extra } else { Priority::Needed });
                for _ in 1..count {
                    self.start(Priority::Extra);
                }
            }
            PoolAction::Assign(waiter, key) => {
                if let Some(reply) = self.replies.remove(&waiter) {
                    reply.succeed(&self.sessions[&key].session);
                }
            }
            PoolAction::Fail(waiter, failure) => {
                if let Some(reply) = self.replies.remove(&waiter) {
                    reply.fail(failure);
                }
            }
            PoolAction::Retire(key) => {
                if let Some(Pooled { slot: Some(slot), .. }) = self.sessions.remove(&key) {
                    slot.retire();
                }
            }
            PoolAction::Notify(Notice::Waiting(failure)) => info!("Waiting: {failure}"),
            PoolAction::Notify(Notice::KeepsRefusing) => {
                info!(
                    "{} keeps refusing connections. Trying a new session, in case it has moved.",
                    self.route
                );
            }
            PoolAction::Notify(Notice::Crowded { is_charged }) => info!(
                "Several connections to {} share a session that is at AWS's limit. `--sessions 8` would spread them{}.",
                self.route,
                if is_charged { ", but AWS charges for each session on a hybrid node" } else { "" }
            ),
            PoolAction::Notify(Notice::TooFew { open, wanted, failure }) => {
                warn!("only {open} of {wanted} sessions are open: {}", failure.explained());
            }
        }
    }

    fn start(&self, priority: Priority) {
        let source = self.source.clone();
        let route = self.route.clone();
        let changed = self.changed.clone();
        let budget = self.budget.clone();
        self.starting.push(Box::pin(async move {
            let slot = match budget {
                Some(budget) if priority == Priority::Extra => {
                    Some(Arc::new(budget.take_spare(changed.clone())?))
                }
                Some(budget) => Some(Arc::new(budget.take(changed.clone()).await?)),
                None => None,
            };
            let session = source.start(&route, priority, slot.clone(), changed).await?;
            Ok(Pooled { session, slot })
        }));
    }

    fn warn_if_not_multiplexed(&mut self, session: &Session) {
        let agent = session.agent();
        let is_for_a_listener = self.replies.values().any(|reply| matches!(reply, WaiterReply::Ready(_)));
        if agent.framing() == Framing::Raw && is_for_a_listener && !self.has_mentioned_turns {
            self.has_mentioned_turns = true;
            let why = if agent.is_too_old_for_smux() {
                format!("The SSM agent on {} ({}) is too old to multiplex", self.route.target, agent.version)
            } else {
                "This session document doesn't multiplex".to_owned()
            };
            info!("{why}, so a session carries one connection at a time.");
        }
    }
}

impl WaiterReply {
    fn succeed(self, session: &Session) {
        match self {
            Self::Ready(reply) => {
                let _ = reply.send(Ok(()));
            }
            // Opening a stream dials the destination, which a client that has left has no use for.
            Self::Stream(reply) if reply.is_closed() => {}
            Self::Stream(reply) => {
                let _ = reply.send(session.open());
            }
        }
    }

    fn fail(self, failure: Failure) {
        match self {
            Self::Ready(reply) => {
                let _ = reply.send(Err(failure));
            }
            Self::Stream(reply) => {
                let _ = reply.send(Err(failure));
            }
        }
    }
}
