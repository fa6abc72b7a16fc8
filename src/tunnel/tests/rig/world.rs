//! Everything beyond the tunnel's own process: the state that tests set, and then look at.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;

use super::gateway::HostedSession;
use super::socket::Socket;
use crate::base::failure::Kind;

/// The node that every world starts with.
pub const NODE: &str = "i-0a";

/// A handle to the state of AWS, the network and the destinations.
#[derive(Clone)]
pub struct World {
    state: Arc<Mutex<WorldState>>,
    /// A signal for tests that wait for a condition.
    pub changed: Arc<Notify>,
}

pub struct WorldState {
    pub sessions: Vec<HostedSession>,
    pub calls: Vec<CallRecord>,
    pub faults: BTreeMap<Operation, Fault>,
    /// The online nodes. Any name matches them all.
    pub nodes: Vec<String>,
    /// The version of the agents in sessions that start from now on.
    pub agent: AgentVersion,
    pub surroundings: Surroundings,
}

/// What a session's gateway and agent have around them.
pub struct Surroundings {
    pub round_trip: Duration,
    pub to_agent: Impairment,
    pub to_client: Impairment,
    /// How long an agent takes over each stream's dial.
    pub dial_time: Duration,
    /// How long a connector takes over each look-up, and how many it has begun.
    pub look_up_time: Duration,
    pub look_ups: usize,
    /// How each host takes a dial. Any other accepts it.
    pub hosts: BTreeMap<String, HostBehaviour>,
    /// The destinations' ends of the connections that tests have yet to take.
    pub dialled: VecDeque<Dialled>,
    /// The backlog of whatever listens on the target itself, if that is not a destination like any other.
    pub own_port: Option<mpsc::UnboundedSender<Socket>>,
    pub rng: Rng,
}

/// What goes wrong with the messages in one direction. The gateway still answers pings.
#[derive(Debug, Clone, Copy, Default)]
pub struct Impairment {
    pub loss: f64,
    pub duplication: f64,
    /// The most extra delay for a message, which reorders them.
    pub jitter: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum AgentVersion {
    /// It carries one connection at a time.
    WithoutSmux,
    /// It ignores a copy of a message that it has processed, and needs keep-alives.
    WithSmuxKeepalive,
    Current,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HostBehaviour {
    Accepts,
    Refuses,
    Firewalled,
    Unresolved,
}

/// A connection that an agent has made.
pub struct Dialled {
    pub socket: Socket,
    pub host: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Authenticate,
    LookUp,
    Start,
    Resume,
    Terminate,
    OpenLink,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Fail(Kind),
    /// The call has no answer until the fault is cleared.
    Hang,
}

#[derive(Debug, Clone, Copy)]
pub struct CallRecord {
    pub operation: Operation,
    pub at: Instant,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let surroundings = Surroundings {
            round_trip: Duration::from_millis(20),
            to_agent: Impairment::default(),
            to_client: Impairment::default(),
            dial_time: Duration::ZERO,
            look_up_time: Duration::ZERO,
            look_ups: 0,
            hosts: BTreeMap::new(),
            dialled: VecDeque::new(),
            own_port: None,
            rng: Rng::with_seed(seed),
        };
        let state = WorldState {
            sessions: Vec::new(),
            calls: Vec::new(),
            faults: BTreeMap::new(),
            nodes: vec![NODE.into()],
            agent: AgentVersion::Current,
            surroundings,
        };
        Self { state: Arc::new(Mutex::new(state)), changed: Arc::default() }
    }

    /// Locks the state, to look at it.
    pub fn lock(&self) -> MutexGuard<'_, WorldState> {
        self.state.lock()
    }

    /// Changes the state, and wakes all that may be waiting on it.
    pub fn change<T>(&self, change: impl FnOnce(&mut WorldState) -> T) -> T {
        let mut state = self.lock();
        let outcome = change(&mut state);
        for session in &mut state.sessions {
            session.wake();
        }
        self.changed.notify_waiters();
        outcome
    }

    /// Waits until `check` gives something.
    pub async fn wait_for<T>(&self, mut check: impl FnMut(&mut WorldState) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = check(&mut self.lock()) {
                return found;
            }
            changed.await;
        }
    }
}

impl WorldState {
    pub fn count_calls(&self, operation: Operation) -> usize {
        self.calls.iter().filter(|call| call.operation == operation).count()
    }

    pub fn open_sessions(&self) -> usize {
        self.sessions.iter().filter(|session| !session.has_ended()).count()
    }
}

impl Surroundings {
    pub fn host(&self, name: &str) -> HostBehaviour {
        self.hosts.get(name).copied().unwrap_or(HostBehaviour::Accepts)
    }
}
