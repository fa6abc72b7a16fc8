//! A tunnel's own side of the registry: holding its name, and saying what it has become.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result};
use tokio::sync::watch;

use super::files::TunnelFiles;
use super::record::FORMAT;
use super::server::{LiveRecord, serve};
use super::{Name, Record, Registry, SharingKey};
use crate::aws::Aws;
use crate::base::failure::{Failure, Kind};
use crate::base::scope::Scope;
use crate::base::{os, report};
use crate::tunnel::Tunnel;

/// A claimed name. Dropping it stops the tunnel, and the name is free once that has ended.
pub struct Registration {
    scope: Scope,
    log_path: PathBuf,
    live: watch::Sender<LiveRecord>,
}

impl Registry {
    /// Claims a name for a tunnel that is not shared.
    pub async fn claim(&self, name: &Name, parent: &Scope) -> Result<Registration, Failure> {
        self.try_claim(name, None, parent).await?.ok_or_else(|| name_taken(name, ""))
    }

    /// Claims a name, unless it is taken.
    pub(super) async fn try_claim(
        &self,
        name: &Name,
        key: Option<&SharingKey>,
        parent: &Scope,
    ) -> Result<Option<Registration>, Failure> {
        let record = Record {
            format: FORMAT,
            name: name.to_string(),
            pid: std::process::id(),
            owner_pid: key.and_then(|key| key.owner),
            started_at: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            ..Record::default()
        };
        let live = LiveRecord { record, key: key.cloned(), tunnel: None };
        let stored = live.stored();
        let own_name = name.clone();
        let created = self.on_disk(move |registry| {
            os::make_private_folder(&registry.folder)?;
            if registry.is_running(&own_name) {
                return Ok(None);
            }
            TunnelFiles::create(registry.lock_path(&own_name), || registry.socket_path(&own_name), stored)
        });
        let Some((socket, files)) = created.await.map_err(|error| self.unusable(error))? else {
            return Ok(None);
        };
        let (live, watched) = watch::channel(live);
        let scope = parent.child().named(&name.to_string());
        parent.spawn_with_clean_up(serve(files, socket, watched, scope.clone()));
        Ok(Some(Registration { scope, log_path: self.log_path(name), live }))
    }
}

/// The error for a name that is taken. `how` is what sets the running tunnel apart from the one that was asked for.
pub(super) fn name_taken(name: &Name, how: &str) -> Failure {
    Kind::Usage.because(format!("a tunnel called {name} is already running{how}")).hint(format!(
        "run `ssm-tunnel stop {name}`, or choose another name; `up --restart` replaces a saved one"
    ))
}

impl Registration {
    /// The scope of the tunnel's listeners and sessions, which is all that `stop` closes.
    pub(super) fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn name(&self) -> String {
        self.live.borrow().record.name.clone()
    }

    pub fn record(&self) -> Record {
        self.live.borrow().record.clone()
    }

    pub fn is_stopping(&self) -> bool {
        self.scope.draining().is_cancelled()
    }

    /// Starts an empty log, in place of that of the last tunnel with this name.
    pub async fn open_log(&self) -> Result<(PathBuf, File)> {
        let path = self.log_path.clone();
        let opening = os::off_thread(move || {
            let _ = fs::remove_file(&path);
            let _ = fs::remove_file(report::older_half(&path));
            os::append_privately(&path)
        });
        let path = &self.log_path;
        let log = opening.await.with_context(|| format!("can't write {}", path.display()))?;
        self.live.send_modify(|live| live.record.log = Some(path.display().to_string()));
        Ok((path.clone(), log))
    }

    /// Lists the tunnel's forwards once it is usable, unless it is stopped first.
    pub(super) async fn announce(&self, tunnel: &Tunnel, aws: &Aws) -> Result<(), Failure> {
        self.live.send_modify(|live| {
            live.tunnel = Some(tunnel.clone());
            live.record.profile = aws.identity_profile().map(Into::into);
            live.record.region = aws.region().ok().map(Into::into);
        });
        let Some(readiness) = self.scope.draining().run_until_cancelled(tunnel.ready()).await else {
            return Err(Kind::Other.because("the tunnel was stopped before it was usable"));
        };
        readiness?;
        self.live.send_modify(|live| live.record = live.record.with_forwards(&tunnel.forwards));
        Ok(())
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.scope.draining().cancel();
    }
}
