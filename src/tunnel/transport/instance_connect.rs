//! EC2 Instance Connect Endpoint as a transport, for instances that have no agent.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::timeout;
use tracing::debug;

use super::pool::Wait;
use super::session::{Stream, stream_over_endpoint};
use crate::aws::Aws;
use crate::aws::instance_connect::{Endpoint, TunnelDuration};
use crate::aws::net::WebSocket;
use crate::aws::targets::Target;
use crate::base::backoff::retry;
use crate::base::clock;
use crate::base::failure::{Failure, Kind};
use crate::base::scope::Scope;
use crate::protocol::InstanceConnectState;
use crate::tunnel::{Destination, EndpointSpec, Route, TunnelSpec};

/// Opens a websocket for each connection, through the endpoint nearest to one instance.
pub struct InstanceConnect {
    target: Target,
    spec: EndpointSpec,
    linger: Option<Duration>,
    aws: Aws,
    scope: Scope,
    /// The endpoint and the instance's address. They are forgotten after a failure, since the address may be stale.
    found: Mutex<Option<(Endpoint, IpAddr)>>,
    /// Whether a connection was refused, which is how an instance that has been replaced looks.
    was_refused: Arc<AtomicBool>,
}

impl InstanceConnect {
    pub fn new(tunnel: &TunnelSpec, spec: EndpointSpec, aws: &Aws, scope: &Scope) -> Self {
        Self {
            target: tunnel.target.clone(),
            spec,
            linger: tunnel.linger,
            aws: aws.clone(),
            scope: scope.clone(),
            found: Mutex::default(),
            was_refused: Arc::default(),
        }
    }

    /// Finds the endpoint. It opens no tunnel, because that would dial the destination.
    pub async fn ready(&self, destination: &Destination, retry_for: Duration) -> Result<(), Failure> {
        retry(retry_for, || self.find(destination)).await?;
        Ok(())
    }

    pub async fn open(&self, destination: &Destination, wait: &Wait) -> Result<Stream, Failure> {
        let route = Route { target: self.target.clone(), destination: destination.clone() };
        let limit = wait.limit.unwrap_or(Duration::MAX);
        let Ok(opened) = timeout(limit, retry(wait.retry_for, || self.open_socket(&route))).await else {
            return Err(Kind::Unreachable.because(format!("can't reach {route} in {} s", limit.as_secs())));
        };
        let socket = Box::new(opened?);
        let lifetime = TunnelDuration::or_default(self.spec.max_duration);
        let state = InstanceConnectState::new(self.linger, lifetime, clock::now());
        let was_refused = self.was_refused.clone();
        let on_refusal = move || was_refused.store(true, Ordering::Relaxed);
        Ok(stream_over_endpoint(socket, state, &self.scope, on_refusal))
    }

    async fn open_socket(&self, route: &Route) -> Result<WebSocket, Failure> {
        let (endpoint, address) = self.find(&route.destination).await?;
        match self.aws.open_tunnel(&endpoint, address, route.destination.port, self.spec.max_duration).await {
            Ok(socket) => Ok(socket),
            Err(failure) => {
                *self.found.lock().await = None;
                Err(failure.context(format_args!("can't reach {route} through {}", endpoint.id)))
            }
        }
    }

    /// Returns the endpoint, and the address to ask it for.
    async fn find(&self, destination: &Destination) -> Result<(Endpoint, IpAddr), Failure> {
        let other_address = destination.remote_host().map(str::parse).transpose().map_err(|_| {
            Kind::Usage.because(
                "Instance Connect resolves no names, so the remote host must be a private IP address",
            )
        })?;
        let mut found = self.found.lock().await;
        if self.was_refused.swap(false, Ordering::Relaxed) {
            *found = None;
        }
        let (endpoint, address) = match found.clone() {
            Some(found) => found,
            None => found.insert(self.look_up().await?).clone(),
        };
        Ok((endpoint, other_address.unwrap_or(address)))
    }

    async fn look_up(&self) -> Result<(Endpoint, IpAddr), Failure> {
        let (id, placement) = self.aws.find_instance(&self.target).await?;
        let endpoint = self.aws.find_endpoint(&placement, self.spec.id.as_deref()).await?;
        debug!("{id} is at {}, through {}", placement.address, endpoint.id);
        Ok((endpoint, placement.address))
    }
}
