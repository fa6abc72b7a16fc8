//! The steps that start a session.

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use super::checklist::{DESTINATION, EXEC, RESUME, SESSION, WEBSOCKET};
use crate::aws::Aws;
use crate::aws::ecs::Container;
use crate::aws::ssm::{SessionRequest, Ticket};
use crate::base::backoff::retry_throttled;
use crate::base::failure::{Failure, Kind};
use crate::base::scope::Scope;
use crate::protocol::Options;
use crate::tunnel::transport::session::{Launch, Launcher, Session, SessionOrigin};

/// Checks that ECS Exec is permitted and reaches the container, with a command that does nothing.
pub async fn check_exec(aws: &Aws, scope: &Scope, container: Container) -> Result<()> {
    let options = Options { handshake_optional_for: Some(Default::default()), ..Options::default() };
    let call = || {
        let aws = aws.clone();
        let container = container.clone();
        async move { aws.execute_command(&container, "true").await }.boxed()
    };
    // Only the call counts, since an image may lack even that command.
    match start(&Launcher::new(aws, scope), options, &container.id.to_string(), call).await {
        Ok(_) => EXEC.passed("ecs:ExecuteCommand is permitted, and reaches the container"),
        Err(failure) if failure.kind == Kind::TargetAbsent => EXEC.require(Err(failure)),
        Err(failure) => EXEC.warned(failure),
    }
}

/// Checks that a session may be started, that its websocket opens, and that it may be resumed.
pub async fn check_opening(
    aws: &Aws,
    scope: &Scope,
    request: SessionRequest,
    options: Options,
) -> Result<Session> {
    let document = request.document.clone().unwrap_or_default();
    let call = || {
        let aws = aws.clone();
        let request = request.clone();
        async move { aws.start_session(&request).await }.boxed()
    };
    let started = start(&Launcher::new(aws, scope), options, &request.target, call).await;
    let (id, opening) = SESSION.require(started.map_err(|failure| failure.context(&document)))?;
    SESSION.passed(format_args!("{document} is permitted"))?;
    let session = match opening {
        // Some sessions dial their port as they open.
        refused @ Err(Failure { kind: Kind::Destination, .. }) => DESTINATION.require(refused)?,
        outcome => WEBSOCKET.require(outcome)?,
    };
    WEBSOCKET.passed(format_args!("open, and agent {} answered", session.agent().version))?;
    check_resuming(aws, &id).await?;
    Ok(session)
}

/// Asks to resume a session that is connected. AWS checks the permission before it looks at the session.
async fn check_resuming(aws: &Aws, id: &str) -> Result<()> {
    match aws.resume_session(id).await {
        Err(Failure { kind: Kind::Denied, .. }) => RESUME.warned(Kind::Denied.because(
            "ssm:ResumeSession is denied, so connections are reset whenever the link drops, which is about hourly",
        )),
        Ok(_) | Err(Failure { kind: Kind::Lost | Kind::Usage, .. }) => {
            RESUME.passed("ssm:ResumeSession is permitted")
        }
        Err(failure) => RESUME.unsure(failure),
    }
}

/// Starts a session, and fails only if `call` does. Returns the session's id, and the outcome of opening it.
async fn start(
    launcher: &Launcher,
    options: Options,
    target: &str,
    call: impl Fn() -> BoxFuture<'static, Result<(String, Ticket), Failure>>,
) -> Result<(String, Result<Session, Failure>), Failure> {
    let attempt = || async {
        let (sender, mut id) = oneshot::channel();
        let calling = call();
        let call = async move {
            let (id, ticket) = calling.await?;
            let _ = sender.send(id.clone());
            Ok((id, ticket))
        };
        let origin = SessionOrigin::Call { target: target.to_owned(), call: call.boxed() };
        let opening = launcher.launch(Launch::new(origin, options)).await;
        match (opening, id.try_recv()) {
            (Err(failure), Err(_)) => Err(failure),
            (opening, id) => Ok((id.unwrap_or_default(), opening)),
        }
    };
    retry_throttled(attempt).await
}
