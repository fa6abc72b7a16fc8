//! The node on which shells and commands are run, and the call that starts them there.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::Mutex;
use tracing::{debug, info, warn};

use super::{ON_A_PTY, RemoteCommand};
use crate::aws::ecs::{Container, ContainerId};
use crate::aws::ssm::{SessionRequest, is_charged};
use crate::aws::targets::{Finder, Selector, Target};
use crate::aws::{Aws, without_evicting};
use crate::backoff::retry;
use crate::failure::{Failure, Kind};
use crate::scope::Scope;
use crate::session::{Launcher, Origin, Session};

/// A target that commands are started on. They all run on the node that the first one did.
///
/// In a container, a shell or a command on a pty is started with `ecs:ExecuteCommand`, which AWS logs. `StartSession`
/// bypasses that log, so it is used for those only if ECS Exec is denied.
pub struct Host {
    aws: Aws,
    scope: Scope,
    finder: Finder,
    reason: Option<String>,
    /// How long a start waits for a target that is not online.
    wait: Duration,
    /// The node's id, once a session has opened on it.
    node: OnceLock<String>,
    /// The container that was last described. It is locked meanwhile, so that sessions that start together make one call.
    container: Mutex<Option<Container>>,
    exec_denial: Arc<Denial>,
}

/// A record that ECS Exec was denied.
#[derive(Default)]
struct Denial(AtomicBool);

impl Host {
    pub fn new(aws: Aws, target: Target, reason: Option<String>, wait: Duration, scope: &Scope) -> Self {
        let (finder, scope) = (Finder::new(aws.clone(), target), scope.clone());
        let (node, container, exec_denial) = Default::default();
        Self { aws, scope, finder, reason, wait, node, container, exec_denial }
    }

    /// Starts a session that runs `command`.
    pub async fn start(&self, command: &RemoteCommand) -> Result<Session, Failure> {
        let attempt = || async {
            self.aws.connect_ahead_of_session().await;
            match self.node.get() {
                Some(node) => self.start_on(node.clone(), command).await,
                None => self.finder.with_node(|node| self.start_on(node, command)).await,
            }
        };
        retry(self.wait, attempt).await
    }

    /// Whether AWS charges for each session on the node. That takes a look-up, which the first start then shares.
    pub async fn is_charged(&self) -> Result<bool, Failure> {
        if let Some(node) = self.node.get() {
            return Ok(is_charged(node));
        }
        self.aws.connect_ahead_of_session().await;
        retry(self.wait, || self.finder.with_node(async |node| Ok(is_charged(&node)))).await
    }

    async fn start_on(&self, node: String, command: &RemoteCommand) -> Result<Session, Failure> {
        let request = command.request(node.clone(), self.reason.clone());
        let (program, is_named_by_id) =
            (PtyProgram::of(&request), matches!(self.finder.target().selector, Selector::Id(_)));
        let container = match ContainerId::parse(&node) {
            Some(id) if program.is_some() || !is_named_by_id => self.describe(&id).await?,
            _ => None,
        };
        let exec = container.clone().zip(program).filter(|_| !self.exec_denial.has_happened());
        let tries_exec = exec.is_some();
        let origin = match exec {
            Some((container, program)) => self.exec_or_request(container, program, request),
            None => Origin::Request(request),
        };
        let launcher =
            Launcher { aws: self.aws.clone(), options: command.options(), scope: self.scope.clone() };
        let session = launcher.start(origin, Arc::default()).await?;

        if self.node.set(node).is_ok()
            && let Some(container) = container
        {
            info!("Using {container}");
            if self.reason.is_some() && tries_exec && !self.exec_denial.has_happened() {
                warn!("--reason was not recorded, because ecs:ExecuteCommand takes none");
            }
        }
        Ok(session)
    }

    /// Describes a container that is online, unless the caller may not. ECS Exec needs its name, which its id lacks.
    async fn describe(&self, id: &ContainerId) -> Result<Option<Container>, Failure> {
        let mut known = self.container.lock().await;
        if known.as_ref().is_none_or(|container| container.id != *id) {
            *known = None;
            if !self.exec_denial.has_happened()
                && let Some(container) = self
                    .exec_denial
                    .catch("ecs:DescribeTasks", without_evicting(self.aws.describe_container(id)).await)?
            {
                container.require_online()?;
                *known = Some(container);
            }
        }
        Ok(known.clone())
    }

    /// Falls back within the one call, so that a later denial, as of the session's key, never runs the command again.
    fn exec_or_request(&self, container: Container, program: PtyProgram, request: SessionRequest) -> Origin {
        let (aws, denial, target) = (self.aws.clone(), self.exec_denial.clone(), request.target.clone());
        let call = async move {
            let line = match &program {
                PtyProgram::Shell => container.shell(),
                PtyProgram::Command(line) => line,
            };
            let started = without_evicting(aws.execute_command(&container, line)).await;
            match denial.catch("ecs:ExecuteCommand", started)? {
                Some(started) => Ok(started),
                None => aws.start_session(&request).await,
            }
        };
        Origin::Call { target, call: call.boxed() }
    }
}

impl Denial {
    fn has_happened(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Turns a denial of `action` into `None`, and warns of the first.
    fn catch<T>(&self, action: &str, outcome: Result<T, Failure>) -> Result<Option<T>, Failure> {
        let Err(failure @ Failure { kind: Kind::Denied, .. }) = outcome else { return outcome.map(Some) };
        debug!("{failure}");
        if !self.0.swap(true, Ordering::Relaxed) {
            warn!("{action} is denied, so ssm:StartSession is used instead, which ECS Exec's log leaves out");
        }
        Ok(None)
    }
}

/// What ECS Exec can run.
enum PtyProgram {
    Shell,
    Command(String),
}

impl PtyProgram {
    /// The program that a request is for, unless it has no pty or has a document of the user's own.
    fn of(request: &SessionRequest) -> Option<Self> {
        let command = request.parameters.get("command").map(Vec::as_slice);
        match (request.document.as_deref(), request.parameters.len(), command) {
            (None, 0, _) => Some(Self::Shell),
            (Some(ON_A_PTY), 1, Some([line])) => Some(Self::Command(line.clone())),
            _ => None,
        }
    }
}
