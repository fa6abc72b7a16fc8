//! Choosing one node among those that match, and staying with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, OnceCell};
use tracing::debug;

use super::{Selector, Target, is_managed_node};
use crate::aws::ecs::NOT_CONNECTED_HINT;
use crate::aws::ssm::is_charged;
use crate::aws::{Aws, Settings, optional_calls};
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::base::os::quote_for_shell;
use crate::base::report::one_line;

const MOST_LISTED: usize = 20;

/// The place where targets are looked up.
pub trait Directory: Send + Sync {
    /// The nodes that a target may mean, online or not.
    fn candidates<'a>(
        &'a self,
        target: &'a Target,
        containers: ContainerChoice,
    ) -> BoxFuture<'a, Result<Vec<Candidate>, Failure>>;

    /// The region and profile, as an error names them.
    fn location(&self) -> Result<String, Failure>;

    /// The advice to list what is there.
    fn listing_hint(&self) -> String;

    /// What the user may have meant by a target that matches nothing, in the words of a hint.
    fn near_miss<'a>(&'a self, target: &'a Target) -> BoxFuture<'a, Option<String>>;
}

/// Which of a task's containers an ECS service stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ContainerChoice {
    /// Any of them. They share a network, so to a tunnel it makes no difference.
    Any,
    /// The service's own, and never a sidecar.
    Own,
}

/// Resolves a target to a node id, and remembers the answer.
pub struct Finder {
    directory: Arc<dyn Directory>,
    target: Target,
    /// The id of the node in use. It is locked during a look-up, so
    /// that sessions that start together make one and agree.
    chosen: Mutex<Option<String>>,
    is_stale: AtomicBool,
    is_charged: AtomicBool,
    containers: ContainerChoice,
    /// The guess at what was meant, which is made only once however long the target is waited for.
    near_miss: OnceCell<Option<String>>,
}

/// A node that a target may mean.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub id: String,
    pub is_online: bool,
    /// Text that tells it from the others in a list.
    pub detail: String,
}

impl Candidate {
    /// A node that nothing lists, so that only a session shows whether it is online.
    pub fn unlisted(id: &str) -> Self {
        Self { id: id.into(), is_online: true, detail: String::new() }
    }
}

impl Finder {
    pub fn new(aws: Aws, target: Target) -> Self {
        Self::in_directory(Arc::new(aws), target, ContainerChoice::Any)
    }

    pub fn in_directory(directory: Arc<dyn Directory>, target: Target, containers: ContainerChoice) -> Self {
        let is_charged = matches!(&target.selector, Selector::Id(id) if is_charged(id)).into();
        Self {
            directory,
            target,
            chosen: Mutex::default(),
            is_stale: AtomicBool::new(false),
            is_charged,
            containers,
            near_miss: OnceCell::new(),
        }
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
        let Selector::Id(id) = &self.target.selector else {
            self.choose(&[]).await?;
            return Ok(());
        };
        if !is_managed_node(id) {
            return Ok(());
        }
        match optional_calls(self.choose(&[])).await {
            Ok(_) | Err(Failure { kind: Kind::Denied, .. }) => Ok(()),
            Err(failure) => Err(failure),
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
        if let Some(id) = &*chosen
            && !gone.contains(id)
            && !self.is_stale.load(Ordering::Relaxed)
        {
            return Ok(id.clone());
        }
        let mut found = self.directory.candidates(&self.target, self.containers).await?;
        // A target that has matched before is not mistyped.
        if found.is_empty() && chosen.is_none() {
            let guess = self.near_miss.get_or_init(|| self.directory.near_miss(&self.target)).await;
            return Err(self.target.not_found(&*self.directory, guess.as_deref()));
        }
        for candidate in &mut found {
            if gone.contains(&candidate.id) {
                candidate.is_online = false;
            }
        }
        // A node that has been replaced is listed beside its successor for a while. Trying it is what shows
        // that it has gone, where choosing afresh would find the name ambiguous.
        let id = match found.iter().find(|it| it.is_online && chosen.as_ref() == Some(&it.id)) {
            Some(same) => same.id.clone(),
            None => self.target.choose(found, &*self.directory)?,
        };
        self.is_stale.store(false, Ordering::Relaxed);
        self.is_charged.store(is_charged(&id), Ordering::Relaxed);
        debug!("{} is {id}", self.target);
        Ok(chosen.insert(id).clone())
    }
}

impl Directory for Aws {
    fn candidates<'a>(
        &'a self,
        target: &'a Target,
        containers: ContainerChoice,
    ) -> BoxFuture<'a, Result<Vec<Candidate>, Failure>> {
        Box::pin(async move {
            match &target.selector {
                Selector::Containers(query) if containers == ContainerChoice::Own => {
                    let found = self.find_own_containers(query).await;
                    found.map_err(|failure| self.look_up_failure(target, failure))
                }
                _ => self.look_up(target).await,
            }
        })
    }

    fn location(&self) -> Result<String, Failure> {
        Aws::location(self)
    }

    fn listing_hint(&self) -> String {
        Aws::listing_hint(self)
    }

    fn near_miss<'a>(&'a self, target: &'a Target) -> BoxFuture<'a, Option<String>> {
        Box::pin(Aws::near_miss(self, target))
    }
}

