//! Asking things of a running tunnel. A request is one word on a line, and the answer is a line of JSON.
//!
//! A tunnel of any version can be listed and stopped, so `status` and `stop` must keep their words and their answers' keys.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, sleep, timeout};
use tracing::warn;

use super::files::REPAIR_INTERVAL;
use super::record::{FORMAT, Stored, VERSION};
use super::{Joined, Record, Registry, Status, TunnelId, Variables, not_running};
use crate::base::failure::{Failure, Kind};
use crate::base::os;
use crate::tunnel::Health;

/// A request for what the tunnel knows without calling AWS.
pub(super) const STATUS: &str = "status";
/// A request for the status with the health in it, which takes a call to AWS.
pub(super) const HEALTH: &str = "health";
/// A request that is answered with [`Joined`], once there is a session or a reason why not. It counts as use of the tunnel.
pub(super) const JOIN: &str = "join";
/// A request for what the lock file holds, or would hold if there were room on the disk.
pub(super) const RECORD: &str = "record";
/// A request that is answered with [`Variables`], or with why there are none.
pub(super) const VARIABLES: &str = "variables";
/// A request that is answered once the last input is delivered or lost. The tunnel hangs up once the sessions have
/// ended, and the ports and the name are free.
pub(super) const STOP: &str = "stop";

pub(super) const STATUS_TIME: Duration = Duration::from_secs(5);
/// How long a command that can't do without a tunnel's answer waits for one.
const SILENCE_TIME: Duration = Duration::from_secs(10);
/// How long a tunnel is given to put its socket back.
const REPAIR_TIME: Duration = REPAIR_INTERVAL.saturating_add(Duration::from_secs(1));
/// The pause before asking again after a tunnel that didn't answer.
pub const RETRY_PAUSE: Duration = Duration::from_millis(20);

impl Registry {
    /// Asks a tunnel for its status, or reads what it stored. `None` means that it isn't running.
    pub async fn status(&self, id: &TunnelId) -> Option<Status> {
        if let Ok(Some(status)) = timeout(STATUS_TIME, self.ask(id, STATUS)).await {
            return Some(status);
        }
        self.stored_status(id)
    }

    /// Asks a tunnel for its status and its health. One that gives no answer is failing.
    pub async fn health(&self, id: &TunnelId) -> Option<Status> {
        if let Ok(Some(status)) = timeout(STATUS_TIME, self.ask(id, HEALTH)).await {
            return Some(status);
        }
        let stored = self.stored_status(id)?;
        let last_error = Some(self.unresponsive(id).explained());
        Some(Status { health: Some(Health::Failing), last_error, ..stored })
    }

    fn stored_status(&self, id: &TunnelId) -> Option<Status> {
        let record = match self.stored(id) {
            Some(stored) => stored.record,
            None => Record {
                format: FORMAT,
                name: id.name.to_string(),
                id: Some(id.clone()),
                ..Record::default()
            },
        };
        if !self.is_running(id) {
            return None;
        }
        Some(Status { record, ..Status::default() })
    }

    /// Waits until the tunnel has a session, or a reason why not. One that [makes way](super::SharingKey::makes_way) may
    /// stop instead and give `None`, so that the caller can take its place.
    pub async fn join(&self, id: &TunnelId) -> Option<Joined> {
        self.ask(id, JOIN).await
    }

    /// Asks a tunnel for what its variables are made from.
    pub async fn variables(&self, id: &TunnelId) -> Result<Variables, Failure> {
        match timeout(SILENCE_TIME, self.ask(id, VARIABLES)).await {
            Ok(Some(answer)) => answer,
            _ if self.is_running(id) => Err(self.unresponsive(id)),
            _ => Err(not_running(id)),
        }
    }

    /// Asks a tunnel for what it would have stored.
    pub(super) async fn ask_for_record(&self, id: &TunnelId) -> Option<Stored> {
        timeout(STATUS_TIME, self.ask(id, RECORD)).await.ok()?
    }

