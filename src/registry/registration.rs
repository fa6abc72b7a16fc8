//! A tunnel's own side of the registry: holding its name, and answering on its control socket.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::{mpsc, watch};
use tracing::{debug, warn};

use super::control::{JOIN, PREPARE, STATUS, STOP};
use super::record::{FORMAT, Stored};
use super::{ForwardRecord, Joined, Name, Purpose, Record, Registry, State, Status};
use crate::failure::{Failure, Kind};
use crate::os::{self, LockFile, SocketFile};
use crate::scope::Scope;
use crate::tunnel::Forward;

const MAX_REQUEST: u64 = 256;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A claimed name. Dropping it stops the tunnel, and the name is free once that has ended.
#[derive(Debug)]
pub struct Registration {
    scope: Scope,
    log_path: PathBuf,
    tunnel: watch::Sender<Tunnel>,
}

#[derive(Debug, Clone)]
struct Tunnel {
    record: Record,
    purpose: Option<String>,
    forwards: Vec<Arc<Forward>>,
}

impl Registry {
    /// For a tunnel that is not shared.
    pub fn claim(&self, name: &Name, parent: &Scope) -> Result<Registration, Failure> {
        self.try_claim(name, None, parent)?.ok_or_else(|| {
            Kind::Usage
                .because(format!("a tunnel called {name} is already running"))
                .hint(format!("run `ssm-tunnel stop {name}`, or choose another name"))
        })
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
        let socket = SocketFile::bind(&self.socket_path(name)).map_err(unusable)?;
        let record = Record {
            format: FORMAT,
            name: name.to_string(),
            pid: std::process::id(),
            owner_pid: purpose.and_then(Purpose::owner_pid),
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
            () = self.scope.stopped() => anyhow::bail!("the tunnel was stopped before it was usable"),
            outcome = usable => outcome?,
        }
        self.tunnel.send_modify(|tunnel| tunnel.record = tunnel.record_with_forwards());
        Ok(())
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.scope.stop();
    }
}

impl Tunnel {
    /// A tunnel works without its stored record, so a full disk need not stop one.
    fn store(&self, lock: &LockFile) {
        let stored = Stored { record: self.record.clone(), purpose: self.purpose.clone() };
        if let Err(error) = lock.append(line(&stored).as_bytes()) {
            debug!("can't store the tunnel's record: {error}");
        }
    }

    async fn become_ready(&self) -> Result<(), Failure> {
        self.forwards.iter().for_each(|forward| forward.restart_idle_time());
        try_join_all(self.forwards.iter().map(|it| it.ready(Duration::ZERO))).await.map(drop)
    }

    /// Open connections may yet live through an outage, but only a new process can bring new keys.
    fn should_make_way(&self, failure: &Failure) -> bool {
        failure.kind == Kind::Credentials || self.forwards.iter().all(|it| it.connections().open == 0)
    }

    fn is_up(&self) -> bool {
        !self.record.forwards.is_empty()
    }

    fn record_with_forwards(&self) -> Record {
        Record {
            forwards: self.forwards.iter().map(|it| ForwardRecord::of(it)).collect(),
            ..self.record.clone()
        }
    }

    fn status(&self) -> Status {
        let connections = self.forwards.iter().map(|forward| forward.connections());
        Status {
            record: self.record.clone(),
            state: if self.is_up() { State::Up } else { State::Starting },
            open_connections: Some(connections.clone().map(|it| it.open).sum()),
            total_connections: Some(connections.map(|it| it.total).sum()),
        }
    }
}

async fn serve(lock: LockFile, socket: SocketFile, mut tunnel: watch::Receiver<Tunnel>, scope: Scope) {
    let (stoppers, mut waiting_for_stop) = mpsc::unbounded_channel();
    loop {
        tokio::select! {
            biased;
            () = scope.stopped() => break,
            Ok(()) = tunnel.changed() => tunnel.borrow().store(&lock),
            client = socket.accept() => match client {
                Ok(client) => scope.spawn(answer(client, tunnel.clone(), scope.clone(), stoppers.clone())),
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            },
        }
    }
    // The name goes last, so that whoever claims it next finds the ports free.
    scope.close().await;
    let status = tunnel.borrow().status();
    if let Some(log) =
        status.record.log.as_ref().filter(|log| fs::metadata(log).is_ok_and(|it| it.len() == 0))
    {
        let _ = fs::remove_file(log);
    }
    drop((socket, lock));
    while let Ok(client) = waiting_for_stop.try_recv() {
        reply(client, &status).await;
    }
}

async fn answer(
    mut client: UnixStream,
    mut tunnel: watch::Receiver<Tunnel>,
    scope: Scope,
    stoppers: mpsc::UnboundedSender<UnixStream>,
) {
    let mut request = String::new();
    let _ = BufReader::new(&mut client).take(MAX_REQUEST).read_line(&mut request).await;
    match request.trim_end() {
        STATUS => {}
        PREPARE => {
            let Ok(running) = tunnel.wait_for(Tunnel::is_up).await.map(|it| it.clone()) else { return };
            if let Err(failure) = running.become_ready().await
                && running.should_make_way(&failure)
            {
                warn!("{}", failure.context("stopping, to make way for a new tunnel").explained());
                return scope.stop();
            }
        }
        JOIN => {
            let Ok(running) = tunnel.wait_for(|it| !it.forwards.is_empty()).await.map(|it| it.clone()) else {
                return;
            };
            let readiness = running.become_ready().await;
            return reply(client, &Joined { record: running.record_with_forwards(), readiness }).await;
        }
        STOP => {
            let _ = stoppers.send(client);
            return scope.stop();
        }
        _ => return,
    }
    let status = tunnel.borrow().status();
    reply(client, &status).await;
}

async fn reply(mut client: UnixStream, answer: &impl Serialize) {
    let _ = client.write_all(line(answer).as_bytes()).await;
}

fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default() + "\n"
}
