//! EC2 Instance Connect Endpoint as a transport, for instances that have no agent.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;
use tracing::debug;

use super::pool::Wait;
use crate::aws::instance_connect::{Endpoint, TunnelDuration};
use crate::aws::targets::Target;
use crate::base::backoff::retry;
use crate::base::failure::{Failure, Kind};
use crate::tunnel::route::{Destination, NOT_DIALLED, Route};
use crate::tunnel::spec::EndpointSpec;
use crate::tunnel::transport::session::{Launcher, Stream};

/// Opens a websocket for each connection, through the endpoint nearest to one instance.
pub struct InstanceConnect {
    target: Target,
    spec: EndpointSpec,
    launcher: Launcher,
    /// The endpoint and the instance's address. They are forgotten after a failure, since the address may be stale.
    found: Mutex<Option<(Endpoint, IpAddr)>>,
    /// Whether a connection was refused, which is how an instance that has been replaced looks.
    was_refused: Arc<AtomicBool>,
}

impl InstanceConnect {
    pub fn new(target: Target, spec: EndpointSpec, launcher: Launcher) -> Self {
        Self { target, spec, launcher, found: Mutex::default(), was_refused: Arc::default() }
    }

    /// Finds the endpoint. It opens no tunnel, because that would dial the destination.
    pub async fn ready(&self, destination: &Destination, retry_for: Duration) -> Result<(), Failure> {
        retry(retry_for, || self.find(destination)).await.map(drop)
    }

    pub async fn open(&self, destination: &Destination, wait: &Wait) -> Result<Stream, Failure> {
        let route = Route { target: self.target.clone(), destination: destination.clone() };
        let (has_failed, max_duration) = (AtomicBool::new(false), self.spec.max_duration);
        let attempt = || async {
            if has_failed.swap(true, Ordering::Relaxed) && wait.left_empty.is_cancelled() {
                return Err(Kind::Other.because(NOT_DIALLED));
            }
            let (endpoint, address) = self.find(destination).await?;
            let opened =
                self.launcher.aws.open_tunnel(&endpoint, address, destination.port, max_duration).await;
            if opened.is_err() {
                *self.found.lock().await = None;
            }
            opened.map_err(|failure| {
                failure.context(format_args!("can't reach {route} through {}", endpoint.id))
            })
        };
        let limit = wait.limit.unwrap_or(Duration::MAX);
        let late = |_| Kind::Unreachable.because(format!("can't reach {route} in {} s", limit.as_secs()));
        let socket = tokio::time::timeout(limit, retry(wait.retry_for, attempt)).await.map_err(late)??;
        let was_refused = self.was_refused.clone();
        let on_refusal = move || was_refused.store(true, Ordering::Relaxed);
        Ok(self.launcher.stream_over_endpoint(socket, TunnelDuration::or_default(max_duration), on_refusal))
    }

    /// Returns the endpoint, and the address to ask it for.
    async fn find(&self, destination: &Destination) -> Result<(Endpoint, IpAddr), Failure> {
        let other_address = destination.remote_host().map(str::parse).transpose().map_err(|_| {
            Kind::Usage.because(
                "Instance Connect resolves no names, so the remote host must be a private IP address",
            )
        })?;
        let mut found = self.found.lock().await;
        found.take_if(|_| self.was_refused.swap(false, Ordering::Relaxed));
        let (endpoint, address) = match found.clone() {
            Some(found) => found,
            None => found.insert(self.look_up().await?).clone(),
        };
        Ok((endpoint, other_address.unwrap_or(address)))
    }

    async fn look_up(&self) -> Result<(Endpoint, IpAddr), Failure> {
        let (id, placement) = self.launcher.aws.find_instance(&self.target).await?;
        let endpoint = self.launcher.aws.find_endpoint(&placement, self.spec.id.as_deref()).await?;
        debug!("{id} is at {}, through {}", placement.address, endpoint.id);
        Ok((endpoint, placement.address))
    }
}
