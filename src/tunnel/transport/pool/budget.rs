//! The limit on the sessions of all of a proxy's pools. Each session costs the instance a process of about 22 MB.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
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
    state: Mutex<Slots>,
}

/// The right to have one session, from before it is started until it has been terminated.
pub struct Slot {
    budget: Arc<Budget>,
    id: u64,
    _permit: OwnedSemaphorePermit,
}

#[derive(Default)]
struct Slots {
    waiting: usize,
    next_id: u64,
    slots: BTreeMap<u64, Tenant>,
}

/// The session in a slot.
struct Tenant {
    usage: Use,
    /// The signal that wakes its pool.
    evicted: Arc<Notify>,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Busy,
    IdleSince(Instant),
    Ending,
}

/// Counts a start as waiting until it is dropped.
struct WaitingStart<'a>(&'a Budget);

impl Budget {
    pub fn new(most: usize) -> Arc<Self> {
        Arc::new(Self { most, free: Semaphore::new(most).into(), state: Mutex::default() })
    }

    /// Waits for a slot. `evicted` is notified if its session must later make room.
    pub async fn take(self: &Arc<Self>, evicted: Arc<Notify>) -> Result<Slot, Failure> {
        let _waiting = WaitingStart::new(self);
        let mut acquiring = pin!(self.free.clone().acquire_owned());
        loop {
            let slots_given = self.state.lock().next_id;
            match timeout(WAIT_FOR_A_SLOT, &mut acquiring).await {
                Ok(permit) => return Ok(self.slot(permit.expect("it is never closed"), evicted)),
                Err(_) if self.state.lock().next_id == slots_given => return Err(self.exhausted()),
                Err(_) => {}
            }
        }
    }

    /// Takes a slot for a session that would only add speed. It evicts nothing, and leaves one for a new destination.
    pub fn take_spare(self: &Arc<Self>, evicted: Arc<Notify>) -> Result<Slot, Failure> {
        match self.free.clone().try_acquire_owned() {
            Ok(permit) if self.free.available_permits() > 0 => Ok(self.slot(permit, evicted)),
            _ => Err(self.exhausted()),
        }
    }

    fn slot(self: &Arc<Self>, permit: OwnedSemaphorePermit, evicted: Arc<Notify>) -> Slot {
        let mut state = self.state.lock();
        let id = state.next_id;
        state.next_id += 1;
        state.slots.insert(id, Tenant { usage: Use::Busy, evicted });
        Slot { budget: self.clone(), id, _permit: permit }
    }

    fn exhausted(&self) -> Failure {
        Kind::Other
            .because(format!("the proxy is at its limit of {} sessions, and none is idle", self.most))
            .caused_by(Cause::SessionLimit)
    }
}

impl Slots {
    /// Evicts idle sessions until each waiting start has a slot coming.
    fn make_room(&mut self, most: usize) {
        let staying = self.slots.values().filter(|tenant| tenant.usage != Use::Ending).count();
        let excess = (staying + self.waiting).saturating_sub(most);
        for _ in 0..excess {
            let Some(tenant) = self.longest_idle() else { return };
            tenant.usage = Use::Ending;
            tenant.evicted.notify_one();
        }
    }

    fn longest_idle(&mut self) -> Option<&mut Tenant> {
        let idle = self.slots.values_mut().filter_map(|tenant| match tenant.usage {
            Use::IdleSince(since) => Some((since, tenant)),
            Use::Busy | Use::Ending => None,
        });
        let (_, tenant) = idle.min_by_key(|(since, _)| *since)?;
        Some(tenant)
    }
}

impl Slot {
    /// Whether its session has to end, to make room for another.
    pub fn is_evicted(&self) -> bool {
        self.budget.state.lock().slots[&self.id].usage == Use::Ending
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
        let mut state = self.budget.state.lock();
        if let Some(tenant) = state.slots.get_mut(&self.id) {
            tenant.usage = change(tenant.usage);
        }
        state.make_room(self.budget.most);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.budget.state.lock().slots.remove(&self.id);
    }
}

impl<'a> WaitingStart<'a> {
    fn new(budget: &'a Budget) -> Self {
        let mut state = budget.state.lock();
        state.waiting += 1;
        state.make_room(budget.most);
        Self(budget)
    }
}

impl Drop for WaitingStart<'_> {
    fn drop(&mut self) {
        self.0.state.lock().waiting -= 1;
    }
}
