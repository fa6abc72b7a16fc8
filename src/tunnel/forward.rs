//! A listener whose connections are carried to one destination.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tracing::{debug, warn};

use super::accept::{Accepted, Acceptor, MAX_WAITING};
use super::descriptors;
use super::dialer::Connector;
use super::listener::{Listener, LocalAddress};
use super::pool::{PoolState, Wait};
use super::relay::{Relay, Relayed};
use super::route::Route;
use super::traffic::Traffic;
use crate::failure::{Failure, Kind};
use crate::scope::Scope;

const MAX_RECENT_FAILURES: usize = 10;
/// The least time that a connection waits for a session, even one that is not to be retried.
const MIN_HOLD: Duration = Duration::from_secs(60);

/// A listener and its destination, with the counts that are shown for them.
pub struct Forward {
    address: LocalAddress,
    route: Route,
    connector: Connector,
    /// How long a connection waits for a target that isn't online.
    hold: Duration,
    /// The latest distinct reasons for resetting a connection.
    failures: Mutex<VecDeque<String>>,
    connections: watch::Sender<Connections>,
    traffic: Traffic,
}

/// How many connections a forward has now, and has had in all.
#[derive(Debug, Clone, Copy, Default)]
pub struct Connections {
    pub open: u64,
    pub total: u64,
}

/// Counts a connection as open until it is dropped.
struct Counted(Arc<Forward>);

impl Forward {
    /// Accepts connections until the scope drains.
    pub(super) fn serve(
        listener: Listener,
        route: Route,
        connector: Connector,
        hold: Duration,
        scope: &Scope,
    ) -> Arc<Self> {
        let address = listener.address().clone();
        if address.tcp().is_some_and(|address| !address.ip().is_loopback()) {
            warn!("{address} is open to other machines, and whoever connects to it reaches {route}");
        }
        let forward = Arc::new(Self {
            address,
            route,
            connector,
            hold,
            failures: Mutex::default(),
            connections: watch::Sender::default(),
            traffic: Traffic::default(),
        });
        let (for_sessions, each) = forward.connector.descriptors();
        // Two listeners, and a connection that waits for its share.
        let reserved = descriptors::reserve(for_sessions + 3);
        let accept = forward.clone().accept(Acceptor::new(listener, each), scope.clone());
        scope.spawn_delivery(forward.route.to_string(), async move {
            accept.await;
            drop(reserved);
        });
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

    pub fn state(&self) -> PoolState {
        self.connector.status().state
    }

    /// Returns when the connections, traffic or state may have changed since it last did. It serves only one caller.
    pub async fn changed(&self) {
        tokio::select! {
            () = self.traffic.changed.notified() => {}
            () = self.connector.state_changed(self.state()) => {}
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

    /// Restarts the wait of [`Self::idle_for`], for when a connection is about to come.
    pub fn restart_idle_time(&self) {
        self.connections.send_modify(|_| {});
    }

    /// Returns once a session is ready for connections, allowing `wait` for the target to come online.
    pub async fn ready(&self, wait: Duration) -> Result<(), Failure> {
        self.connector.ready(wait).await
    }

    /// What has gone wrong for connections so far.
    pub fn recent_failures(&self) -> Vec<String> {
        let waiting = self.connector.status().waiting_because;
        let waiting = waiting.map(|failure| failure.context("connections were left waiting").explained());
        self.failures.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().chain(waiting).collect()
    }

    /// Returns once the scope is draining, and the last connection has ended.
    async fn accept(self: Arc<Self>, mut acceptor: Acceptor, scope: Scope) {
        while let Some(accepted) = acceptor.next(scope.draining()).await {
            scope.spawn(Counted::new(self.clone()).carry(accepted, scope.clone()));
        }
        drop(acceptor);
        let _ = self.connections.subscribe().wait_for(|connections| connections.open == 0).await;
    }

    /// Says why a connection is being reset.
    fn report_reset(&self, failure: &Failure) {
        let text = failure.explained();
        warn!("{text}");
        let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
        failures.retain(|said| *said != text);
        failures.truncate(MAX_RECENT_FAILURES - 1);
        failures.push_front(text);
    }
}

impl Counted {
    fn new(forward: Arc<Forward>) -> Self {
        forward.connections.send_modify(|it| *it = Connections { open: it.open + 1, total: it.total + 1 });
        forward.traffic.changed.notify_one();
        Self(forward)
    }

    async fn carry(self, Accepted { mut connection, place, descriptors: _held }: Accepted, scope: Scope) {
        let Forward { address, route, connector, hold, traffic, .. } = &*self.0;
        let wait = Wait { retry_for: *hold, limit: Some(MIN_HOLD.max(*hold)), ..Wait::default() };
        let opening = async {
            let too_many =
                || Kind::Lost.because(format!("{MAX_WAITING} others are waiting to reach {route}"));
            let _place = place.ok_or_else(too_many)?;
            connector.open(&wait).await.inspect(|_| debug!("carrying a connection from {address} to {route}"))
        };
        let relay =
            Relay { route, client: connection.kind(), stop: scope.draining(), left_empty: &wait.left_empty };
        match connection.relay(relay, Box::pin(opening), traffic).await {
            Relayed::Complete => connection.close(),
            Relayed::Dropped => {}
            Relayed::Failed(failure) => {
                self.0.report_reset(&failure.context(format_args!("reset a connection to {address}")));
            }
            Relayed::InputLost(failure) => {
                let failure =
                    failure.context(format_args!("reset a connection to {address}, and lost input"));
                self.0.report_reset(&failure);
                scope.record_loss(&failure);
            }
        }
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.connections.send_modify(|connections| connections.open -= 1);
        self.0.traffic.changed.notify_one();
    }
}
