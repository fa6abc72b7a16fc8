//! The open sessions of a pool: which gets the next connection, and which are no longer wanted.

use std::time::{Duration, Instant};

use super::Sessions;
use crate::tunnel::transport::session::{Condition, Snapshot};

const SPARE_IDLE_TIME: Duration = Duration::from_secs(60);
/// The same where its replacement would be charged for. It is AWS's longest idle timeout, so that usually comes first.
const CHARGED_IDLE_TIME: Duration = Duration::from_secs(3600);
/// The time within which a session's failure counts as a failed start. Without smux, every refusal is one.
const FALSE_START: Duration = Duration::from_secs(5);
/// The refusals in a row that retire a session. The agent resolves its destination once, so only a new session finds a
/// database that has failed over.
const REFUSALS_TO_RETIRE: usize = 3;

/// A session's number within its pool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SessionKey(pub u64);

/// What the policy knows of a pool's open sessions.
#[derive(Debug)]
pub struct Members {
    plan: Sessions,
    list: Vec<Member>,
}

#[derive(Debug)]
struct Member {
    key: SessionKey,
    session: Snapshot,
    started: Instant,
    idle_since: Option<Instant>,
    /// The tie-break for a fixed number of sessions. Otherwise ties go to the oldest, which lets spares fall idle.
    times_chosen: u64,
}

/// How busy a session is. The least busy sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Busyness {
    is_stalled: bool,
    /// Whether a pool that grows as needed should steer clear of it. A fixed number of sessions share connections
    /// evenly.
    is_avoided: bool,
    streams: usize,
    is_saturated: bool,
    /// Only for a fixed number. Otherwise ties go to the oldest, which lets spares fall idle.
    times_chosen: u64,
}

impl Members {
    pub fn new(plan: Sessions) -> Self {
        Self { plan, list: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn sessions(&self) -> impl Iterator<Item = &Snapshot> {
        self.list.iter().map(|member| &member.session)
    }

    pub fn add(&mut self, now: Instant, key: SessionKey, session: Snapshot) {
        self.list.push(Member { key, session, started: now, idle_since: None, times_chosen: 0 });
    }

    pub fn update(&mut self, key: SessionKey, session: Snapshot) {
        if let Some(member) = self.list.iter_mut().find(|member| member.key == key) {
            member.session = session;
        }
    }

    /// Removes a session, and returns whether it was a member.
    pub fn remove(&mut self, key: SessionKey) -> bool {
        let before = self.len();
        self.list.retain(|member| member.key != key);
        self.len() < before
    }

    /// The least busy session that can take a stream. A stalled one is chosen only when no more may be started.
    pub fn choose(&mut self) -> Option<SessionKey> {
        let is_fixed = self.plan != Sessions::AsNeeded;
        let can_grow = self.len() < self.plan.most();
        let usable = self.list.iter_mut().filter(|member| match member.session.condition {
            Condition::Ready | Condition::Saturated => true,
            Condition::Stalled => !can_grow,
            _ => false,
        });
        let member = usable.min_by_key(|Member { session, times_chosen, .. }| Busyness {
            is_stalled: session.condition == Condition::Stalled,
            is_avoided: !is_fixed && session.condition == Condition::Saturated,
            streams: session.streams,
            is_saturated: session.condition == Condition::Saturated,
            times_chosen: if is_fixed { *times_chosen } else { 0 },
        })?;
        member.idle_since = None;
        member.times_chosen += 1;
        Some(member.key)
    }

    /// Whether the next connection would have to share a session that is at its limit.
    pub fn are_saturated(&self) -> bool {
        !self.list.is_empty() && self.sessions().all(is_saturated)
    }

    /// Whether AWS would charge for another session.
    pub fn are_charged(&self) -> bool {
        self.sessions().any(|session| session.is_charged)
    }

    /// Whether a session that is at its limit has several connections.
    pub fn are_crowded(&self) -> bool {
        self.sessions().any(|session| is_saturated(session) && session.streams > 1)
    }

    /// Whether connections only have to wait their turn, as they do without smux.
    pub fn are_taking_turns(&self) -> bool {
        let taken = self.sessions().filter(|it| it.condition == Condition::Spent && !it.is_multiplexed);
        taken.count() >= self.plan.least()
    }

    /// Whether there are as many sessions as are allowed, and each has too much undelivered input to take more.
    pub fn are_full(&self) -> bool {
        self.sessions().filter(|session| session.condition == Condition::Full).count() >= self.plan.most()
    }

    /// Removes a session that has ended, and says whether that was a false start.
    pub fn remove_ended(&mut self, now: Instant) -> Option<(SessionKey, bool)> {
        let index =
            self.sessions().position(|session| matches!(session.condition, Condition::Ended { .. }))?;
        let Member { key, session, started, .. } = self.list.remove(index);
        Some((key, session.condition == Condition::Ended { failed: true } && now - started < FALSE_START))
    }

    pub fn keep_being_refused(&self) -> bool {
        self.sessions().map(|session| session.refusals_in_a_row).sum::<usize>() >= REFUSALS_TO_RETIRE
    }

    pub fn remove_refused(&mut self) -> impl Iterator<Item = SessionKey> {
        self.list.extract_if(.., |member| member.session.refusals_in_a_row > 0).map(|member| member.key)
    }

    /// Removes a session beyond the first `kept` that has gone unused for long enough.
    pub fn remove_spare(&mut self, now: Instant, kept: usize) -> Option<SessionKey> {
        for member in &mut self.list {
            if member.session.streams == 0 {
                member.idle_since.get_or_insert(now);
            } else {
                member.idle_since = None;
            }
        }
        while let Some((at, index)) = self.next_spare(kept)
            && at <= now
        {
            // Beside saturated sessions, the only one with room would be started again at once.
            if self.len() == 1 || self.sessions().filter(|session| !is_saturated(session)).count() > 1 {
                return Some(self.list.remove(index).key);
            }
            self.list[index].idle_since = Some(now);
        }
        None
    }

    /// When [`Self::remove_spare`] will next have one, and its index.
    pub fn next_spare(&self, kept: usize) -> Option<(Instant, usize)> {
        if self.len() <= kept {
            return None;
        }
        let idle_time = if self.are_charged() { CHARGED_IDLE_TIME } else { SPARE_IDLE_TIME };
        let expiry = |(index, member): (usize, &Member)| Some((member.idle_since? + idle_time, index));
        self.list.iter().enumerate().filter_map(expiry).min()
    }
}

/// Whether another session would help. It is no cure for a flood of refusals.
fn is_saturated(session: &Snapshot) -> bool {
    session.condition == Condition::Saturated && session.refusals_in_a_row == 0 && session.is_multiplexed
}
