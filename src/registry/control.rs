//! Asking things of a running tunnel. A request is one word on a line, and the answer is a line of JSON.

use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};

use super::record::FORMAT;
use super::{Name, Record, Registry, Status};
use crate::failure::{Failure, Kind};

pub(super) const STATUS: &str = "status";
/// Answered once there is a session. It counts as use of the tunnel.
pub(super) const PREPARE: &str = "prepare";
/// Answered with [`Joined`](super::Joined), once there is a session or a reason why not.
pub(super) const JOIN: &str = "join";
/// Answered once the sessions have ended, and the ports and the name are free.
pub(super) const STOP: &str = "stop";

const STATUS_TIME: Duration = Duration::from_secs(5);
const STOP_TIME: Duration = Duration::from_secs(15);
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(20);

impl Registry {
    /// `None` if it isn't running.
    pub async fn status(&self, name: &Name) -> Option<Status> {
        if let Ok(Some(status)) = timeout(STATUS_TIME, self.ask(name, STATUS)).await {
            return Some(status);
        }
        let nameplate = || Record { format: FORMAT, name: name.to_string(), ..Record::default() };
        let record = self.stored(name).map_or_else(nameplate, |stored| stored.record);
        self.is_running(name).then(|| Status { record, ..Status::default() })
    }

    /// Waits until the tunnel is ready for a connection. One that can't get a session, perhaps because the
    /// keys it started with have expired, may stop instead and give `None`. The caller can then take its place.
    pub async fn prepare(&self, name: &Name) -> Option<Status> {
        let status = self.ask(name, PREPARE).await;
        if status.is_none() {
            sleep(RETRY_PAUSE).await;
        }
        status
    }

    pub async fn stop(&self, name: &Name) -> Result<(), Failure> {
        let stop = async {
            // There is no answer from one that has yet to listen, or that is stopping already.
            while self.ask::<Status>(name, STOP).await.is_none() && self.is_running(name) {
                sleep(RETRY_PAUSE).await;
            }
        };
        timeout(STOP_TIME, stop).await.map_err(|_| self.unresponsive(name))
    }

    pub fn unresponsive(&self, name: &Name) -> Failure {
        let pid = self.stored(name).map(|it| format!(" ({})", it.record.pid)).unwrap_or_default();
        Kind::Other
            .because(format!("the tunnel {name} doesn't answer"))
            .hint(format!("if its process{pid} is suspended, resume it or kill it"))
    }

    pub(super) async fn ask<T: DeserializeOwned>(&self, name: &Name, request: &str) -> Option<T> {
        let mut socket = UnixStream::connect(self.socket_path(name)).await.ok()?;
        socket.write_all(format!("{request}\n").as_bytes()).await.ok()?;
        let mut answer = Vec::new();
        socket.read_to_end(&mut answer).await.ok()?;
        serde_json::from_slice(&answer).ok()
    }
}
