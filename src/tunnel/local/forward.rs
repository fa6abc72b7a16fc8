//! A listener whose connections are carried to one destination or, by a router, to any.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tracing::{debug, warn};

use super::accept::{AcceptedConnection, Acceptor, too_many_waiting};
use super::address::LocalAddress;
use super::connection::Connection;
use super::descriptors;
use super::failures::{Failures, Hangup, Incident};
use super::listener::Listener;
use super::login::{Login, LoginFront};
use super::proxy::ProxyFront;
use super::relay::{Relay, Relayed};
use super::router::{DestinationTraffic, Router};
use super::transparent::TransparentFront;
use crate::base::failure::{Failure, Kind};
use crate::base::scope::Scope;
use crate::tunnel::route::Route;
use crate::tunnel::traffic::{Metered, Traffic};
use crate::tunnel::transport::dialer::DestinationDialer;
use crate::tunnel::transport::pool::{PoolState, PoolStatus, Wait};
use crate::tunnel::transport::target_stream::TargetStream;

/// A listener and where it leads, with the counts that are shown for them.
pub struct Forward {
    address: LocalAddress,
    front: ForwardKind,
    traffic: Arc<Traffic>,
    failures: Arc<Failures>,
}

/// How a connection gets its destination.
pub enum ForwardKind {
    Fixed(Box<Fixed>),
    Proxy(Box<ProxyFront>),
    Transparent(Box<TransparentFront>),
}

