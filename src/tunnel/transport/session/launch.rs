//! Starting one session on a known node.

use std::any::Any;
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{Notify, oneshot};
use uuid::Uuid;

use super::Session;
use super::driver::SessionDriver;
use super::shared::Shared;
use crate::aws::Aws;
use crate::aws::quota::Priority;
use crate::aws::ssm::{SessionRequest, Ticket};
use crate::base::clock;
use crate::base::failure::{Failure, Kind};
use crate::base::scope::Scope;
use crate::protocol::{Options, SessionState};
use crate::tunnel::transport::api::SessionApi;

/// An identity to start sessions with, and a place for them to run.
#[derive(Clone)]
pub struct Launcher {
    pub api: Arc<dyn SessionApi>,
    /// The scope of the sessions' tasks. Stopping it ends them, streams or no streams.
    pub scope: Scope,
}

/// A session that is to be started.
pub struct Launch {
    pub origin: SessionOrigin,
    pub options: Options,
    pub priority: Priority,
    /// Whether a second session would do no harm. A command that doesn't wait for our link would run twice.
    pub is_repeatable: bool,
    /// A signal for whenever the session loses or regains its link, becomes saturated, loses a stream, or ends.
    pub changed: Arc<Notify>,
    /// A value that is kept until the session is over at AWS, which is after its handle is gone.
    pub held: Option<Arc<dyn Any + Send + Sync>>,
}

/// Where a session comes from.
pub enum SessionOrigin {
    Request(SessionRequest),
    /// A session that any other call starts. Once begun, the call is awaited even through a stop.
    Call {
        target: String,
        call: BoxFuture<'static, StartAnswer>,
    },
    /// A session that another program has started.
    Granted(Grant),
}

/// The answer to a call that starts a session: its id, and the ticket for its first websocket.
pub type StartAnswer = Result<(String, Ticket), Failure>;

/// A session that exists at AWS, and the ticket for its first websocket.
pub struct Grant {
    pub target: String,
    pub id: String,
    pub ticket: Ticket,
    /// Whether there are credentials. With none, the session can't be resumed, and is ended only in-band.
    pub can_call_aws: bool,
}

impl Launcher {
    pub fn new(aws: &Aws, scope: &Scope) -> Self {
        Self { api: Arc::new(aws.clone()), scope: scope.clone() }
    }

    /// Starts a session and waits for its handshake.
    pub async fn launch(&self, launch: Launch) -> Result<Session, Failure> {
        let Launch { origin, options, priority, is_repeatable, changed, held } = launch;
        let unix_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let (_, message_id_seed) = Uuid::new_v4().as_u64_pair();
        let state = SessionState::new(options, clock::now(), unix_ms, message_id_seed);
        // The handle comes first, so that dropping this future ends whatever session it got as far as.
        let mut session = Session {
            shared: Shared::new(state, changed),
            node: origin.node().to_owned(),
            id: String::new(),
        };

        let (opened, opening) = oneshot::channel();
        let driver = SessionDriver::new(self.clone(), session.shared.clone(), opened, is_repeatable);
        let running = driver.run(origin, priority).boxed();
        self.scope.spawn_with_clean_up(async move {
            running.await;
            drop(held);
        });
        let stopped = |_| Err(Kind::Lost.because("stopped while the session was starting"));
        session.id = opening.await.unwrap_or_else(stopped)?;
        Ok(session)
    }
}

impl Launch {
    /// A session that something is waiting for, and that may be started again.
    pub fn new(origin: SessionOrigin, options: Options) -> Self {
        Self {
            origin,
            options,
            priority: Priority::Needed,
            is_repeatable: true,
            changed: Arc::default(),
            held: None,
        }
    }
}

impl SessionOrigin {
    fn node(&self) -> &str {
        match self {
            Self::Request(SessionRequest { target, .. })
            | Self::Call { target, .. }
            | Self::Granted(Grant { target, .. }) => target,
        }
    }
}
