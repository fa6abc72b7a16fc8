//! The table of the destinations that a router has reached through its target.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::unresolved::Unresolved;
use crate::tunnel::local::accept::MAX_WAITING;
use crate::tunnel::transport::dialer::DestinationDialer;
use crate::tunnel::{Destination, Route, Traffic};

/// How many destinations are remembered although they have neither a connection nor a session.
const MAX_UNUSED: usize = 32;

/// The destinations that are in use or have been lately, the latest first.
#[derive(Default)]
pub struct Destinations(Mutex<VecDeque<Arc<KnownDestination>>>);

/// One destination behind the target, with the sessions that lead to it.
pub struct KnownDestination {
    pub route: Route,
    pub(in crate::tunnel) dialer: DestinationDialer,
    pub traffic: Arc<Traffic>,
    /// The permits of the clients that wait for a session. Each destination has its own, so none can crowd out another.
    pub wait_permits: Semaphore,
    pub unresolved: Unresolved,
}

impl Destinations {
    /// Returns the destination's entry, and calls `make` if it has none. The entry is kept at least as long as the
    /// caller holds it.
    pub fn visit(
        &self,
        destination: &Destination,
        make: impl FnOnce() -> KnownDestination,
    ) -> Arc<KnownDestination> {
        let mut table = self.0.lock();
        let index = table.iter().position(|known| known.route.destination == *destination);
        let visited = match index.and_then(|index| table.remove(index)) {
            Some(known) => known,
            None => Arc::new(make()),
        };
        forget_oldest_unused(&mut table);
        table.push_front(visited.clone());
        visited
    }

    pub fn all(&self) -> Vec<Arc<KnownDestination>> {
        self.0.lock().iter().cloned().collect()
    }
}

fn forget_oldest_unused(table: &mut VecDeque<Arc<KnownDestination>>) {
    let mut unused = 0;
    table.retain(|known| {
        if known.is_in_use() {
            return true;
        }
        unused += 1;
        unused <= MAX_UNUSED
    });
}

impl KnownDestination {
    pub(in crate::tunnel) fn new(route: Route, dialer: DestinationDialer, traffic: Arc<Traffic>) -> Self {
        Self {
            route,
            dialer,
            traffic,
            wait_permits: Semaphore::new(MAX_WAITING),
            unresolved: Unresolved::default(),
        }
    }

    /// Whether a connection holds it, or it has a session that the next could use.
    fn is_in_use(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) > 1 || self.dialer.owns_a_session()
    }
}
