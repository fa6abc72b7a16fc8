//! Named tunnels, and how one process finds those of another.
//!
//! A tunnel exists for as long as it holds the lock on `ID.lock`, which also has its [`Record`]. Each has a
//! control socket of its own, so that tunnels which share a process can be stopped one at a time. If the lock file is
//! removed, the socket shows that the tunnel is running until it puts that back.

mod control;
mod files;
mod id;
mod log;
mod name;
mod record;
mod registration;
mod server;
mod sharing;
mod stop;

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use aws_lc_rs::digest::{SHA256, digest};
use tracing::warn;

use crate::aws::Aws;
use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, LockFile};
use crate::base::scope::Scope;
use crate::tunnel::{BoundTunnel, Enclosure, Tunnel, TunnelSpec};
pub use control::RETRY_PAUSE;
pub use id::{Project, TunnelId, not_running};
pub use log::LogReader;
pub use name::Name;
use record::Stored;
pub use record::{
    DestinationStatus, ForwardRecord, Joined, Origin, Record, SavedFacts, Status, TunnelState, Variables,
};
pub use registration::Registration;
pub use sharing::{Holder, Naming, SharingKey};

/// The folder in which this user's named tunnels have their files.
#[derive(Debug, Clone)]
pub struct Registry {
    folder: PathBuf,
}

/// Binds a tunnel's addresses, also in any `enclosure`. What holds a port is most often another of the user's tunnels,
/// so the hint names that.
pub fn bind(spec: TunnelSpec, enclosure: Option<&Enclosure>) -> Result<BoundTunnel, Failure> {
    spec.bind_with_hints(enclosure, |port| {
        let id = Registry::locate().ok()?.listening_on(port)?;
        Some(format!(
            "the tunnel {id} has that port; run `ssm-tunnel stop {id}`, or choose another local port"
        ))
    })
}

/// [Binds](bind) a tunnel in a process whose other tunnels may be carrying bytes, since that can take a look at the disk.
pub async fn bind_beside_others(spec: TunnelSpec) -> Result<BoundTunnel, Failure> {
    os::off_thread(move || bind(spec, None)).await
}

/// Serves a tunnel, and returns once it is usable. With a `registration` it is listed, and can be stopped by its name.
pub async fn start(
    bound: BoundTunnel,
    aws: &Aws,
    registration: Option<&Registration>,
    scope: &Scope,
) -> Result<Tunnel, Failure> {
    let tunnel = bound.serve(aws, registration.map_or(scope, Registration::scope));
    match registration {
        Some(registration) => registration.announce(&tunnel, aws).await?,
        None => tunnel.ready().await?,
    }
    Ok(tunnel)
}

impl Registry {
    /// Finds the folder, and writes nothing.
    pub fn locate() -> Result<Self, Failure> {
        let state = os::Folder::State.ours().ok_or_else(|| {
            Kind::Usage
                .because("there is nowhere to keep track of tunnels")
                .hint("set HOME or XDG_STATE_HOME")
        })?;
        Ok(Self { folder: state.join("tunnels") })
    }

    /// The tunnels that are running, in order.
    pub async fn ids(&self) -> Result<Vec<TunnelId>> {
        // These come first, so that a tunnel which puts its lock file back meanwhile is in one list or the other.
        let sockets = self.on_disk(Self::sockets_without_locks).await?;
        let mut ids = self.on_disk(Self::recorded_ids).await?;
        for socket in sockets {
            ids.extend(control::id_at(&socket).await);
        }
        ids.sort();
        ids.dedup();
        Ok(ids)
    }

    /// The [ids](Self::ids) that are known without asking any tunnel.
    pub fn recorded_ids(&self) -> Result<Vec<TunnelId>> {
        Ok(self.ids_with_files()?.into_iter().filter(|id| self.is_running(id)).collect())
    }

    /// Warns of the tunnels that ended with no chance to remove their records, and removes and returns those. If any
    /// `ids` are given, it leaves the others.
    pub async fn forget_killed(&self, ids: &[TunnelId]) -> Result<Vec<Record>> {
        let mut killed = self.ids_with_files()?;
        killed.retain(|id| !self.is_running(id) && (ids.is_empty() || ids.contains(id)));
        if killed.is_empty() {
            return Ok(Vec::new());
        }
        let _no_claims = self.lock().await?;
        Ok(killed.iter().filter_map(|id| self.forget(id)).collect())
    }

