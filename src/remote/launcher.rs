//! The node on which shells and commands are run, and the call that starts them there.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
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
use crate::aws::targets::{ContainerChoice, Selector, Target};
use crate::aws::{Aws, without_evicting};
use crate::base::failure::{Failure, Kind};
use crate::base::scope::Scope;
use crate::tunnel::transport::session::{Launch, Launcher, Session, SessionOrigin, StartAnswer};
use crate::tunnel::transport::starter::{Retry, Starter};

/// A target that commands are started on. They all run on the node that the first one did.
///
/// In a container, a shell or a command on a pty is started with `ecs:ExecuteCommand`, which AWS logs. `StartSession`
/// bypasses that log, so it is used for those only if ECS Exec is denied.
pub struct CommandLauncher {
    aws: Aws,
    starter: Starter,
    reason: Option<String>,
    retry: Retry,
    /// The container that was last described. It is locked meanwhile, so that sessions that start together make one call.
    container: Mutex<Option<Container>>,
    exec_denial: Arc<Denial>,
    /// Its sessions' share of the memory for output, if it is one of a fleet's launchers.
    fleet_backlog: Option<usize>,
    has_called: Arc<AtomicBool>,
}

/// A record that ECS Exec was denied.
#[derive(Default)]
struct Denial(AtomicBool);

impl CommandLauncher {
    /// Makes a launcher whose starts allow `wait` for a target that is not online.
    pub fn new(aws: Aws, target: Target, reason: Option<String>, wait: Duration, scope: &Scope) -> Self {
        Self {
            starter: Starter::new(Launcher::new(&aws, scope), target, ContainerChoice::Own),
            aws,
            reason,
            retry: Retry::For(wait),
            container: Mutex::default(),
            exec_denial: Arc::default(),
            fleet_backlog: None,
            has_called: Arc::default(),
        }
    }

    /// Makes a launcher for one of the many nodes that its target means.
    pub(super) fn for_one_of_fleet(&self, node: String, max_backlog: usize) -> Self {
        Self {
            aws: self.aws.clone(),
            starter: Starter::new(self.starter.launcher().clone(), Target::id(node), ContainerChoice::Own),
            reason: self.reason.clone(),
            retry: self.retry,
            container: Mutex::default(),
            exec_denial: self.exec_denial.clone(),
            fleet_backlog: Some(max_backlog),
            has_called: Arc::default(),
        }
    }

    pub(super) fn target(&self) -> &Target {
        self.starter.finder().target()
    }

    /// Whether it has asked AWS for a session. Until then, as while it waits for the quota, nothing can have run.
    pub(super) fn has_called(&self) -> bool {
        self.has_called.load(Ordering::Relaxed)
    }

    /// Starts a session. Unless the document waits for us, that is never tried again once AWS may have acted.
    pub(super) async fn start(&self, document: &SessionDocument) -> Result<Session, StartError> {
        let was_call_denied = Arc::<AtomicBool>::default();
        let plan = |node| self.plan(node, document, was_call_denied.clone());
        let session = match self.starter.start(self.retry, plan).await {
            Ok(session) => session,
            Err(failure) if was_call_denied.load(Ordering::Relaxed) => {
                return Err(StartError::Denied(failure));
            }
            Err(failure) => return Err(failure.into()),
        };
        if self.starter.pin(session.node()) {
            self.mention_container(session.node(), document).await;
        }
        Ok(session)
    }

    /// Whether AWS charges for each session on the node. That takes a look-up, which the first start then shares.
    pub async fn is_charged(&self) -> Result<bool, Failure> {
        Ok(is_charged(&self.starter.find_node(self.retry).await?))
    }

    /// The version of the agent on the node that has been started on, if the caller may look that up.
    pub async fn agent_version(&self) -> Option<String> {
        let node = self.starter.pinned_node()?;
        if ContainerId::parse(node).is_some() {
            return None;
        }
        let mut nodes = without_evicting(self.aws.list_nodes(Some(("InstanceIds", node)))).await.ok()?;
        nodes.pop()?.agent_version
    }

    /// Prepares one attempt to start a session on `node`.
    async fn plan(
        &self,
        node: String,
        document: &SessionDocument,
        was_call_denied: Arc<AtomicBool>,
    ) -> Result<Launch, Failure> {
        let request = document.request(node.clone(), self.reason.clone());
        let program = PtyProgram::of(&request);
        let is_named_by_id = matches!(self.target().selector, Selector::Id(_));
        let container = match ContainerId::parse(&node) {
            Some(id) if program.is_some() || !is_named_by_id => self.describe(&id).await?,
            _ => None,
        };
        let exec = if self.exec_denial.has_happened() { None } else { container.zip(program) };
        let mut call = self.call(exec, request);
        if document.has_fallback {
            call = without_evicting(call).boxed();
        }
        if !document.waits_for_us {
            call = without_replay(call).boxed();
        }
        let call = call.inspect(move |answer| {
            if let Err(Failure { kind: Kind::Denied, .. }) = answer {
                was_call_denied.store(true, Ordering::Relaxed);
            }
        });
        let origin = SessionOrigin::Call { target: node, call: call.boxed() };
        let mut options = document.options();
        options.max_backlog = self.fleet_backlog.unwrap_or(options.max_backlog);
        Ok(Launch { is_repeatable: document.waits_for_us, ..Launch::new(origin, options) })
    }

    /// Says which container the first session is in, if it is in one that was described.
    async fn mention_container(&self, node: &str, document: &SessionDocument) {
        let Some(container) = &*self.container.lock().await else { return };
        if self.fleet_backlog.is_none() {
            info!("Using {container}");
        }
        let has_pty_program = PtyProgram::of(&document.request(node.to_owned(), None)).is_some();
        if self.reason.is_some() && has_pty_program && !self.exec_denial.has_happened() {
            warn!("--reason was not recorded, because ecs:ExecuteCommand takes none");
        }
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
    ) -> BoxFuture<'static, StartAnswer> {
        let aws = self.aws.clone();
        let denial = self.exec_denial.clone();
        let has_called = self.has_called.clone();
        let call = async move {
            has_called.store(true, Ordering::Relaxed);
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
