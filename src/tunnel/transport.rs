//! The seam between local connections and whatever carries them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::instance_connect::InstanceConnect;
use super::pool::{Pool, PoolState, Status, Wait};
use super::route::{Route, Via};
use crate::failure::Failure;
use crate::session::{Launcher, Session, Stream};

pub enum Transport {
    Pool(Pool),
    /// One session that someone else started, and that is never replaced.
    Given(Arc<Session>),
    InstanceConnect(Box<InstanceConnect>),
}

impl Transport {
    pub fn new(route: Route, launcher: Launcher) -> Self {
        match route.via.clone() {
            Via::SessionManager => Self::Pool(Pool::new(route, launcher)),
            Via::InstanceConnect { endpoint_id, .. } => {
                Self::InstanceConnect(Box::new(InstanceConnect::new(route, endpoint_id, launcher)))
            }
        }
    }

    /// Returns once connections can be opened. Failures that may pass are retried for as long as `patience`.
    pub async fn ready(&self, patience: Duration) -> Result<(), Failure> {
        match self {
            Self::Pool(pool) => pool.ready(patience).await,
            Self::Given(_) => Ok(()),
            Self::InstanceConnect(endpoint) => endpoint.ready(patience).await,
        }
    }

    pub async fn open(&self, wait: &Wait) -> Result<Stream, Failure> {
        match self {
            Self::Pool(pool) => pool.open(wait).await,
            Self::Given(session) => session.open(),
            // Boxed, so that every connection's task isn't as large as a TLS handshake.
            Self::InstanceConnect(endpoint) => endpoint.open(wait).boxed().await,
        }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Pool(pool) => pool.status.borrow().clone(),
            Self::Given(_) | Self::InstanceConnect(_) => {
                Status { state: PoolState::Ready, waiting_because: None }
            }
        }
    }

    /// Returns once the state is other than `known`.
    pub async fn state_changed(&self, known: PoolState) {
        if let Self::Pool(pool) = self
            && pool.status.clone().wait_for(|status| status.state != known).await.is_ok()
        {
            return;
        }
        std::future::pending().await
    }
}
