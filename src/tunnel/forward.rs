//! A listener whose connections are carried to one destination.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tracing::{debug, warn};

use super::listener::{Connection, Listener, LocalAddress};
use super::pool::State;
use super::relay::Relayed;
use super::route::Route;
use super::traffic::Traffic;
use super::transport::Transport;
use crate::failure::Failure;
use crate::os;
use crate::protocol::{End, StreamEnd};
use crate::scope::Scope;
use crate::session::Launcher;

const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const MAX_COMPLAINTS: usize = 10;

/// The kernel may hold some megabytes of a departed client's input, which take about a second each.
const DELIVERY_TIME: Duration = Duration::from_secs(30);
const DELIVERY_CHECK: Duration = Duration::from_millis(2);

/// Local connections may not take every file descriptor, or there would be none left to resume with.
static CONNECTION_SLOTS: LazyLock<Semaphore> = LazyLock::new(|| {
    let limit = os::open_file_limit().min(1 << 20) as usize;
    Semaphore::new(limit - (limit / 2).min(128))
});

#[derive(Debug)]
pub struct Forward {
    address: LocalAddress,
    route: Route,
    transport: Transport,
    hold: Duration,
    /// The latest distinct ones.
    complaints: Mutex<VecDeque<String>>,
    connections: watch::Sender<Connections>,
    traffic: Traffic,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Connections {
    pub open: u64,
    pub total: u64,
}

/// Counts a connection as open until it is dropped.
struct Counted<'a>(&'a Forward);

impl Forward {
    /// Accepts connections until the launcher's scope stops. No session starts until one is needed. A
    /// connection waits up to `hold` for a target that isn't online.
    pub fn serve(listener: Listener, route: Route, launcher: Launcher, hold: Duration) -> Arc<Self> {
        let scope = launcher.scope.clone();
        Self::serve_over(Transport::new(route.clone(), launcher), listener, route, &scope, hold)
    }

    pub fn serve_over(
        transport: Transport,
        listener: Listener,
        route: Route,
        scope: &Scope,
        hold: Duration,
    ) -> Arc<Self> {
        let address = listener.address().clone();
        if address.tcp().is_some_and(|address| !address.ip().is_loopback()) {
            warn!("{address} is open to other machines, and whoever connects to it reaches {route}");
        }
        let forward = Arc::new(Self {
            address,
            route,
            transport,
            hold,
            complaints: Mutex::default(),
            connections: watch::Sender::default(),
            traffic: Traffic::default(),
        });
        scope.spawn(forward.clone().accept(listener, scope.clone()));
        forward
    }

    pub fn address(&self) -> &LocalAddress {
        &self.address
    }

    pub fn route(&self) -> &Route {
        &self.route
    }

    pub fn connections(&self) -> Connections {
        *self.connections.borrow()
    }

    pub fn traffic(&self) -> &Traffic {
        &self.traffic
    }

    pub async fn state(&self) -> State {
        self.transport.status().await.state
    }

    /// Returns when the connections, traffic or state may have changed since it last did. For one watcher.
    pub async fn changed(&self) {
        tokio::select! {
            () = self.traffic.changed.notified() => {}
            () = self.transport.state_changed() => {}
        }
    }

    pub async fn first_connection(&self) {
        let _ = self.connections.subscribe().wait_for(|connections| connections.total > 0).await;
    }

    /// Returns once no connection has been open for `time`.
    pub async fn idle_for(&self, time: Duration) {
        let mut connections = self.connections.subscribe();
        loop {
            let _ = connections.wait_for(|connections| connections.open == 0).await;
            if tokio::time::timeout(time, connections.changed()).await.is_err() {
                return;
            }
        }
    }

    /// For when a connection is about to come.
    pub fn restart_idle_time(&self) {
        self.connections.send_modify(|_| {});
    }

    /// Returns once a session is ready for connections, allowing `wait` for the target to come online.
    pub async fn ready(&self, wait: Duration) -> Result<(), Failure> {
        self.transport.ready(wait).await
    }

    /// Waits until what clients have sent so far has reached the destination.
    pub async fn delivered(&self) {
        let delivered = async {
            // Twice in a row, because input waits in the kernel until its connection's task has had a turn.
            let mut quiet_checks = 0;
            while quiet_checks < 2 {
                tokio::time::sleep(DELIVERY_CHECK).await;
                quiet_checks = if self.transport.status().await.is_delivering { 0 } else { quiet_checks + 1 };
            }
        };
        if tokio::time::timeout(DELIVERY_TIME, delivered).await.is_err() {
            warn!("some input may not have reached {}: it was still on its way after 30 s", self.route);
        }
    }

    /// What has gone wrong for connections so far.
    pub async fn troubles(&self) -> Vec<String> {
        let waiting = self.transport.status().await.waiting_because;
        let waiting = waiting.map(|failure| failure.context("connections were left waiting").explained());
        let complaints = self.complaints.lock().unwrap_or_else(PoisonError::into_inner);
        complaints.iter().cloned().chain(waiting).collect()
    }

    async fn accept(self: Arc<Self>, listener: Listener, scope: Scope) {
        let mut has_warned = false;
        let mut warn_once = |why: &dyn std::fmt::Display| {
            if !std::mem::replace(&mut has_warned, true) {
                warn!("new connections to {} have to wait: {why}\nhint: raise `ulimit -n`", self.address);
            }
        };
        loop {
            if CONNECTION_SLOTS.available_permits() == 0 {
                warn_once(&"too many open files");
            }
            let Ok(slot) = CONNECTION_SLOTS.acquire().await else { return };
            match listener.accept().await {
                Ok(connection) => scope.spawn(self.clone().carry(connection, slot)),
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    warn_once(&error);
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    async fn carry(self: Arc<Self>, mut connection: Connection, _slot: SemaphorePermit<'static>) {
        let _counted = Counted::new(&self);
        let carrier = match self.transport.open(self.hold).await {
            Ok(carrier) => carrier,
            Err(failure) => return self.complain(failure),
        };
        debug!("carrying a connection from {} to {}", self.address, self.route);
        match connection.relay(carrier, &self.traffic).await {
            Relayed::Ended(StreamEnd::Lost(End::Stopped)) => {}
            Relayed::Ended(end) => match self.route.judge(&end) {
                Ok(()) => connection.close(),
                Err(failure) => self.complain(failure),
            },
            Relayed::ReadFailed(error) | Relayed::WriteFailed(error) => debug!("a client went away: {error}"),
        }
    }

    /// Says why a connection is being reset.
    fn complain(&self, failure: Failure) {
        let text = failure.context(format_args!("reset a connection to {}", self.address)).explained();
        let mut complaints = self.complaints.lock().unwrap_or_else(PoisonError::into_inner);
        warn!("{text}");
        complaints.retain(|said| *said != text);
        complaints.truncate(MAX_COMPLAINTS - 1);
        complaints.push_front(text);
    }
}

impl<'a> Counted<'a> {
    fn new(forward: &'a Forward) -> Self {
        forward.connections.send_modify(|it| *it = Connections { open: it.open + 1, total: it.total + 1 });
        forward.traffic.changed.notify_one();
        Self(forward)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.connections.send_modify(|connections| connections.open -= 1);
        self.0.traffic.changed.notify_one();
    }
}
