//! Opens connections through one target, to any destination and over any transport.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::watch;

use super::connector::Connector;
use super::instance_connect::InstanceConnect;
use super::pool::{Budget, Pool, PoolState, PoolStatus, Pools, Wait};
use super::session::{Launcher, Session};
use super::target_stream::TargetStream;
use crate::aws::Aws;
use crate::base::failure::Failure;
use crate::base::scope::Scope;
use crate::tunnel::{Destination, TunnelSpec, Via};

/// The way through one target. All of its destinations share one look-up of that target.
pub enum Dialer {
    SessionManager(Pools),
    Connector(Arc<Connector>),
    InstanceConnect(Arc<InstanceConnect>),
    /// One session that another program started. It is never replaced, and leads to only one destination.
    Given(Arc<Session>),
}

/// The part of a dialer that leads to one destination.
pub(in crate::tunnel) enum DestinationDialer {
    Pool(Pool),
    Connector(Arc<Connector>, Destination),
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
            Via::Connector(connector) => {
                Self::Connector(Connector::new(spec, connector, Launcher::new(aws, scope)))
            }
            Via::InstanceConnect(endpoint) => {
                Self::InstanceConnect(Arc::new(InstanceConnect::new(spec, endpoint, aws, scope)))
            }
        }
    }

    /// Opens one connection, for a caller that will want no other.
    pub async fn open(&self, destination: &Destination, wait: &Wait) -> Result<TargetStream, Failure> {
        self.dedicated(destination).open(wait).await
    }

    /// Makes a forward's dialer. Its sessions stay open while they are unused.
    pub(in crate::tunnel) fn dedicated(&self, destination: &Destination) -> DestinationDialer {
        self.for_destination(destination, None)
    }

    /// Makes a dialer for one of a router's destinations. Any sessions of its own count in `budget`, and end once they
    /// are unused.
    pub(in crate::tunnel) fn within_budget(
        &self,
        destination: &Destination,
        budget: &Arc<Budget>,
    ) -> DestinationDialer {
        self.for_destination(destination, Some(budget.clone()))
    }

    /// Whether a connection to a new destination takes a session that AWS charges for, on the node that was last found.
    pub(in crate::tunnel) fn is_charged(&self) -> bool {
        matches!(self, Self::SessionManager(pools) if pools.starter().finder().is_charged())
    }

    /// Does all that can be done with no destination. That finds the target and, for a connector, starts the sessions.
    pub(in crate::tunnel) async fn ready(&self, retry_for: Duration) -> Result<(), Failure> {
        match self {
            Self::SessionManager(pools) => pools.starter().find_target(retry_for).await,
            Self::Connector(connector) => connector.ready(retry_for).await,
            Self::InstanceConnect(endpoint) => {
                endpoint.ready(&Destination { host: None, port: 0 }, retry_for).await
            }
            Self::Given(_) => Ok(()),
        }
    }

    /// Looks again at whether the target is online. An endpoint's target has no status to look at.
    pub(in crate::tunnel) async fn check_target(&self) -> Result<(), Failure> {
        match self {
            Self::SessionManager(pools) => pools.starter().check_target().await,
            Self::Connector(connector) => connector.starter().check_target().await,
            Self::InstanceConnect(_) | Self::Given(_) => Ok(()),
        }
    }

    fn for_destination(&self, destination: &Destination, budget: Option<Arc<Budget>>) -> DestinationDialer {
        match self {
            Self::SessionManager(pools) => DestinationDialer::Pool(pools.pool(destination, budget)),
            Self::Connector(connector) => {
                DestinationDialer::Connector(connector.clone(), destination.clone())
            }
            Self::InstanceConnect(endpoint) => {
                DestinationDialer::InstanceConnect(endpoint.clone(), destination.clone())
            }
            Self::Given(session) => DestinationDialer::Given(session.clone()),
        }
    }
}

impl DestinationDialer {
    /// Waits until connections can be opened, without dialling the destination.
    pub async fn ready(&self, retry_for: Duration) -> Result<(), Failure> {
        match self {
            Self::Pool(pool) => pool.ready(retry_for).await,
            Self::Connector(connector, _) => connector.ready(retry_for).await,
            Self::InstanceConnect(endpoint, destination) => endpoint.ready(destination, retry_for).await,
            Self::Given(_) => Ok(()),
        }
    }

    pub async fn open(&self, wait: &Wait) -> Result<TargetStream, Failure> {
        // Two are boxed, so that every connection's task isn't as large as those.
        Ok(match self {
            Self::Pool(pool) => pool.open(wait).await?.into(),
            Self::Connector(connector, destination) => {
                TargetStream::Connector(connector.open(destination, wait).boxed().await?)
            }
            Self::InstanceConnect(endpoint, destination) => {
                endpoint.open(destination, wait).boxed().await?.into()
            }
            Self::Given(session) => session.open()?.into(),
        })
    }

    pub fn status(&self) -> PoolStatus {
        match self.statuses() {
            Some(statuses) => statuses.borrow().clone(),
            None => PoolStatus { state: PoolState::Ready, waiting_because: None },
        }
    }

    /// Whether it has a session, or is getting one, that dropping it would end.
    pub fn owns_a_session(&self) -> bool {
        matches!(self, Self::Pool(pool) if pool.status.borrow().state != PoolState::NoSession)
    }

    /// Waits until the state is other than `known`.
    pub async fn state_changed(&self, known: PoolState) {
        if let Some(mut statuses) = self.statuses()
            && statuses.wait_for(|status| status.state != known).await.is_ok()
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
            Self::Connector(connector, _) => (connector.most_sessions() + 1, 1),
            Self::InstanceConnect(..) => (0, 2),
            Self::Given(_) => (2, 1),
        }
    }

    /// The status of its sessions, if it starts any.
    fn statuses(&self) -> Option<watch::Receiver<PoolStatus>> {
        match self {
            Self::Pool(pool) => Some(pool.status.clone()),
            Self::Connector(connector, _) => Some(connector.status()),
            Self::InstanceConnect(..) | Self::Given(_) => None,
        }
    }
}
