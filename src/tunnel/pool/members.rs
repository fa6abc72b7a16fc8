//! The open sessions of a pool: which gets the next connection, and which are no longer wanted.

use std::time::{Duration, Instant};

use tracing::debug;

use super::Sessions;
use crate::protocol::Framing;
use crate::session::{Condition, Session};

const SPARE_IDLE_TIME: Duration = Duration::from_secs(60);
/// A session that fails this soon counts as a failed start. Without smux, every refusal is one.
const FALSE_START: Duration = Duration::from_secs(5);
/// The agent resolves its destination once, so only a new session finds a database that has failed over.
const REFUSALS_TO_RETIRE: usize = 3;

pub struct Members {
    plan: Sessions,
    list: Vec<Member>,
}

struct Member {
    session: Session,
    started: Instant,
    idle_since: Option<Instant>,
    times_chosen: u64,
}

pub enum Departure {
    FalseStart,
    InDueCourse,
}

impl Members {
    pub fn new(plan: Sessions) -> Self {
        Self { plan, list: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.list.iter().map(|member| &member.session)
    }

    pub fn add(&mut self, session: Session, now: Instant) -> &Session {
        &self.list.push_mut(Member { session, started: now, idle_since: None, times_chosen: 0 }).session
    }

    /// The least busy session that can take a stream. A stalled one is chosen only when no more may be started.
    pub fn choose(&mut self, now: Instant) -> Option<&Session> {
        let (plan, is_full) = (self.plan, self.len() >= self.plan.most());
        let usable = self.list.iter_mut().filter_map(|member| {
            let (condition, streams) = (member.session.condition(now), member.session.streams());
            let is_stalled = condition == Condition::Stalled;
            let is_saturated = condition == Condition::Saturated;
            let busyness = match plan {
                // Ties go to the oldest, which lets spares fall idle.
                Sessions::AsNeeded => (is_stalled, usize::from(is_saturated), streams, 0),
                Sessions::Exactly(_) => (is_stalled, streams, usize::from(is_saturated), member.times_chosen),
            };
            (condition == Condition::Ready || is_saturated || (is_stalled && is_full))
                .then_some((busyness, member))
        });
        let (_, member) = usable.min_by_key(|(busyness, _)| *busyness)?;
        (member.idle_since, member.times_chosen) = (None, member.times_chosen + 1);
        Some(&member.session)
    }

    /// Whether the next connection would have to share a session that is at its limit. Without smux it takes
    /// its turn instead.
    pub fn are_saturated(&self, now: Instant) -> bool {
        !self.list.is_empty() && self.sessions().all(|session| is_saturated(session, now))
    }

    pub fn remove_ended(&mut self, now: Instant) -> impl Iterator<Item = Departure> {
        self.list.extract_if(.., move |member| member.session.condition(now) == Condition::Ended).map(
            move |member| {
                let is_false_start = member.session.has_failed() && now - member.started < FALSE_START;
                if is_false_start { Departure::FalseStart } else { Departure::InDueCourse }
            },
        )
    }

    pub fn keep_being_refused(&self) -> bool {
        self.sessions().map(Session::refusals_in_a_row).sum::<usize>() >= REFUSALS_TO_RETIRE
    }

    /// They end once their connections have.
    pub fn retire_refused(&mut self) {
        self.list.retain(|member| member.session.refusals_in_a_row() == 0);
    }

    /// Ends spares that have gone unused, and returns when the next one will have.
    pub fn remove_spares(&mut self, now: Instant) -> Option<Instant> {
        for member in &mut self.list {
            member.idle_since = (member.session.streams() == 0).then(|| member.idle_since.unwrap_or(now));
        }
        while self.len() > self.plan.least() {
            let idle =
                self.list.iter().enumerate().filter_map(|(index, member)| Some((member.idle_since?, index)));
            let (since, index) = idle.min()?;
            if now < since + SPARE_IDLE_TIME {
                return Some(since + SPARE_IDLE_TIME);
            }
            // The only one with room would be started again at once.
            if self.sessions().filter(|session| !is_saturated(session, now)).count() == 1 {
                self.list[index].idle_since = Some(now);
            } else {
                debug!("ending a spare session");
                self.list.remove(index);
            }
        }
        None
    }
}

/// More sessions are no cure for a flood of refusals.
fn is_saturated(session: &Session, now: Instant) -> bool {
    session.condition(now) == Condition::Saturated
        && session.refusals_in_a_row() == 0
        && session.agent().framing() == Framing::Smux
}
