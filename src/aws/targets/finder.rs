//! Choosing one node among those that match, and staying with it.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Mutex;
use tracing::debug;

use super::{Selector, Target};
use crate::aws::ecs::NOT_CONNECTED_HINT;
use crate::aws::ssm::is_charged;
use crate::aws::{Aws, Settings, optional_calls};
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::base::os::quote_for_shell;
use crate::base::report::one_line;

const MOST_LISTED: usize = 20;

/// Resolves a target to a node id, and remembers the answer.
#[derive(Debug)]
pub struct Finder {
    aws: Aws,
    target: Target,
    /// The id of the node in use. It is locked during a look-up, so
    /// that sessions that start together make one and agree.
    chosen: Mutex<Option<String>>,
    is_stale: AtomicBool,
    is_charged: AtomicBool,
    /// Whether it matters which container of a task is chosen. They share a network, so to a tunnel it doesn't.
    runs_commands: bool,
}

/// A node that a target may mean.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub id: String,
    pub is_online: bool,
    /// Text that tells it from the others in a list.
    pub detail: String,
}

impl Finder {
    pub fn new(aws: Aws, target: Target) -> Self {
        let is_charged = matches!(&target.selector, Selector::Id(id) if is_charged(id)).into();
        Self {
            aws,
            target,
            chosen: Mutex::default(),
            is_stale: AtomicBool::new(false),
            is_charged,
            runs_commands: false,
        }
    }

    /// A finder that takes an ECS service to mean its own container, and never a sidecar.
    pub fn for_commands(aws: Aws, target: Target) -> Self {
        Self { runs_commands: true, ..Self::new(aws, target) }
    }

    /// Whether AWS charges for each session on the node that was chosen last.
    pub fn is_charged(&self) -> bool {
        self.is_charged.load(Ordering::Relaxed)
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Makes the next attempt check that the target still means the node chosen last time.
    pub fn invalidate(&self) {
        self.is_stale.store(true, Ordering::Relaxed);
    }

    /// Checks that the target is online, as far as that can be known with no session. An id needs no permission to be
    /// looked up, and so passes without it.
    pub async fn check(&self) -> Result<(), Failure> {
        match &self.target.selector {
            Selector::Id(id) if id.starts_with("ecs:") => Ok(()),
            Selector::Id(_) => match optional_calls(self.choose(&[])).await {
                Err(Failure { kind: Kind::Denied, .. }) => Ok(()),
                outcome => outcome.map(drop),
            },
            _ => self.choose(&[]).await.map(drop),
        }
    }

    /// Runs `attempt` on the node chosen last time. If there is none, or it has gone, the target is looked up
    /// again. Systems Manager calls a node online for minutes after it has died, so those are tried in turn.
    pub async fn with_node<T, Attempt>(&self, attempt: impl Fn(String) -> Attempt) -> Result<T, Failure>
    where
        Attempt: Future<Output = Result<T, Failure>>,
    {
        if let Selector::Id(id) = &self.target.selector {
            return attempt(id.clone()).await;
        }
        let mut gone = Vec::new();
        loop {
            let id = self.choose(&gone).await?;
            match attempt(id.clone()).await {
                Err(Failure { kind: Kind::TargetAbsent, .. }) => gone.push(id),
                outcome => return outcome,
            }
        }
    }

    async fn choose(&self, gone: &[String]) -> Result<String, Failure> {
        let mut chosen = self.chosen.lock().await;
        if let Some(id) = chosen.as_ref().filter(|id| !gone.contains(id))
            && !self.is_stale.load(Ordering::Relaxed)
        {
            return Ok(id.clone());
        }
        let mut found = self.look_up().await?;
        found.iter_mut().for_each(|candidate| candidate.is_online &= !gone.contains(&candidate.id));
        // A node that has been replaced is listed beside its successor for a while. Trying it is what shows
        // that it has gone, where choosing afresh would find the name ambiguous.
        let id = match found.iter().find(|it| it.is_online && chosen.as_ref() == Some(&it.id)) {
            Some(same) => same.id.clone(),
            None => self.target.choose(found, &self.aws)?,
        };
        self.is_stale.store(false, Ordering::Relaxed);
        self.is_charged.store(is_charged(&id), Ordering::Relaxed);
        debug!("{} is {id}", self.target);
        Ok(chosen.insert(id).clone())
    }

    async fn look_up(&self) -> Result<Vec<Candidate>, Failure> {
        let Self { aws, target, .. } = self;
        match &target.selector {
            Selector::Service { cluster, service, container: None } if self.runs_commands => {
                let found = aws.renewing_credentials(|| aws.find_own_containers(cluster, service)).await;
                found.map_err(|failure| aws.look_up_failure(target, failure))
            }
            _ => aws.look_up(target).await,
        }
    }
}

impl Aws {
    /// The nodes that a target may mean, online or not.
    pub async fn look_up(&self, target: &Target) -> Result<Vec<Candidate>, Failure> {
        let found = self.renewing_credentials(|| self.find_nodes(&target.selector)).await;
        found.map_err(|failure| self.look_up_failure(target, failure))
    }