/// Where a front's connections lead.
enum Reaches<'a> {
    One(&'a Fixed),
    Many(&'a Router),
}

/// The one destination of all of a listener's connections.
pub struct Fixed {
    pub route: Route,
    pub(in crate::tunnel) dialer: DestinationDialer,
    /// How long a connection waits for a target that isn't online.
    pub(in crate::tunnel) connection_wait: Duration,
    /// What logs its clients in, if the destination is a database.
    pub login: Option<Box<LoginFront>>,
}

impl Forward {
    /// Accepts connections until the scope drains. `front` is given what it is to count and report in.
    pub(in crate::tunnel) fn serve(
        listener: Listener,
        scope: &Scope,
        front: impl FnOnce(&Arc<Traffic>, &Arc<Failures>) -> ForwardKind,
    ) -> Arc<Self> {
        let address = listener.address().clone();
        let traffic = Arc::<Traffic>::default();
        let failures = Failures::new(address.clone(), traffic.clone(), scope.clone()).into();
        let front = front(&traffic, &failures);
        if let Some(address) = address.open_address()
            && !listener.limits_its_clients()
        {
            let who = match &front {
                ForwardKind::Fixed(fixed) if fixed.login.is_some() => "has its password",
                _ => "connects to it",
            };
            warn!("{address} is open to other machines, and whoever {who} reaches {front}");
        }
        let (for_sessions, each) = match &front {
            ForwardKind::Fixed(fixed) => fixed.dialer.descriptors(),
            ForwardKind::Proxy(proxy) => proxy.descriptors(),
            ForwardKind::Transparent(transparent) => transparent.descriptors(),
        };
        // Its listeners, and a connection that waits for its share.
        let listeners = address.socket_addresses().len().max(2);
        let reserved = descriptors::reserve(for_sessions + listeners + 1);
        let forward = Arc::new(Self { address, front, traffic, failures });
        let accept = forward.clone().accept(Acceptor::new(listener, each), scope.clone());
        let prepare = forward.clone().prepare_login(scope.clone());
        scope.spawn_delivery(forward.front.to_string(), async move {
            tokio::join!(accept, prepare);
            drop(reserved);
        });
        forward
    }

    pub fn address(&self) -> &LocalAddress {
        &self.address
    }

    pub fn front(&self) -> &ForwardKind {
        &self.front
    }

    pub fn traffic(&self) -> &Traffic {
        &self.traffic
    }

    /// The traffic of each of a router's destinations. A fixed forward has no such list.
    pub fn destination_traffic(&self) -> Vec<DestinationTraffic> {
        match self.front.reaches() {
            Reaches::One(_) => Vec::new(),
            Reaches::Many(router) => router.destination_traffic(),
        }
    }

    pub fn state(&self) -> PoolState {
        self.status().state
    }

    /// Returns when the connections, traffic or state may have changed since it last did. It serves only one caller.
    pub async fn changed(&self) {
        let state_changed = async {
            match self.front.reaches() {
                Reaches::One(fixed) => fixed.dialer.state_changed(self.state()).await,
                Reaches::Many(_) => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = self.traffic.changed.notified() => {}
            () = state_changed => {}
        }
    }

    /// Returns once it can take connections, allowing `wait` for the target to come online.
    pub async fn ready(&self, wait: Duration) -> Result<(), Failure> {
        match self.front.reaches() {
            Reaches::One(fixed) => fixed.dialer.ready(wait).await,
            Reaches::Many(router) => router.ready(wait).await,
        }
    }

    /// What has gone wrong for connections so far.
    pub fn recent_failures(&self) -> Vec<String> {
        let waiting = self.status().waiting_because;
        let waiting = waiting.map(|failure| failure.context("connections were left waiting").explained());
        self.failures.recent().into_iter().chain(waiting).collect()
    }

    /// An exchange that the tunnel broke off, after which no client has connected again.
    pub fn unheeded_break(&self) -> Option<Failure> {
        self.failures.unheeded_break()
    }

    pub(in crate::tunnel) fn last_incident(&self) -> Option<Incident> {
        self.failures.last()
    }

    /// Whether its last connection failed for a reason that is likely to fail the next.
    pub(in crate::tunnel) fn is_failing(&self) -> bool {
        match self.failures.current_kind() {
            Some(Kind::Denied | Kind::WrongAccount) => true,
            // Those of a router are about one destination among many.
            Some(Kind::Destination | Kind::Usage | Kind::Other) => {
                matches!(self.front, ForwardKind::Fixed(_))
            }
            // The rest pass by themselves, or are checked afresh.
            _ => false,
        }
    }

    pub(in crate::tunnel) fn has_session(&self) -> bool {
        match self.front.reaches() {
            Reaches::One(_) => self.state() != PoolState::NoSession,
            Reaches::Many(_) => false,
        }
    }

    pub(in crate::tunnel) fn status(&self) -> PoolStatus {
        match self.front.reaches() {
            Reaches::One(fixed) => fixed.dialer.status(),
            Reaches::Many(router) => router.status(),
        }
    }

    /// Returns once the scope is draining, and the last connection has ended.
    async fn accept(self: Arc<Self>, mut acceptor: Acceptor, scope: Scope) {
        while let Some(accepted) = acceptor.next(scope.draining()).await {
            self.failures.record_arrival();
            let forward = self.clone();
            let counted = self.traffic.count_connection();
            let own_scope = scope.clone();
            scope.spawn(async move {
                forward.carry(accepted, &own_scope).await;
                drop(counted);
            });
        }
        drop(acceptor);
        self.traffic.all_closed().await;
    }

    fn login<'a>(&'a self, scope: &'a Scope) -> Option<Login<'a>> {
        let ForwardKind::Fixed(fixed) = &self.front else { return None };
        Some(Login {
            front: fixed.login.as_ref()?,
            fixed,
            traffic: &self.traffic,
            failures: &self.failures,
            scope,
        })
    }

    async fn prepare_login(self: Arc<Self>, scope: Scope) {
        if let Some(login) = self.login(&scope) {
            Box::pin(login.prepare()).await;
        }
    }

    async fn carry(&self, accepted: AcceptedConnection, scope: &Scope) {
        let AcceptedConnection { mut connection, wait_permit, descriptors: _held } = accepted;
        let wait_permit = wait_permit.ok_or_else(|| too_many_waiting(&self.front));
        let hangup = match &self.front {
            ForwardKind::Fixed(fixed) => match (self.login(scope), wait_permit) {
                (Some(login), Ok(wait_permit)) => Box::pin(login.serve(&mut *connection, wait_permit)).await,
                // With no permit, nothing is dialled.
                (_, wait_permit) => {
                    self.failures.record(self.relay(fixed, &mut *connection, wait_permit, scope).await)
                }
            },
            // Boxed, so that a fixed forward's connection has no room for a proxy's state.
            ForwardKind::Proxy(proxy) => Box::pin(proxy.serve(&mut *connection, wait_permit)).await,
            ForwardKind::Transparent(transparent) => {
                // Each of its destinations limits the clients that wait for it.
                drop(wait_permit);
                Box::pin(transparent.serve(&mut *connection)).await
            }
        };
        if hangup == Hangup::Close {
            connection.close();
        }
    }

    async fn relay(
        &self,
        fixed: &Fixed,
        connection: &mut dyn Connection,
        wait_permit: Result<OwnedSemaphorePermit, Failure>,
        scope: &Scope,
    ) -> Relayed {
        let opening = Box::pin(async {
            let _wait_permit = wait_permit?;
            let stream = fixed.dialer.open(&Wait::for_connection(fixed.connection_wait)).await?;
            debug!("carrying a connection from {} to {}", self.address, fixed.route);
            Ok(stream)
        });
        let relay = Relay { route: &fixed.route, client: connection.kind(), stop: scope.draining() };
        let (reader, writer) = connection.split();
        let reader = Metered(reader, &self.traffic);
        let writer = Metered(writer, &self.traffic);
        relay.run::<TargetStream>((reader, writer), opening).await
    }
}

impl ForwardKind {
    fn reaches(&self) -> Reaches<'_> {
        match self {
            Self::Fixed(fixed) => Reaches::One(fixed),
            Self::Proxy(proxy) => Reaches::Many(&proxy.router),
            Self::Transparent(transparent) => Reaches::Many(&transparent.router),
        }
    }
}

impl Display for ForwardKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reaches() {
            Reaches::One(fixed) => fixed.route.fmt(f),
            Reaches::Many(router) => router.fmt(f),
        }
    }
}
