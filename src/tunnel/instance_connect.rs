//! EC2 Instance Connect Endpoint as a transport, for instances that have no agent.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;
use tracing::debug;

use super::pool::Wait;
use super::route::{NOT_DIALLED, Route};
use crate::aws::instance_connect::{Endpoint, TunnelDuration};
use crate::backoff::retry;
use crate::failure::{Failure, Kind};
use crate::session::{Launcher, Stream};

pub struct InstanceConnect {
    launcher: Launcher,
    route: Route,
    endpoint_id: Option<String>,
    /// Forgotten when it fails us, since the instance may have a new address.
    found: Mutex<Option<(Endpoint, IpAddr)>>,
    /// Set by a connection that was refused, which is how an instance that has been replaced looks.
    was_refused: Arc<AtomicBool>,
}

impl InstanceConnect {
    pub fn new(route: Route, endpoint_id: Option<String>, launcher: Launcher) -> Self {
        Self { launcher, route, endpoint_id, found: Mutex::default(), was_refused: Arc::default() }
    }

    /// Opens no tunnel, because that would dial the destination.
    pub async fn ready(&self, patience: Duration) -> Result<(), Failure> {
        retry(patience, || self.find()).await.map(drop)
    }

    pub async fn open(&self, wait: &Wait) -> Result<Stream, Failure> {
        let (has_failed, max_duration) = (AtomicBool::new(false), self.route.via.max_duration());
        let attempt = || async {
            if has_failed.swap(true, Ordering::Relaxed) && wait.left_empty.is_cancelled() {
                return Err(Kind::Other.because(NOT_DIALLED));
            }
            let (endpoint, address) = self.find().await?;
            let opened = self
                .launcher
                .aws
                .open_tunnel(&endpoint, address, self.route.destination.port, max_duration)
                .await;
            if opened.is_err() {
                *self.found.lock().await = None;
            }
            opened.map_err(|failure| {
                failure.context(format_args!("can't reach {} through {}", self.route, endpoint.id))
            })
        };
        let limit = wait.limit.unwrap_or(Duration::MAX);
        let late =
            |_| Kind::Unreachable.because(format!("can't reach {} in {} s", self.route, limit.as_secs()));
        let socket = tokio::time::timeout(limit, retry(wait.retry_for, attempt)).await.map_err(late)??;
        let was_refused = self.was_refused.clone();
        Ok(self.launcher.stream_over_endpoint(socket, TunnelDuration::or_default(max_duration), move || {
            was_refused.store(true, Ordering::Relaxed)
        }))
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

        let (id, placement) = self.launcher.aws.find_instance(target).await?;
        let endpoint = self.launcher.aws.find_endpoint(&placement, self.endpoint_id.as_deref()).await?;
        debug!("{id} is at {}, through {}", placement.address, endpoint.id);
        Ok(found.insert((endpoint, other_address.unwrap_or(placement.address))).clone())
    }
}