    fn look_up_failure(&self, target: &Target, failure: Failure) -> Failure {
        let location = self.location().map(|location| format!(" in {location}")).unwrap_or_default();
        failure.context(format_args!("can't look up {target}{location}"))
    }

    /// The advice to list the targets, with a command that looks in the same account and region.
    pub fn listing_hint(&self) -> String {
        let Settings { profile, region, roles, .. } = &self.inner.settings;
        let chosen = [("profile", profile), ("region", region)].into_iter();
        let flags = chosen
            .filter_map(|(flag, value)| Some((flag, value.as_ref()?)))
            .chain(roles.iter().map(|role| ("role-arn", &role.arn)))
            .chain(roles.last().and_then(|role| Some(("external-id", role.external_id.as_ref()?))));
        let flags: String =
            flags.map(|(flag, value)| format!(" --{flag} {}", quote_for_shell(value))).collect();
        format!("`ssm-tunnel targets{flags}` lists what is there")
    }
}

impl Target {
    /// Picks the id of the one online candidate, or of any if the target allows that.
    pub fn choose(&self, mut found: Vec<Candidate>, aws: &Aws) -> Result<String, Failure> {
        let location = aws.location()?;
        let is_service = matches!(self.selector, Selector::Service { .. });
        if found.is_empty() {
            let cause = if is_service {
                Cause::NoSuchContainer
            } else {
                Cause::NoSuchNode { listing: aws.listing_hint() }
            };
            let why = format!("nothing called {self} was found in {location}");
            return Err(Kind::TargetAbsent.because(why).caused_by(cause));
        }
        found.sort_by(|a, b| a.id.cmp(&b.id));
        let online: Vec<_> = found.iter().filter(|candidate| candidate.is_online).cloned().collect();
        if online.is_empty() {
            let failure =
                Kind::TargetAbsent.because(format!("{self} is not online in {location}:{}", list(&found)));
            if is_service {
                return Err(failure.hint(format!("ECS Exec must be running; {NOT_CONNECTED_HINT}")));
            }
            return Err(failure.caused_by(Cause::NodeOffline));
        }
        let count = online.len();
        if count > 1 && !self.takes_any {
            let why = format!("{self} matches {count} targets in {location}:{}", list(&online));
            return Err(Kind::TargetAmbiguous.because(why).caused_by(Cause::SeveralNodes));
        }
        // A random choice spreads many users over the matches.
        Ok(online[fastrand::usize(..count)].id.clone())
    }
}

fn list(candidates: &[Candidate]) -> String {
    let lines =
        candidates.iter().take(MOST_LISTED).map(|it| format!("\n  {}  {}", it.id, one_line(&it.detail)));
    let more = candidates.len().checked_sub(MOST_LISTED).filter(|&more| more > 0);
    lines.chain(more.map(|more| format!("\n  and {more} more"))).collect()
}
