//! The seam between local connections and whatever carries them.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};

use super::instance_connect::{InstanceConnect, Socket};
use super::pool::{Pool, State, Status};
use super::relay::{Relayed, relay};
use super::route::{Route, Via};
use crate::failure::{Failure, Kind};
use crate::session::{Launcher, Session, Stream};

#[derive(Debug)]
pub enum Transport {
    Pool(Pool),
    /// One session that someone else started, and that is never replaced.
    Given(Arc<Session>),
    InstanceConnect(Box<InstanceConnect>),
}

/// One open connection to the destination.
pub enum Carrier {
    Stream(Stream),
    Socket(Box<Socket>),
}

impl Transport {
    pub fn new(route: Route, launcher: Launcher) -> Self {
        match route.via.clone() {
            Via::SessionManager => Self::Pool(Pool::new(route, launcher)),
            Via::InstanceConnect { endpoint_id, .. } => Self::InstanceConnect(Box::new(
                InstanceConnect::new(route, endpoint_id, launcher.aws, launcher.options.linger),
            )),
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

    pub async fn open(&self, patience: Duration) -> Result<Carrier, Failure> {
        let spent = || Kind::Lost.because("this session can carry only one connection");
        match self {
            Self::Pool(pool) => pool.open(patience).await.map(Carrier::Stream),
            Self::Given(session) => session.open().map(Carrier::Stream).ok_or_else(spent),
            // Boxed, so that every connection's task isn't as large as a TLS handshake.
            Self::InstanceConnect(endpoint) => {
                Ok(Carrier::Socket(Box::new(Box::pin(endpoint.open(patience)).await?)))
            }
        }
    }

    pub async fn status(&self) -> Status {
        let is_delivering = match self {
            Self::Pool(pool) => return pool.status().await,
            Self::Given(session) => session.is_delivering(),
            Self::InstanceConnect(endpoint) => endpoint.is_delivering(),
        };
        Status { state: State::Ready, is_delivering, waiting_because: None }
    }

    pub async fn state_changed(&self) {
        match self {
            Self::Pool(pool) => pool.state_changed().await,
            Self::Given(_) | Self::InstanceConnect(_) => std::future::pending().await,
        }
    }
}

impl Carrier {
    /// Returns when the connection has ended and its output is written.
    pub async fn relay(self, reader: impl AsyncRead + Unpin, writer: impl AsyncWrite + Unpin) -> Relayed {
        match self {
            Self::Stream(stream) => relay(&stream, reader, writer).await,
            Self::Socket(socket) => Box::pin(socket.relay(reader, writer)).await,
        }
    }
}
