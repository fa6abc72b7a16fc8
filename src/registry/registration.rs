//! A tunnel's own side of the registry: holding its name, and saying what it has become.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use tokio::sync::watch;

use super::record::FORMAT;
use super::server::{Tunnel, serve};
use super::{Name, Purpose, Record, Registry};
use crate::failure::{Failure, Kind};
use crate::os::{self, ChannelListener, LockFile};
use crate::scope::Scope;
use crate::tunnel::Forward;

/// A claimed name. Dropping it stops the tunnel, and the name is free once that has ended.
pub struct Registration {
    scope: Scope,
    log_path: PathBuf,
    tunnel: watch::Sender<Tunnel>,
}

impl Registry {
    /// For a tunnel that is not shared.
    pub fn claim(&self, name: &Name, parent: &Scope) -> Result<Registration, Failure> {
        self.try_claim(name, None, parent)?.ok_or_else(|| name_taken(name, None))
    }

    /// `None` if the name is taken.
    pub fn try_claim(
        &self,
        name: &Name,
        purpose: Option<&Purpose>,
        parent: &Scope,
    ) -> Result<Option<Registration>, Failure> {
        let unusable = |error| self.unusable(error);
        os::make_private_folder(&self.folder).map_err(unusable)?;
        let Some(lock) = LockFile::acquire(&self.lock_path(name)).map_err(unusable)? else { return Ok(None) };
        let socket = ChannelListener::bind(&self.socket_path(name)).map_err(unusable)?;
        let record = Record {
            format: FORMAT,
            name: name.to_string(),
            pid: std::process::id(),
            owner_pid: purpose.and_then(|it| it.owner),
            started_at: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            ..Record::default()
        };
        let tunnel = Tunnel { record, purpose: purpose.map(|it| it.digest.clone()), forwards: Vec::new() };
        tunnel.store(&lock);
        let (tunnel, watched) = watch::channel(tunnel);
        let scope = parent.child();
        parent.spawn_with_clean_up(serve(lock, socket, watched, scope.clone()));
        Ok(Some(Registration { scope, log_path: self.log_path(name), tunnel }))
    }
}

/// `how` is what sets the running tunnel apart from the one that was asked for.
pub(super) fn name_taken(name: &Name, how: Option<&str>) -> Failure {
    let how = how.map(|how| format!(", {how}")).unwrap_or_default();
    Kind::Usage
        .because(format!("a tunnel called {name} is already running{how}"))
        .hint(format!("run `ssm-tunnel stop {name}`, or choose another name"))
}

impl Registration {
    /// The tunnel's listeners and sessions belong in this. `stop` closes it, and nothing else.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn name(&self) -> String {
        self.tunnel.borrow().record.name.clone()
    }

    /// Empty until the tunnel has [started](Self::start).
    pub fn forwards(&self) -> Vec<Arc<Forward>> {
        self.tunnel.borrow().forwards.clone()
    }

    /// Replaces the log of the last tunnel with this name.
    pub fn open_log(&self) -> Result<File> {
        let path = &self.log_path;
        let _ = fs::remove_file(path);
        let log = os::append_privately(path).with_context(|| format!("can't write {}", path.display()))?;
        self.announce_log();
        Ok(log)
    }

    /// For tunnels in one process, which has one stderr. Each has a link of its own to the log, so that none
    /// loses it when another is stopped or replaced.
    pub fn share_log(&self, opened_by: &Self) -> Result<()> {
        let path = &self.log_path;
        let _ = fs::remove_file(path);
        fs::hard_link(&opened_by.log_path, path)
            .with_context(|| format!("can't write {}", path.display()))?;
        self.announce_log();
        Ok(())
    }

    fn announce_log(&self) {
        self.tunnel.send_modify(|tunnel| tunnel.record.log = Some(self.log_path.display().to_string()));
    }

    /// Announces the tunnel once it is `usable`, unless it is stopped first.
    pub async fn start(
        &self,
        forwards: &[Arc<Forward>],
        usable: impl Future<Output = Result<(), Failure>>,
    ) -> Result<()> {
        self.tunnel.send_modify(|tunnel| tunnel.forwards = forwards.to_vec());
        tokio::select! {
            biased;
            () = self.scope.draining().cancelled() => anyhow::bail!("the tunnel was stopped before it was usable"),
            outcome = usable => outcome?,
        }
        self.tunnel.send_modify(|tunnel| tunnel.record = tunnel.record_with_forwards());
        Ok(())
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.scope.draining().cancel();
    }
}
