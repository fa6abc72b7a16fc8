//! A tunnel's own side of the registry: holding its name, and saying what it has become.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};
use tokio::sync::watch;
use tracing::info;

use super::files::TunnelFiles;
use super::server::{LiveRecord, serve};
use super::{Record, Registry, SavedFacts, SharingKey, TunnelId};
use crate::aws::Aws;
use crate::base::failure::{Failure, Kind};
use crate::base::scope::Scope;
use crate::base::{os, report};
use crate::tunnel::Tunnel;

/// A claimed name. Dropping it stops the tunnel, and the name is free once that has ended.
pub struct Registration {
    scope: Scope,
    /// Where its log goes, unless it is in no registry.
    log_path: Option<PathBuf>,
    live: watch::Sender<LiveRecord>,
}

impl Registry {
    /// [Claims](Self::claim) a name if there is anywhere to keep track of tunnels. A bare container has nowhere, and
    /// needs no more than a signal to stop them.
    pub async fn claim_if_possible(id: &TunnelId, parent: &Scope) -> Result<Registration, Failure> {
        match async { Self::locate()?.try_claim(id, None, parent).await }.await {
            Ok(claimed) => claimed.ok_or_else(|| name_taken(id, "")),
            Err(failure) => {
                info!("{}: `status` and `stop` won't see it: {failure}", id.name);
                Ok(Registration::unlisted(id, parent))
            }
        }
    }

    /// Claims a name for a tunnel that is not shared.
    pub async fn claim(&self, id: &TunnelId, parent: &Scope) -> Result<Registration, Failure> {
        self.try_claim(id, None, parent).await?.ok_or_else(|| name_taken(id, ""))
    }

    /// Claims a name, unless it is taken.
    pub(super) async fn try_claim(
        &self,
        id: &TunnelId,
        key: Option<&SharingKey>,
        parent: &Scope,
    ) -> Result<Option<Registration>, Failure> {
        let live = LiveRecord::new(id, key);
        let stored = live.stored();
        let own_id = id.clone();
        let created = self.on_disk(move |registry| {
            os::make_private_folder(&registry.folder)?;
            if registry.is_running(&own_id) {
                return Ok(None);
            }
            TunnelFiles::create(registry.lock_path(&own_id), || registry.socket_path(&own_id), stored)
        });
        let Some((socket, files)) = created.await.map_err(|error| self.unusable(error))? else {
            return Ok(None);
        };
        let (live, watched) = watch::channel(live);
        let scope = parent.child().named(&id.name.to_string());
        parent.spawn_with_clean_up(serve(files, socket, watched, scope.clone()));
        Ok(Some(Registration { scope, log_path: Some(self.log_path(id)), live }))
    }
}

/// The error for a name that is taken. `how` is what sets the running tunnel apart from the one that was asked for.
pub(super) fn name_taken(id: &TunnelId, how: &str) -> Failure {
    Kind::Usage.because(format!("a tunnel called {} is already running{how}", id.name)).hint(format!(
        "run `ssm-tunnel stop {id}`, or choose another name; `up --restart` replaces a saved one"
    ))
}

impl Registration {
    /// Makes one that no other process can see. It still stops its tunnel when it is dropped.
    fn unlisted(id: &TunnelId, parent: &Scope) -> Self {
        let scope = parent.child().named(&id.name.to_string());
        let watched = scope.clone();
        parent.spawn(async move {
            watched.draining().cancelled().await;
            // Any loss is recorded in the parent too, which reports it.
            let _ = watched.drain(watched.stopped()).await;
            watched.close().await;
        });
        Self { scope, log_path: None, live: watch::Sender::new(LiveRecord::new(id, None)) }
    }

    /// The scope of the tunnel's listeners and sessions, which is all that `stop` closes.
    pub(super) fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn name(&self) -> String {
        self.live.borrow().record.name.clone()
    }

    /// Adds what its file says of the tunnel.
    pub fn describe(&self, saved: SavedFacts) {
        self.live.send_modify(|live| {
            live.record.origin = saved.origin.clone();
            live.saved = saved;
        });
    }

    pub fn record(&self) -> Record {
        self.live.borrow().record.clone()
    }

    pub fn is_stopping(&self) -> bool {
        self.scope.draining().is_cancelled()
    }

    /// Starts an empty log, in place of that of the last tunnel with this name.
    pub async fn open_log(&self) -> Result<(PathBuf, File)> {
        let path = self.log_path.as_ref().context("there is nowhere to keep a log")?;
        let own_path = path.clone();
        let opening = os::off_thread(move || {
            let _ = fs::remove_file(&own_path);
            let _ = fs::remove_file(report::older_half(&own_path));
            os::append_privately(&own_path)
        });
        let log = opening.await.with_context(|| format!("can't write {}", path.display()))?;
        self.live.send_modify(|live| live.record.log = Some(path.display().to_string()));
        Ok((path.clone(), log))
    }

    /// Lists the tunnel's forwards once it is usable, unless it is stopped first.
    pub(super) async fn announce(&self, tunnel: &Tunnel, aws: &Aws) -> Result<(), Failure> {
        self.live.send_modify(|live| {
            live.tunnel = Some(tunnel.clone());
            live.record.profile = aws.identity_profile().map(Into::into);
            live.record.account = aws.known_account();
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
