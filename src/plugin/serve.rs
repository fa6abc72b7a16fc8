//! Opens the session, and serves it as whatever its handshake says that it is.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Notify;
use tracing::{debug, warn};

use super::arguments::{Invocation, StartRequest};
use super::output::PluginOutput;
use crate::aws::ssm::Ticket;
use crate::aws::targets::Target;
use crate::aws::{Aws, Settings};
use crate::failure::{Failure, Kind};
use crate::os::StopRequests;
use crate::protocol::{Agent, End, Framing, Options, SessionType, StreamEnd};
use crate::remote::{self, Mode};
use crate::scope::Scope;
use crate::session::{Grant, Launcher, Origin, Session};
use crate::tunnel::{
    Bind, Destination, Forward, Listener, LocalAddress, Relayed, Route, Transport, Via, relay_stdio,
};
use crate::{os, parse};

/// How serving a session ended.
pub enum Ending {
    /// The session ended, with a reason unless it simply finished.
    Ended(Option<String>),
    /// The session ended with data lost, which its caller has no other way to learn.
    Lost(Failure),
    Stopped,
}

pub async fn serve(
    invocation: Invocation,
    output: &mut PluginOutput,
    scope: &Scope,
    stops: &mut StopRequests,
) -> Result<Ending> {
    let changed = Arc::new(Notify::new());
    let (session, route, more) = tokio::select! {
        opened = open(invocation, &changed, scope) => opened?,
        _ = stops.next() => return Ok(Ending::Stopped),
    };
    let agent = session.agent();
    output.uses_stderr = agent.session_type == SessionType::Port && !agent.is_forwarding();
    output.starting();
    if agent.session_type != SessionType::Port {
        return Ok(attach(&session, stops).await);
    }
    let carry = async {
        match agent.is_forwarding() {
            true => forward(session, &changed, route, more, output, scope).await,
            false => Ok(carry_stdio(session, route, scope).await),
        }
    };
    tokio::select! {
        ending = carry => ending,
        _ = stops.next() => Ok(Ending::Stopped),
    }
}

/// Opens the session. Also returns where it leads, and the means to start more like it if there are any.
async fn open(
    invocation: Invocation,
    changed: &Arc<Notify>,
    scope: &Scope,
) -> Result<(Session, Route, Option<Launcher>)> {
    let Invocation { session_id: id, stream_url, token, settings, request, may_use_credentials, keepalive } =
        invocation;
    let (aws, can_call_aws) = load_aws(settings, may_use_credentials).await?;
    let ticket = Ticket { url: stream_url, token, needs_signature: can_call_aws };
    let target = request.target.clone().unwrap_or_else(|| "the target".into());
    let grant = Grant { target: target.clone(), id, ticket, can_call_aws };

    let options =
        Options { handshake_optional_for: request.handshake_optional_for(), keepalive, ..Options::default() };
    let launcher = Launcher { aws, options, scope: scope.clone() };
    let session = launcher.start(Origin::Granted(grant), changed.clone()).await?;
    let route = route(target, &request, &session.agent());
    let more = Launcher { options: Options { keepalive, ..Options::default() }, ..launcher };
    Ok((session, route, (can_call_aws && request.target.is_some()).then_some(more)))
}

/// Loads the configuration, and says whether there are credentials. The token alone may open the session, so neither
/// their lack nor a bad profile is a failure.
async fn load_aws(settings: Settings, mut may_use_credentials: bool) -> Result<(Aws, bool), Failure> {
    let aws = match Aws::load(settings.clone()).await {
        Ok(aws) => aws,
        Err(failure) => {
            warn!("going on without a profile: {failure}");
            // A profile in the arguments outranks the environment, whose keys may be someone else's.
            may_use_credentials &= settings.profile.is_none();
            Aws::load(Settings { ignores_profiles: true, ..settings }).await?
        }
    };
    let has_credentials = may_use_credentials
        && aws.credentials().await.inspect_err(|lack| debug!("going on without credentials: {lack}")).is_ok();
    Ok((aws, has_credentials))
}

