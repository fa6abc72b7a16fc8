//! Opens connections through one target, to any destination and over either transport.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::instance_connect::InstanceConnect;
use super::pool::{Budget, Pool, PoolState, PoolStatus, Pools, Wait};
use super::session::{Launcher, Session, Stream};
use crate::aws::Aws;
use crate::base::failure::Failure;
use crate::base::scope::Scope;
use crate::tunnel::{Destination, TunnelSpec, Via};

/// The way through one target. All of its destinations share one look-up of that target.
pub enum Dialer {
    SessionManager(Pools),
    InstanceConnect(Arc<InstanceConnect>),
    /// One session that another program started. It is never replaced, and leads to only one destination.
    Given(Arc<Session>),
}

/// The part of a dialer that leads to one destination.
pub(in crate::tunnel) enum Connector {
    Pool(Pool),
    InstanceConnect(Arc<InstanceConnect>, Destination),
    Given(Arc<Session>),
}

impl Dialer {
    /// Makes a dialer, which asks nothing of AWS until a connection or a session is wanted.
    pub fn new(spec: &TunnelSpec, aws: &Aws, scope: &Scope) -> Self {
        match spec.via.clone() {
            Via::SessionManager(sessions) => {
                Self::SessionManager(Pools::new(spec, sessions, Launcher::new(aws, scope)))
            }
            Via::InstanceConnect(endpoint) => {
                Self::InstanceConnect(Arc::new(InstanceConnect::new(spec, endpoint, aws, scope)))
            }
        }
    }

    /// Opens one connection, on a session that ends with it.
    pub async fn open(&self, destination: &Destination, wait: &Wait) -> Result<Stream, Failure> {
        self.dedicated(destination).open(wait).await
    }

    /// Makes a forward's connector. Its sessions are its own, and stay open while they are unused.
    pub(in crate::tunnel) fn dedicated(&self, destination: &Destination) -> Connector {
        self.connector(destination, None)
    }

    /// Makes a connector for one of a router's destinations. Its sessions count in `budget`, and end once they are
    /// unused.
    pub(in crate::tunnel) fn within_budget(
        &self,
        destination: &Destination,
        budget: &Arc<Budget>,
    ) -> Connector {
        self.connector(destination, Some(budget.clone()))
    }

    /// Whether AWS charges for each session on the node that was last found.
    pub(in crate::tunnel) fn is_charged(&self) -> bool {
        matches!(self, Self::SessionManager(pools) if pools.is_charged())
    }

    /// Waits until the target is found. It starts no session, since that would need a destination.
    pub(in crate::tunnel) async fn find_target(&self, retry_for: Duration) -> Result<(), Failure> {
        match self {
            Self::SessionManager(pools) => pools.find_target(retry_for).await,
            Self::InstanceConnect(endpoint) => {
                endpoint.ready(&Destination { host: None, port: 0 }, retry_for).await
            }
            Self::Given(_) => Ok(()),
        }
    }

    /// Looks again at whether the target is online. An endpoint's target has no status to look at.
    pub(in crate::tunnel) async fn check_target(&self) -> Result<(), Failure> {
        if let Self::SessionManager(pools) = self { pools.check_target().await } else { Ok(()) }
    }

    fn connector(&self, destination: &Destination, budget: Option<Arc<Budget>>) -> Connector {
        match self {
            Self::SessionManager(pools) => Connector::Pool(pools.pool(destination, budget)),
            Self::InstanceConnect(endpoint) => {
                Connector::InstanceConnect(endpoint.clone(), destination.clone())
            }
            Self::Given(session) => Connector::Given(session.clone()),
        }
    }
}

impl Connector {
    /// Waits until connections can be opened, without dialling the destination.
    pub async fn ready(&self, retry_for: Duration) -> Result<(), Failure> {
        match self {
            Self::Pool(pool) => pool.ready(retry_for).await,
            Self::InstanceConnect(endpoint, destination) => endpoint.ready(destination, retry_for).await,
            Self::Given(_) => Ok(()),
        }
    }

    pub async fn open(&self, wait: &Wait) -> Result<Stream, Failure> {
        match self {
            Self::Pool(pool) => pool.open(wait).await,
            // Boxed, so that every connection's task isn't as large as a TLS handshake.
            Self::InstanceConnect(endpoint, destination) => endpoint.open(destination, wait).boxed().await,
            Self::Given(session) => session.open(),
        }
    }

    pub fn status(&self) -> PoolStatus {
        match self {
            Self::Pool(pool) => pool.status.borrow().clone(),
            _ => PoolStatus { state: PoolState::Ready, waiting_because: None },
        }
    }

    /// Whether it has a session, or is getting one, that dropping it would end.
    pub fn owns_a_session(&self) -> bool {
        matches!(self, Self::Pool(pool) if pool.status.borrow().state != PoolState::NoSession)
    }

    /// Waits until the state is other than `known`.
    pub async fn state_changed(&self, known: PoolState) {
        if let Self::Pool(pool) = self
            && pool.status.clone().wait_for(|status| status.state != known).await.is_ok()
        {
            return;
        }
        std::future::pending().await
    }

    /// The descriptors to set aside for the sessions, and those that each connection takes.
    pub fn descriptors(&self) -> (usize, u32) {
        match self {
            // One more than the sessions, for while they resume.
            Self::Pool(pool) => (pool.most_sessions + 1, 1),
            Self::InstanceConnect(..) => (0, 2),
            Self::Given(_) => (2, 1),
        }
    }
}
