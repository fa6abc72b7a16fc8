//! The process that runs background tunnels.
//!
//! Each line of its stdin is a numbered [`WorkerRequest`] in JSON. The answers go to stderr among the lines of its log, so that
//! the command gets both in order. It stops if stdin ends before [`WorkerRequest::Detach`], as when the command is killed.

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::future::{join_all, try_join_all};
use futures_util::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tracing::Level;

use super::Job;
use crate::aws::net::own_addresses;
use crate::aws::{Aws, Handover};
use crate::background::registry::{self, Record, Registration, Registry, SharingKey};
use crate::base::failure::Failure;
use crate::base::scope::Scope;
use crate::base::{os, report};
use crate::tunnel::Tunnel;

/// The first argument of a worker. The second is the level of its log, and the rest are addresses that it will listen on.
pub(super) const FLAG: &str = "--background-worker";
/// The start of an answer. No line of the log can start like this, because control characters in those are escaped.
pub(super) const ANSWER_MARK: char = '\u{1e}';

/// What a command asks of its worker.
#[derive(Serialize, Deserialize)]
pub(super) enum WorkerRequest {
    /// Start a tunnel. The answer is its record, or null if another process got there first.
    Start(Box<(Job, SharingKey, Handover)>),
    /// Go on without the command. The answer is the ids of the tunnels.
    Detach,
}

/// A tunnel that this process runs.
struct Running {
    tunnel: Tunnel,
    registration: Option<Registration>,
    owner: Option<os::ProcessId>,
}

/// The level of the log, if this process was spawned as a worker.
pub fn spawned_with_level() -> Option<Level> {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next()? != FLAG {
        return None;
    }
    arguments.next()?.to_str()?.parse().ok()
}

/// Serves the command, and then returns when the last tunnel has ended.
pub async fn run(scope: &Scope) -> Result<()> {
    for word in std::env::args().skip(3) {
        if let Ok(address) = word.parse() {
            own_addresses::add(address);
        }
    }
    let mut requests = BufReader::new(tokio::io::stdin()).lines();
    let mut identities = Vec::new();
    let mut starting = FuturesUnordered::new();
    let mut running = Vec::new();
    let id = loop {
        let request = tokio::select! {
            request = requests.next_line() => request?,
            Some(started) = starting.next() => {
                running.extend::<Option<Running>>(started);
                continue;
            }
        };
        let Some(request) = request else { return Ok(()) };
        let (id, request): (u64, _) = serde_json::from_str(&request)?;
        let WorkerRequest::Start(start) = request else { break id };
        let (job, key, handover) = *start;
        let aws = identity(handover, &mut identities).await;
        starting.push(start_and_answer(id, job, key, aws, scope));
    };
    if detach(id, &running).await? {
        join_all(running.into_iter().map(Running::until_ended)).await;
    }
    Ok(())
}

/// Starts a job's tunnel, and answers the request with its record.
async fn start_and_answer(
    id: u64,
    job: Job,
    key: SharingKey,
    aws: Result<Aws, Failure>,
    scope: &Scope,
) -> Option<Running> {
    let started = match aws {
        Ok(aws) => Running::start(job, &key, &aws, scope).await,
        Err(failure) => Err(failure),
    };
    answer(id, started.as_ref().map(|running| running.as_ref().map(Running::record)));
    started.ok().flatten()
}

/// Gives each tunnel its log, answers the request, and lets go of the command's pipes. Returns false if a log couldn't
/// be opened, which the answer has then reported.
async fn detach(id: u64, running: &[Running]) -> Result<bool> {
    let mut listed: Vec<_> = running.iter().flat_map(|tunnel| &tunnel.registration).collect();
    // One may have been stopped while another was still starting.
    listed.retain(|registration| !registration.is_stopping());
    let names: Vec<_> = listed.iter().map(|registration| registration.name()).collect();
    let opening = listed.iter().map(|registration| registration.open_log());
    let logs = try_join_all(opening).await.map_err(Failure::from);
    let ids: Vec<_> = listed.iter().filter_map(|registration| registration.record().id).collect();
    answer(id, logs.as_ref().map(|_| &ids));
    let Ok(logs) = logs else { return Ok(false) };

    let (paths, files): (Vec<_>, Vec<_>) = logs.into_iter().unzip();
    report::switch_to_logs(names.into_iter().zip(paths));
    report::flushed().await;
    // Only a crash writes to stderr from now on.
    os::detach_worker(files.first())?;
    Ok(true)
}

fn answer(id: u64, answer: Result<impl Serialize, &Failure>) {
    report::write_error(format!("{ANSWER_MARK}{}\n", json!((id, answer))));
}

/// Takes an identity over, unless an earlier tunnel has done so. Those that share one renew its keys only once.
async fn identity(handover: Handover, known: &mut Vec<(Handover, Aws)>) -> Result<Aws, Failure> {
    if let Some((_, aws)) = known.iter().find(|(earlier, _)| *earlier == handover) {
        return Ok(aws.clone());
    }
    let aws = Aws::take_over(handover.clone()).await?;
    known.push((handover, aws.clone()));
    Ok(aws)
}

impl Running {
    /// Claims a name and starts the tunnel. `None` means that another process has claimed one for it first.
    async fn start(job: Job, key: &SharingKey, aws: &Aws, scope: &Scope) -> Result<Option<Self>, Failure> {
        let claim = async { Registry::locate()?.claim_shared(&job.naming, key, scope).await };
        let registration = match claim.await {
            Ok(None) => return Ok(None),
            claimed => claimed.or_else(|failure| job.go_on_unlisted(failure))?,
        };
        if let Some(registration) = &registration {
            registration.describe(job.saved);
        }
        let bound = registry::bind_beside_others(job.spec).await?;
        let tunnel = registry::start(bound, aws, registration.as_ref(), scope).await?;
        Ok(Some(Self { tunnel, registration, owner: job.owner }))
    }

    fn record(&self) -> Record {
        let record = self.registration.as_ref().map(Registration::record).unwrap_or_default();
        record.with_forwards(&self.tunnel.forwards)
    }

    async fn until_ended(self) {
        let owner_exited = async {
            let Some(owner) = self.owner else { return std::future::pending().await };
            os::process_exited(owner).await;
        };
        let name = self.registration.as_ref().map(|registration| registration.name().into());
        tokio::select! {
            () = owner_exited => {}
            () = report::for_tunnel(name, self.tunnel.ended()) => {}
        }
    }
}
