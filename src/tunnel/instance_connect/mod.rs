//! EC2 Instance Connect Endpoint as a transport, for instances that have no agent.

mod progress;
mod socket;

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;
use tracing::debug;

use super::route::Route;
use crate::aws::Aws;
use crate::aws::instance_connect::Endpoint;
use crate::backoff::retry;
use crate::failure::{Failure, Kind};
pub use socket::Socket;

#[derive(Debug)]
pub struct InstanceConnect {
    aws: Aws,
    route: Route,
    endpoint_id: Option<String>,
    linger: Duration,
    /// Forgotten when it fails us, since the instance may have a new address.
    found: Mutex<Option<(Endpoint, IpAddr)>>,
    /// Set by a socket that got no answer, which is how an instance that has been replaced looks.
    was_refused: Arc<AtomicBool>,
    /// Cloned by each socket while it has input that may not have arrived.
    delivering: Arc<()>,
}

impl InstanceConnect {
    pub fn new(route: Route, endpoint_id: Option<String>, aws: Aws, linger: Duration) -> Self {
        Self {
            aws,
            route,
            endpoint_id,
            linger,
            found: Mutex::default(),
            was_refused: Arc::default(),
            delivering: Arc::default(),
        }
    }

    /// Opens no tunnel, because that would dial the destination.
    pub async fn ready(&self, patience: Duration) -> Result<(), Failure> {
        retry(patience, || self.find()).await.map(drop)
    }

    pub async fn open(&self, patience: Duration) -> Result<Socket, Failure> {
        let delivering = self.delivering.clone();
        let attempt = || async {
            let (endpoint, address) = self.find().await?;
            let Route { destination, via, .. } = &self.route;
            let opened = self.aws.open_tunnel(&endpoint, address, destination.port, via.max_duration()).await;
            if opened.is_err() {
                *self.found.lock().await = None;
            }
            opened.map_err(|failure| {
                failure.context(format_args!("can't reach {} through {}", self.route, endpoint.id))
            })
        };
        let socket = retry(patience, attempt).await?;
        Ok(Socket::new(socket, self.linger, Arc::downgrade(&delivering), self.was_refused.clone()))
    }

    pub fn is_delivering(&self) -> bool {
        Arc::strong_count(&self.delivering) > 1
    }

    async fn find(&self) -> Result<(Endpoint, IpAddr), Failure> {
        let mut found = self.found.lock().await;
        found.take_if(|_| self.was_refused.swap(false, Ordering::Relaxed));
        if let Some(found) = found.as_ref() {
            return Ok(found.clone());
        }
        let Route { target, destination, .. } = &self.route;
        let not_an_address = |_| {
            Kind::Usage.because(
                "Instance Connect resolves no names, so the remote host must be a private IP address",
            )
        };
        let other_address = destination.remote_host().map(str::parse).transpose().map_err(not_an_address)?;

        let (id, placement) = self.aws.find_instance(target).await?;
        let endpoint = self.aws.find_endpoint(&placement, self.endpoint_id.as_deref()).await?;
        debug!("{id} is at {}, through {}", placement.address, endpoint.id);
        Ok(found.insert((endpoint, other_address.unwrap_or(placement.address))).clone())
    }
}