impl Aws {
    /// The nodes that a target may mean, online or not.
    pub async fn look_up(&self, target: &Target) -> Result<Vec<Candidate>, Failure> {
        let found = self.find_nodes(&target.selector).await;
        found.map_err(|failure| self.look_up_failure(target, failure))
    }

    fn look_up_failure(&self, target: &Target, failure: Failure) -> Failure {
        let location = self.location().map(|location| format!(" in {location}")).unwrap_or_default();
        failure.context(format_args!("can't look up {target}{location}"))
    }

    /// The advice to list the targets, with a command that looks in the same account and region.
    pub fn listing_hint(&self) -> String {
        let Settings { profile, region, roles, .. } = &self.inner.settings;
        let mut command = "ssm-tunnel targets".to_owned();
        let mut add = |flag: &str, value: &str| command += &format!(" --{flag} {}", quote_for_shell(value));
        if let Some(profile) = profile {
            add("profile", profile);
        }
        if let Some(region) = region {
            add("region", region);
        }
        for role in roles {
            add("role-arn", &role.arn);
        }
        if let Some(role) = roles.last()
            && let Some(id) = &role.external_id
        {
            add("external-id", id);
        }
        format!("`{command}` lists what is there")
    }
}

impl Target {
    /// Picks the id of the one online candidate, or of any if the target allows that.
    pub fn choose(&self, mut found: Vec<Candidate>, directory: &dyn Directory) -> Result<String, Failure> {
        let location = directory.location()?;
        let is_service = matches!(self.selector, Selector::Containers(_));
        if found.is_empty() {
            return Err(self.not_found(directory, None));
        }
        found.sort_by(|a, b| a.id.cmp(&b.id));
        let online: Vec<_> = found.iter().filter(|candidate| candidate.is_online).cloned().collect();
        if online.is_empty() {
            let failure = Kind::TargetAbsent
                .because(format!("{self} is not online in {location}:{}", list_candidates(&found)));
            if is_service {
                return Err(failure.hint(format!("ECS Exec must be running; {NOT_CONNECTED_HINT}")));
            }
            return Err(failure.caused_by(Cause::NodeOffline));
        }
        let count = online.len();
        if count > 1 && !self.takes_any {
            let why = format!("{self} matches {count} targets in {location}:{}", list_candidates(&online));
            return Err(Kind::TargetAmbiguous.because(why).caused_by(Cause::SeveralNodes));
        }
        // A random choice spreads many users over the matches.
        Ok(online[fastrand::usize(..count)].id.clone())
    }

    /// The failure for when it matches nothing. `guess` says what may have been meant.
    pub(super) fn not_found(&self, directory: &dyn Directory, guess: Option<&str>) -> Failure {
        let why = match (&self.selector, directory.location()) {
            (_, Err(failure)) => return failure,
            (Selector::Near(database), _) => {
                format!("no instance that may reach {} is online", database.host)
            }
            (_, Ok(location)) => format!("nothing called {self} was found in {location}"),
        };
        let cause = match (&self.selector, guess) {
            (Selector::Containers(_), _) => Cause::NoSuchContainer,
            (_, Some(guess)) => {
                Cause::NoSuchNode { listing: format!("{guess}\nhint: {}", directory.listing_hint()) }
            }
            (_, None) => Cause::NoSuchNode { listing: directory.listing_hint() },
        };
        Kind::TargetAbsent.because(why).caused_by(cause)
    }
}

/// The first few candidates, each on a new line.
pub fn list_candidates(candidates: &[Candidate]) -> String {
    let mut text = String::new();
    for candidate in candidates.iter().take(MOST_LISTED) {
        text += &format!("\n  {}  {}", candidate.id, one_line(&candidate.detail));
    }
    if candidates.len() > MOST_LISTED {
        text += &format!("\n  and {} more", candidates.len() - MOST_LISTED);
    }
    text
}
