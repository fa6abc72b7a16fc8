//! Tunnels that outlive the command that asked for them.
//!
//! A command describes each as a [`Job`]. If an equal tunnel is running, the command shares it. Otherwise it hands the
//! job to a worker: this binary again, in a process of its own. Whatever may need the user is done in the command,
//! which sends the credentials down a pipe, so they are never in any process's arguments or environment.

mod join;
mod parent;
pub mod registry;
pub mod worker;

use std::hash::Hash;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};
use tracing::debug;

use crate::aws::Aws;
use crate::background::registry::{
    Holder, Naming, RETRY_PAUSE, Record, Registry, SavedFacts, SharingKey, TunnelId,
};
use crate::base::backoff::retry;
use crate::base::failure::Failure;
use crate::base::os::ProcessId;
use crate::base::scope::{DELIVERY_TIME, Scope};
use crate::tunnel::{LocalAddress, TunnelSpec};
use parent::Worker;
use worker::WorkerRequest;

/// How long another process may take to start a tunnel, beyond the time that it waits for the target.
const START_TIME: Duration = Duration::from_secs(120);

/// A tunnel that is wanted in the background.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub spec: TunnelSpec,
    pub naming: Naming,
    /// The process that the tunnel lasts as long as, if there is one.
    pub owner: Option<ProcessId>,
    pub sharing: Sharing,
    pub saved: SavedFacts,
}

/// Which running tunnels can serve a job.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Sharing {
    /// Only an equal one. Any other that has the job's name is an error.
    Strict,
    /// Any with the same route and principal, for kubectl, which has no other port to turn to. Any other that has the
    /// job's name is replaced, if that loses no connection.
    Lenient,
}

/// A tunnel that is usable.
pub struct Ensured {
    pub record: Record,
    /// Whether our worker started it.
    pub is_new: bool,
}

/// A command's background tunnels. The new ones share a worker, and end with the command unless it detaches them.
pub struct Background(Worker);

impl Background {
    /// Makes an empty set. No process starts until a job needs one.
    pub fn new(scope: &Scope) -> Self {
        Self(Worker::new(scope.clone()))
    }

    /// Returns once the job's tunnel is usable, whoever started it.
    pub async fn ensure(&self, job: &Job, aws: &Aws) -> Result<Ensured, Failure> {
        for address in job.spec.local_addresses() {
            address.claim();
        }
        retry(job.spec.start_wait, || self.join_or_start(job, aws)).await
    }

    /// Lets the new tunnels outlive this process, and returns those that are still running.
    pub async fn detach(self) -> Result<Vec<TunnelId>, Failure> {
        if self.0.is_running() { self.0.ask(WorkerRequest::Detach).await } else { Ok(Vec::new()) }
    }

    /// Shares the job's tunnel, or starts it. Of several commands that run this at once, one starts it and the others
    /// wait. If that fails, the next has its turn.
    async fn join_or_start(&self, job: &Job, aws: &Aws) -> Result<Ensured, Failure> {
        let is_lenient = job.sharing == Sharing::Lenient;
        let mut key = SharingKey::new(aws, job.shared_part(), job.options(), job.owner).await?;
        key.makes_way = is_lenient;
        let mut may_widen = is_lenient;
        let patience = START_TIME.saturating_add(job.spec.start_wait);
        let started = Instant::now();
        loop {
            let found = job.find(&key).await.or_else(|failure| job.go_on_unlisted(failure))?;
            let has_key = found.as_ref().is_some_and(|(_, holder)| holder.has(&key));
            // Keys that have been renewed look like another identity's.
            if may_widen && !has_key {
                key.widen_to_principal(aws).await;
                may_widen = false;
            }
            if let Some((registry, holder)) = found {
                if let Some(record) = job.join(&registry, &holder, &key, patience).await? {
                    return Ok(Ensured { record, is_new: false });
                }
                if started.elapsed() > patience.saturating_add(DELIVERY_TIME) {
                    return Err(registry.unresponsive(&holder.id));
                }
                sleep(RETRY_PAUSE).await;
            } else {
                let start = Box::new((job.clone(), key.clone(), aws.hand_over().await?));
                if let Some(record) = self.0.ask(WorkerRequest::Start(start)).await? {
                    return Ok(Ensured { record, is_new: true });
                }
            }
        }
    }
}

impl Job {
    /// Makes a job that has no owner, and never displaces another.
    pub fn new(spec: TunnelSpec, naming: Naming) -> Self {
        Self { spec, naming, owner: None, sharing: Sharing::Strict, saved: SavedFacts::default() }
    }

    /// Finds the running tunnel that has the job's name or its key.
    async fn find(&self, key: &SharingKey) -> Result<Option<(Registry, Holder)>, Failure> {
        let registry = Registry::locate()?;
        let holder = registry.find(&self.naming, key).await?;
        Ok(holder.map(|holder| (registry, holder)))
    }

    /// The part of the spec on which two commands must agree, with the folder if a path depends on it.
    fn shared_part(&self) -> impl Hash {
        let spec = TunnelSpec { start_wait: Duration::ZERO, ..self.spec.clone() };
        let has_relative_path = spec.forwards.iter().any(|forward| is_relative(&forward.local));
        let folder = if has_relative_path { std::env::current_dir().ok() } else { None };
        match self.sharing {
            Sharing::Strict => (Some(spec), None, folder),
            Sharing::Lenient => (None, Some((spec.target.to_string(), spec.forwards)), folder),
        }
    }

    /// The settings that a lenient job can do without, to share a tunnel that has others.
    fn options(&self) -> impl Hash {
        TunnelSpec { start_wait: Duration::ZERO, port_hint: None, ..self.spec.clone() }
    }

    /// Forgives a failure of the registry, if the tunnel ends with its owner and so can do without being listed. A
    /// runner may have nowhere to keep state.
    fn go_on_unlisted<T>(&self, failure: Failure) -> Result<Option<T>, Failure> {
        debug!("this tunnel can't be listed or shared: {failure}");
        if self.owner.is_some() { Ok(None) } else { Err(failure) }
    }
}

fn is_relative(address: &LocalAddress) -> bool {
    matches!(address, LocalAddress::Socket(path) if Path::new(path).is_relative())
}