    /// Waits for a tunnel's own word on its status, and fails if that doesn't come. `None` means that it has gone.
    pub async fn require_status(&self, id: &TunnelId) -> Result<Option<Status>, Failure> {
        let asking = async {
            while self.is_running(id) {
                if let Some(status) = self.ask(id, STATUS).await {
                    return Some(status);
                }
                sleep(RETRY_PAUSE).await;
            }
            None
        };
        timeout(SILENCE_TIME, asking).await.map_err(|_| self.unresponsive(id))
    }

    /// The error for a tunnel that holds its name, and gives no answer.
    pub fn unresponsive(&self, id: &TunnelId) -> Failure {
        let stored = self.stored(id);
        let pid = stored.as_ref().map(|stored| format!(" ({})", stored.record.pid)).unwrap_or_default();
        let socket = self.socket_path(id);
        if !socket.exists() {
            return Kind::Other
                .because(format!("the tunnel {id} doesn't answer: its socket {} is gone", socket.display()))
                .hint(format!("end its process{pid}, as with `kill`, and then start the tunnel again"));
        }
        if !os::is_channel(&socket) {
            return Kind::Other
                .because(format!("the tunnel {id} doesn't answer: {} is not its socket", socket.display()))
                .hint(format!("remove that and try again, or else end its process{pid}, as with `kill`"));
        }
        if stored.is_some_and(|stored| stored.version.as_deref() != Some(VERSION)) {
            return Kind::Other
                .because(format!("the tunnel {id} doesn't answer, and another version of ssm-tunnel runs it"))
                .hint(format!("run `ssm-tunnel stop {id}`; if that fails, resume or kill its process{pid}"));
        }
        Kind::Other
            .because(format!("the tunnel {id} doesn't answer"))
            .hint(format!("if its process{pid} is suspended, resume it or kill it"))
    }

    /// Makes a request. `None` means that there was no answer.
    pub(super) async fn ask<T: DeserializeOwned>(&self, id: &TunnelId, request: &str) -> Option<T> {
        exchange(self.connect(id).await?, request).await
    }

    /// Connects to a tunnel. One that is running with no socket is given the time to put that back.
    pub(super) async fn connect(&self, id: &TunnelId) -> Option<impl AsyncRead + AsyncWrite + Unpin + use<>> {
        let deadline = Instant::now() + REPAIR_TIME;
        loop {
            let path = self.socket_if_running(id.clone()).await?;
            if let Ok(socket) = os::connect_channel(&path).await {
                return Some(socket);
            }
            if Instant::now() > deadline {
                return None;
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn socket_if_running(&self, id: TunnelId) -> Option<PathBuf> {
        let look = move |registry: &Self| {
            if registry.is_running(&id) { Some(registry.socket_path(&id)) } else { None }
        };
        self.on_disk(look).await
    }
}

/// Asks the tunnel at a control socket for its id.
pub(super) async fn id_at(socket: &Path) -> Option<TunnelId> {
    let asking = async { exchange::<Status>(os::connect_channel(socket).await.ok()?, STATUS).await };
    let Ok(status) = timeout(STATUS_TIME, asking).await else {
        warn!("a tunnel with no lock file doesn't answer at {}, and so is left out", socket.display());
        return None;
    };
    status?.record.id()
}

/// Sends a request, and returns its answer once the tunnel has hung up.
pub(super) async fn exchange<T: DeserializeOwned>(
    mut socket: impl AsyncRead + AsyncWrite + Unpin,
    request: &str,
) -> Option<T> {
    socket.write_all(format!("{request}\n").as_bytes()).await.ok()?;
    let mut answer = Vec::new();
    // An answer that is whole counts, however the connection then ends.
    let _ = socket.read_to_end(&mut answer).await;
    serde_json::from_slice(&answer).ok()
}
