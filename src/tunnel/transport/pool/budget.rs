//! The limit on the sessions of all of a proxy's pools. Each session costs the instance a process of about 22 MB.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};

/// How long a start waits with no slot changing hands. AWS's quota makes a queue of them slow, but not stuck.
const WAIT_FOR_A_SLOT: Duration = Duration::from_secs(10);

/// A number of slots, each for one session. When they are all taken, the session that has been idle longest makes room.
pub struct Budget {
    most: usize,
    free: Arc<Semaphore>,
    state: Mutex<State>,
}

/// The right to have one session, from before it is started until it has been terminated.
pub struct Slot {
    budget: Arc<Budget>,
    id: u64,
    _permit: OwnedSemaphorePermit,
}

#[derive(Default)]
struct State {
    waiting: usize,
    next_id: u64,
    /// How each slot's session is used, and the signal that wakes its pool.
    slots: BTreeMap<u64, (Use, Arc<Notify>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Busy,
    IdleSince(Instant),
    Ending,
}

/// Counts a start as waiting until it is dropped.
struct Waiting<'a>(&'a Budget);

impl Budget {
    pub fn new(most: usize) -> Arc<Self> {
        Arc::new(Self { most, free: Semaphore::new(most).into(), state: Mutex::default() })
    }

    /// Waits for a slot. `evicted` is notified if its session must later make room.
    pub async fn take(self: &Arc<Self>, evicted: Arc<Notify>) -> Result<Slot, Failure> {
        let _waiting = Waiting::new(self);
        let mut acquiring = pin!(self.free.clone().acquire_owned());
        loop {
            let slots_given = self.lock().next_id;
            match timeout(WAIT_FOR_A_SLOT, &mut acquiring).await {
                Ok(permit) => return self.slot(permit.ok(), evicted),
                Err(_) if self.lock().next_id == slots_given => return self.slot(None, evicted),
                Err(_) => {}
            }
        }
    }

    /// Takes a slot for a session that would only add speed. It evicts nothing, and leaves one for a new destination.
    pub fn take_spare(self: &Arc<Self>, evicted: Arc<Notify>) -> Result<Slot, Failure> {
        let permit = self.free.clone().try_acquire_owned().ok();
        self.slot(permit.filter(|_| self.free.available_permits() > 0), evicted)
    }

    fn slot(
        self: &Arc<Self>,
        permit: Option<OwnedSemaphorePermit>,
        evicted: Arc<Notify>,
    ) -> Result<Slot, Failure> {
        let permit = permit.ok_or_else(|| {
            Kind::Other
                .because(format!("the proxy is at its limit of {} sessions, and none is idle", self.most))
                .caused_by(Cause::SessionLimit)
        })?;
        let mut state = self.lock();
        let id = state.next_id;
        state.next_id += 1;
        state.slots.insert(id, (Use::Busy, evicted));
        Ok(Slot { budget: self.clone(), id, _permit: permit })
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Evicts idle sessions until each waiting start has a slot coming.
    fn make_room(&mut self, most: usize) {
        let staying = self.slots.values().filter(|(usage, _)| *usage != Use::Ending).count();
        for _ in most..staying + self.waiting {
            let idle = self.slots.values_mut().filter_map(|slot| match slot.0 {
                Use::IdleSince(since) => Some((since, slot)),
                _ => None,
            });
            let Some((_, (usage, evicted))) = idle.min_by_key(|(since, _)| *since) else { return };
            *usage = Use::Ending;
            evicted.notify_one();
        }
    }
}

impl Slot {
    /// Whether its session has to end, to make room for another.
    pub fn is_evicted(&self) -> bool {
        self.budget.lock().slots[&self.id].0 == Use::Ending
    }

    pub fn set_idle(&self, is_idle: bool, now: Instant) {
        self.change(|usage| match (usage, is_idle) {
            (Use::Busy, true) => Use::IdleSince(now),
            (Use::IdleSince(_), false) => Use::Busy,
            _ => usage,
        });
    }

    /// Says that its pool has let the session go. One that is idle is then about to free the slot.
    pub fn retire(&self) {
        self.change(|usage| if usage == Use::Busy { usage } else { Use::Ending });
    }

    fn change(&self, change: impl FnOnce(Use) -> Use) {
        let mut state = self.budget.lock();
        state.slots.entry(self.id).and_modify(|(usage, _)| *usage = change(*usage));
        state.make_room(self.budget.most);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.budget.lock().slots.remove(&self.id);
    }
}

impl<'a> Waiting<'a> {
    fn new(budget: &'a Budget) -> Self {
        let mut state = budget.lock();
        state.waiting += 1;
        state.make_room(budget.most);
        Self(budget)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.lock().waiting -= 1;
    }
}
