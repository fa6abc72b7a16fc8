//! The node on which shells and commands are run, and the call that starts them there.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::Mutex;
use tracing::{debug, info, warn};

use super::document::{ON_A_PTY, SessionDocument};
use super::start::StartError;
use crate::aws::ecs::{Container, ContainerId};
use crate::aws::net::without_replay;
use crate::aws::ssm::{SessionRequest, is_charged};
use crate::aws::targets::{Finder, Selector, Target};
use crate::aws::{Aws, without_evicting};
use crate::base::backoff::retry;
use crate::base::failure::{Failure, Kind};
use crate::base::scope::Scope;
use crate::tunnel::transport::session::{Launcher, Origin, Session, Started};

/// A target that commands are started on. They all run on the node that the first one did.
///
/// In a container, a shell or a command on a pty is started with `ecs:ExecuteCommand`, which AWS logs. `StartSession`
/// bypasses that log, so it is used for those only if ECS Exec is denied.
pub struct CommandLauncher {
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

/// What is known of the calls that have been made to start one session.
#[derive(Default)]
struct Calls {
    was_denied: AtomicBool,
    /// Whether AWS has started a session, or may have.
    may_have_acted: AtomicBool,
}

impl CommandLauncher {
    pub fn new(aws: Aws, target: Target, reason: Option<String>, wait: Duration, scope: &Scope) -> Self {
        Self {
            finder: Finder::for_commands(aws.clone(), target),
            aws,
            scope: scope.clone(),
            reason,
            wait,
            node: OnceLock::new(),
            container: Mutex::default(),
            exec_denial: Arc::default(),
        }
    }

    pub(super) fn target(&self) -> &Target {
        self.finder.target()
    }

    /// Starts a session. Unless the document waits for us, that is never tried again once AWS may have acted.
    pub(super) async fn start(&self, document: &SessionDocument) -> Result<Session, StartError> {
        let calls = Arc::<Calls>::default();
        let start_on = async |node| match self.start_on(node, document, &calls).await {
            Err(failure) if !document.waits_for_us && calls.may_have_acted.load(Ordering::Relaxed) => {
                // Failures of this kind are never retried.
                let message = format!("{failure}; the command may have run, so it was not started again");
                Err(Failure { kind: Kind::Other, message, ..failure })
            }
            outcome => outcome,
        };
        let attempt = || async {
            self.aws.connect_ahead_of_session().await;
            match self.node.get() {
                Some(node) => start_on(node.clone()).await,
                None => self.finder.with_node(&start_on).await,
            }
        };
        match retry(self.wait, attempt).await {
            Err(failure) if calls.was_denied.load(Ordering::Relaxed) => Err(StartError::Denied(failure)),
            outcome => Ok(outcome?),
        }
    }

    /// Whether AWS charges for each session on the node. That takes a look-up, which the first start then shares.
    pub async fn is_charged(&self) -> Result<bool, Failure> {
        if let Some(node) = self.node.get() {
            return Ok(is_charged(node));
        }
        self.aws.connect_ahead_of_session().await;
        retry(self.wait, || self.finder.with_node(async |node| Ok(is_charged(&node)))).await
    }

    /// The version of the agent on the node that has been started on, if the caller may look that up.
    pub async fn agent_version(&self) -> Option<String> {
        let node = self.node.get().filter(|node| ContainerId::parse(node).is_none())?;
        without_evicting(self.aws.list_nodes(Some(("InstanceIds", node)))).await.ok()?.pop()?.agent_version
    }

    async fn start_on(
        &self,
        node: String,
        document: &SessionDocument,
        calls: &Arc<Calls>,
    ) -> Result<Session, Failure> {
        let request = document.request(node.clone(), self.reason.clone());
        let program = PtyProgram::of(&request);
        let is_named_by_id = matches!(self.finder.target().selector, Selector::Id(_));
        let container = match ContainerId::parse(&node) {
            Some(id) if program.is_some() || !is_named_by_id => self.describe(&id).await?,
            _ => None,
        };
        let exec = if self.exec_denial.has_happened() { None } else { container.clone().zip(program) };
        let tries_exec = exec.is_some();
        let mut call = self.call(exec, request);
        if document.has_fallback {
            call = without_evicting(call).boxed();
        }
        if !document.waits_for_us {
            call = without_replay(call).boxed();
        }
        let calls = calls.clone();
        let call = call.inspect(move |outcome| calls.record(outcome)).boxed();
        let origin = Origin::Call { target: node.clone(), call };
        let launcher =
            Launcher { aws: self.aws.clone(), options: document.options(), scope: self.scope.clone() };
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

    /// The call that starts a session, with ECS Exec if there is a container for that. It falls back within the one
    /// call, so that a later denial, as of the session's key, never runs the command again.
    fn call(
        &self,
        exec: Option<(Container, PtyProgram)>,
        request: SessionRequest,
    ) -> BoxFuture<'static, Started> {
        let aws = self.aws.clone();
        let denial = self.exec_denial.clone();
        let call = async move {
            if let Some((container, program)) = exec {
                let line = match &program {
                    PtyProgram::Shell => container.shell(),
                    PtyProgram::Command(line) => line,
                };
                let started = without_evicting(aws.execute_command(&container, line)).await;
                if let Some(started) = denial.catch("ecs:ExecuteCommand", started)? {
                    return Ok(started);
                }
            }
            aws.start_session(&request).await
        };
        call.boxed()
    }
}

impl Calls {
    fn record(&self, outcome: &Started) {
        match outcome.as_ref().map_err(|failure| failure.kind) {
            Err(Kind::Denied) => self.was_denied.store(true, Ordering::Relaxed),
            // An internal error or a broken connection leaves it open what AWS did.
            Ok(_) | Err(Kind::Unreachable) => self.may_have_acted.store(true, Ordering::Relaxed),
            Err(_) => {}
        }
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
