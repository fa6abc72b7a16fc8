//! Looks, as a tunnel opens, for what would fail every one of its connections.
//!
//! Terraform doesn't close a tunnel whose consumer has failed, and hides a provider's log, so opening is the only sure
//! moment for a diagnostic. Each finding is a warning, because a plan that never connects must still pass.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::timeout;
use tracing::warn;

use super::wire::Diagnostic;
use crate::aws::Aws;
use crate::aws::quota::{self, Priority};
use crate::aws::ssm::is_charged;
use crate::aws::targets::Selector;
use crate::base::backoff::retry_throttled;
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::base::scope::Scope;
use crate::tunnel::{Destination, Forward, SessionSpec, TunnelSpec};

/// The time limit on the check. Terraform waits for that even after an interrupt.
const CHECK_TIME: Duration = Duration::from_secs(5);

/// The stand-in for a port and a proxy's host. No document should take it, and a session with it could lead nowhere.
const DRY_RUN: &str = "dry-run.invalid";

/// Something that is in the way of every connection.
enum Obstacle {
    /// The target matches nothing. It may be misspelt, or this run may be about to create it.
    NoMatch,
    Failure(Failure),
}

/// Checks a tunnel without starting a session or dialling its destination.
pub async fn check(spec: TunnelSpec, forward: &Arc<Forward>, aws: &Aws, scope: &Scope) -> Option<Diagnostic> {
    let (sender, found) = oneshot::channel();
    let task = find_obstacle(spec.clone(), forward.clone(), aws.clone());
    // The time limit must not cut off the renewal of a login, or the ending of a session.
    scope.spawn(async move {
        let _ = sender.send(task.await);
    });
    let Ok(Ok(Some(obstacle))) = timeout(CHECK_TIME, found).await else { return None };
    let (summary, detail) = match obstacle {
        Obstacle::Failure(failure) => {
            (format!("Connections to {} are likely to fail", forward.front()), failure.explained())
        }
        Obstacle::NoMatch => {
            let target = &spec.target;
            let detail = format!(
                "Nothing called {target} was found in {}. A connection waits up to {} for it to appear. Unless \
                 this run creates it, check the target, the region and the profile.",
                aws.location().ok()?,
                humantime::format_duration(spec.connection_wait)
            );
            (format!("The target {target} matches nothing yet"), detail)
        }
    };
    // Terraform shows a diagnostic only at the end of the phase, and its log at once.
    warn!("{detail}");
    Some(Diagnostic::warning(&summary, &detail))
}

async fn find_obstacle(spec: TunnelSpec, forward: Arc<Forward>, aws: Aws) -> Option<Obstacle> {
    let found = match spec.via.sessions() {
        Some(session) => check_sessions(&spec, session, &aws).await,
        None => check_endpoint(&spec, &forward, &aws).await,
    };
    match found.err()? {
        // A connection waits for these to pass.
        Obstacle::Failure(Failure { kind: Kind::TargetAbsent | Kind::Throttled, .. }) => None,
        obstacle => Some(obstacle),
    }
}

async fn check_endpoint(spec: &TunnelSpec, forward: &Forward, aws: &Aws) -> Result<(), Obstacle> {
    require_matches(aws.find_instances(&spec.target).await)?;
    Ok(forward.ready(Duration::ZERO).await?)
}

async fn check_sessions(spec: &TunnelSpec, session: &SessionSpec, aws: &Aws) -> Result<(), Obstacle> {
    let matches = require_matches(aws.look_up(&spec.target).await);
    if let Selector::Id(id) = &spec.target.selector {
        dry_run(id.clone(), spec, session, aws).await?;
        // A connection to an id needs no look-up, so it doesn't matter if that failed.
        return match matches {
            Err(Obstacle::NoMatch) => Err(Obstacle::NoMatch),
            _ => Ok(()),
        };
    }
    let matches = matches?;
    let node = match spec.target.choose(matches.clone(), aws) {
        // The permissions for one that is still booting can be tried already.
        Err(Failure { kind: Kind::TargetAbsent, .. }) => matches[0].id.clone(),
        chosen => chosen?,
    };
    Ok(dry_run(node, spec, session, aws).await?)
}

fn require_matches<T>(found: Result<Vec<T>, Failure>) -> Result<Vec<T>, Obstacle> {
    match found {
        Ok(matches) if matches.is_empty() => Err(Obstacle::NoMatch),
        Err(Failure { kind: Kind::TargetAbsent, .. }) => Err(Obstacle::NoMatch),
        found => Ok(found?),
    }
}

/// Calls `StartSession` as a connection would, but with a port that AWS turns down once it has checked the keys, the
/// permissions and the document's name. The API has no dry run of its own, and a session may cost money.
async fn dry_run(node: String, spec: &TunnelSpec, session: &SessionSpec, aws: &Aws) -> Result<(), Failure> {
    // The user's own document may take any port, and AWS charges for a session on a hybrid node.
    if session.document.is_some() && is_charged(&node) {
        return Ok(());
    }
    let destination = match spec.forwards.first() {
        Some(forward) => forward.destination.clone(),
        None => Destination { host: Some(DRY_RUN.into()), port: 0 },
    };
    let mut request = session.request(node, &spec.session_destination(&destination));
    request.parameters.insert("portNumber".into(), vec![DRY_RUN.into()]);
    let call = || async {
        quota::OF_THIS_PROCESS.start_session.take_turn(Priority::Extra).await;
        aws.start_session(&request)
            .await
            .inspect_err(|failure| quota::OF_THIS_PROCESS.start_session.on_failure(failure))
    };
    match retry_throttled(call).await {
        Ok((id, _)) => {
            if let Err(failure) = aws.terminate_session(&id).await {
                warn!("{}", failure.context(format_args!("can't end the session {id}")).explained());
            }
            Ok(())
        }
        Err(failure) if is_about_more_than_the_port(&failure) => Err(failure),
        Err(_) => Ok(()),
    }
}

/// Whether a failure of the dry run would be that of a real call too.
fn is_about_more_than_the_port(failure: &Failure) -> bool {
    matches!(failure.kind, Kind::Denied | Kind::Credentials | Kind::Unreachable)
        || failure.cause == Some(Cause::InvalidDocumentOrReason)
}

impl From<Failure> for Obstacle {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}