    /// Removes a killed tunnel's files, and returns its record. `None` means that a new tunnel has claimed the name.
    fn forget(&self, id: &TunnelId) -> Option<Record> {
        let record = self.last_record(id)?;
        let socket = self.socket_path(id);
        // Taking the lock empties the file, and shows that no tunnel has claimed it meanwhile. Dropping it removes it.
        let _lock = LockFile::acquire(&self.lock_path(id)).ok()??;
        let _ = fs::remove_file(socket);
        warn_of_killed(id, &record);
        Some(record)
    }

    /// What a running tunnel has stored of itself.
    pub fn record(&self, id: &TunnelId) -> Option<Record> {
        let record = self.last_record(id)?;
        if self.is_running(id) { Some(record) } else { None }
    }

    /// What a tunnel has stored of itself, whether it is running or was killed.
    pub fn last_record(&self, id: &TunnelId) -> Option<Record> {
        Some(self.stored(id)?.record)
    }

    /// Does work in the folder, which may be on a slow mount.
    async fn on_disk<T: Send + 'static>(&self, work: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        let registry = self.clone();
        os::off_thread(move || work(&registry)).await
    }

    fn paths(&self) -> Result<Vec<PathBuf>> {
        let files = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            files => files.with_context(|| format!("can't read {}", self.folder.display()))?,
        };
        Ok(files.flatten().map(|file| file.path()).collect())
    }

    /// The control sockets that are listening, and whose lock files have been removed.
    fn sockets_without_locks(&self) -> Result<Vec<PathBuf>> {
        let known: Vec<_> = self.ids_with_files()?.iter().map(|id| self.socket_path(id)).collect();
        let mut paths = self.paths()?;
        paths.retain(|path| !known.contains(path) && os::has_listener(path));
        Ok(paths)
    }

    /// The tunnels that have lock files: those that are running, and those that were killed.
    pub fn ids_with_files(&self) -> Result<Vec<TunnelId>> {
        let mut ids: Vec<TunnelId> = self.paths()?.iter().filter_map(|path| id_of(path, ".lock")).collect();
        ids.sort();
        Ok(ids)
    }

    pub fn is_running(&self, id: &TunnelId) -> bool {
        LockFile::is_held(&self.lock_path(id)) || os::has_listener(&self.socket_path(id))
    }

    fn listening_on(&self, port: u16) -> Option<TunnelId> {
        for id in self.recorded_ids().ok()? {
            let Some(record) = self.last_record(&id) else { continue };
            if record.forwards.iter().any(|forward| forward.local_port == Some(port)) {
                return Some(id);
            }
        }
        None
    }

    fn unusable(&self, error: io::Error) -> Failure {
        Kind::Other
            .because(format!("can't keep track of tunnels in {}: {error}", self.folder.display()))
            .hint("set XDG_STATE_HOME to a folder that you can write to")
    }

    /// The last line of the lock file that is whole.
    fn stored(&self, id: &TunnelId) -> Option<Stored> {
        let lines = fs::read_to_string(self.lock_path(id)).ok()?;
        lines.lines().rev().find_map(|line| serde_json::from_str(line).ok())
    }

    fn lock_path(&self, id: &TunnelId) -> PathBuf {
        self.folder.join(format!("{id}.lock"))
    }

    fn log_path(&self, id: &TunnelId) -> PathBuf {
        self.folder.join(format!("{id}.log"))
    }

    /// The control socket's path, which every version must agree on. The id is hashed to keep it short.
    fn socket_path(&self, id: &TunnelId) -> PathBuf {
        // Where the file system ignores case, `DB` has the lock of `db`, and so must have its socket.
        let lock = fs::canonicalize(self.lock_path(id)).ok();
        let spelling = lock.and_then(|path| Some(path.file_stem()?.to_str()?.to_owned()));
        let hash = digest(&SHA256, spelling.unwrap_or(id.to_string()).as_bytes());
        self.folder.join(hex::encode(&hash.as_ref()[..8]))
    }
}

/// The tunnel's id, if `path` is that of its file with this extension.
fn id_of(path: &Path, extension: &str) -> Option<TunnelId> {
    let file_name = path.file_name()?.to_str()?;
    file_name.strip_suffix(extension)?.parse().ok()
}

fn warn_of_killed(id: &TunnelId, Record { name, pid, log, .. }: &Record) {
    let mut warning = format!("{name} was killed, or the machine went down: its process ({pid}) is gone");
    if log.is_some() {
        warning += &format!("\nhint: `ssm-tunnel logs {id}` shows its last messages");
    }
    warn!("{warning}");
}