async fn forward(
    session: Session,
    changed: &Notify,
    route: Route,
    more_sessions: Option<Launcher>,
    output: &PluginOutput,
    scope: &Scope,
) -> Result<Ending> {
    os::raise_open_file_limit();
    let listener = listen(&session.agent())?;
    output.listening(listener.address());

    // Without smux each connection needs a session of its own, so the CLI's is traded for a pool.
    if let Some(launcher) = more_sessions.filter(|_| session.agent().framing() == Framing::Raw) {
        drop(session);
        let forward = Forward::serve(listener, route, launcher, Duration::ZERO);
        return announce_first_connection(&forward, output).await;
    }
    let session = Arc::new(session);
    let forward =
        Forward::serve_over(Transport::Given(session.clone()), listener, route, scope, Duration::ZERO);
    let until_ended = async {
        while session.end().is_none() {
            changed.notified().await;
        }
        // Readers still get what had arrived for them.
        forward.idle_for(Duration::ZERO).await;
        Ok(Ending::Ended(session.end().and_then(reason)))
    };
    tokio::select! {
        biased;
        never = announce_first_connection(&forward, output) => never,
        reason = until_ended => reason,
    }
}

/// Prints the line for the first connection, and never returns.
async fn announce_first_connection<T>(forward: &Forward, output: &PluginOutput) -> T {
    forward.first_connection().await;
    output.accepted();
    std::future::pending().await
}

async fn carry_stdio(session: Session, route: Route, scope: &Scope) -> Ending {
    match relay_stdio(route, std::future::ready(session.open()), scope).await {
        Relayed::Complete | Relayed::Dropped => Ending::Ended(None),
        Relayed::Failed(failure) => Ending::Ended(session.end().and_then(reason).or(Some(failure.message))),
        Relayed::InputLost(failure) => Ending::Lost(failure),
    }
}

async fn attach(session: &Session, stops: &mut StopRequests) -> Ending {
    Ending::Ended(match remote::attach(session, Mode::Plugin, stops).await {
        Ok(remote::Ending::Stopped(_)) => return Ending::Stopped,
        Ok(remote::Ending::Remote { end: StreamEnd::Lost(end), .. }) => reason(end),
        Ok(remote::Ending::Remote { end: StreamEnd::Unanswered(reason), .. }) => reason,
        Ok(_) => None,
        Err(error) => Some(error.to_string()),
    })
}

/// Why a session ended, unless it simply finished.
fn reason(end: End) -> Option<String> {
    (!matches!(end, End::Stopped | End::Closed { reason: None, intact: true })).then(|| end.to_string())
}

fn route(target: String, request: &StartRequest, agent: &Agent) -> Route {
    let setting = |name| request.parameter(name).or(agent.property(name));
    let port = setting("portNumber").and_then(|port| port.parse().ok()).unwrap_or_default();
    Route {
        target: Target::id(target),
        destination: Destination { host: setting("host").map(str::to_owned), port },
        document: request.document_name.clone(),
        reason: request.reason.clone(),
        via: Via::SessionManager,
        sessions: Default::default(),
    }
}

fn listen(agent: &Agent) -> Result<Listener, Failure> {
    let invalid = |why: String| Kind::Usage.because(format!("the session's document is not usable: {why}"));
    if agent.property("localConnectionType") == Some("unix") {
        let path =
            agent.property("localUnixSocket").ok_or_else(|| invalid("it has no localUnixSocket".into()))?;
        return Listener::bind(&LocalAddress::Socket(path.into()));
    }
    let port = agent.property("localPortNumber").map_or(Ok(0), parse::local_port).map_err(invalid)?;
    Listener::bind(&LocalAddress::Tcp(Bind::Loopback, port))
        .map_err(|failure| failure.hint("choose another localPortNumber, or 0 for any free one"))
}
