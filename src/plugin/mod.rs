//! The binary as AWS's `session-manager-plugin`, serving a session that the AWS CLI has started.
//!
//! Scripts wait for particular lines on the plugin's stdout, so those are kept to the letter.

mod arguments;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::Notify;
use tracing::{debug, error};

use crate::aws::Aws;
use crate::failure::{Failure, Kind};
use crate::os;
use crate::parse;
use crate::protocol::{Agent, CLIENT_VERSION, End, Framing, Options, SessionType, StreamEnd};
use crate::report::printable;
use crate::scope::Scope;
use crate::session::{Grant, Launcher, Origin, Session};
use crate::shell::{self, Ending, Mode};
use crate::tunnel::{
    Bind, Destination, Forward, Listener, LocalAddress, Relayed, Route, Transport, Via, relay,
};
use arguments::{Invocation, OPERATION, RESPONSE_VARIABLE, Request};

pub const NAME: &str = "session-manager-plugin";

/// Our arguments, if we were called under the plugin's name or with arguments of its shape.
pub fn arguments() -> Option<Vec<String>> {
    let mut words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let has_its_name = Path::new(&words.next()?).file_stem().is_some_and(|name| name == NAME);
    let arguments: Vec<_> = words.collect();
    let has_its_shape = matches!(&arguments[..], [response, _, operation, ..]
        if operation == OPERATION && (response.starts_with('{') || response.starts_with(RESPONSE_VARIABLE)));
    (has_its_name || has_its_shape).then_some(arguments)
}

pub async fn run(arguments: &[String], scope: &Scope) -> Result<()> {
    let invocation = match arguments {
        // `ecs execute-command` checks that this succeeds.
        [] => {
            return Ok(writeln!(
                std::io::stdout(),
                "ssm-tunnel is standing in for the Session Manager plugin."
            )?);
        }
        // The CLI decides by this what the plugin can do, and accepts only numbers.
        [flag] if flag == "--version" => return Ok(writeln!(std::io::stdout(), "{CLIENT_VERSION}")?),
        _ => Invocation::parse(arguments)?,
    };
    let has_token_in_arguments = invocation.request.is_for_ecs() && arguments[0].starts_with('{');
    match serve(invocation, scope).await {
        // After any other status, the CLI would print our arguments.
        Err(failure) if has_token_in_arguments => error!("{}", Failure::from(failure).explained()),
        outcome => outcome?,
    }
    Ok(())
}

async fn serve(invocation: Invocation, scope: &Scope) -> Result<()> {
    let Invocation { session_id: id, mut ticket, settings, request, may_use_credentials } = invocation;
    let aws = Aws::load(settings).await?;
    let can_call_aws = may_use_credentials
        && aws
            .credentials()
            .await
            .inspect_err(|failure| debug!("going on without credentials: {failure}"))
            .is_ok();
    ticket.needs_signature = can_call_aws;

    let may_be_silent =
        request.is_for_ecs() || request.document_name.as_ref().is_some_and(|it| it.ends_with("Command"));
    let is_port = request.parameter("portNumber").is_some();
    let wait = if may_be_silent && !is_port {
        shell::WAIT_IF_IT_MAY_BE_SILENT
    } else {
        shell::WAIT_IF_IT_SPEAKS_FIRST
    };
    let options = Options { handshake_optional_for: Some(wait), ..Options::default() };
    let launcher = Launcher { aws, options, scope: scope.clone() };
    let target = request.target.clone().unwrap_or_else(|| "the target".into());
    let grant = Grant { target: target.clone(), id: id.clone(), ticket, can_call_aws };

    let mut herald = Herald { id, uses_stderr: true };
    let work = async {
        let changed = Arc::new(Notify::new());
        let session = launcher.start(Origin::Granted(grant), changed.clone()).await?;
        let agent = session.agent();
        herald.uses_stderr = agent.session_type == SessionType::Port && !agent.is_forwarding();
        herald.say(&format!("\nStarting session with SessionId: {}\n", herald.id));
        match agent.session_type {
            SessionType::Port if agent.is_forwarding() => {
                let can_start_more = can_call_aws && request.target.is_some();
                let more = can_start_more.then(|| Launcher { options: Options::default(), ..launcher });
                forward(session, &changed, route(target, &request, &agent), more, &herald, scope).await
            }
            SessionType::Port => carry_stdio(&session, &route(target, &request, &agent)).await,
            SessionType::Terminal | SessionType::Command => attach(&session).await,
        }
    };
    // As with AWS's plugin, a session that opened is a success however it ends.
    match os::until_signal(work).await?.transpose()? {
        Some(Some(reason)) => herald.say(&format!("\n\nSessionId: {} : {reason}\n\n", herald.id)),
        Some(None) | None => herald.say(&format!("\n\nExiting session with sessionId: {}.\n\n", herald.id)),
    }
    Ok(())
}

/// Prints the lines that scripts look for. In an ssh session, stdout is the connection.
struct Herald {
    id: String,
    uses_stderr: bool,
}

impl Herald {
    fn say(&self, text: &str) {
        let text = printable(text);
        let _ = match self.uses_stderr {
            true => std::io::stderr().write_all(text.as_bytes()),
            false => std::io::stdout().write_all(text.as_bytes()),
        };
    }
}

/// This and the two below return the reason that the session ended, if it has one.
async fn forward(
    session: Session,
    changed: &Notify,
    route: Route,
    more_sessions: Option<Launcher>,
    herald: &Herald,
    scope: &Scope,
) -> Result<Option<String>> {
    os::raise_open_file_limit();
    let (agent, session) = (session.agent(), Arc::new(session));
    let listener =
        Listener::bind(&local_address(&agent)?).map_err(|it| it.hint("choose another localPortNumber"))?;
    let opened = match listener.address() {
        LocalAddress::Tcp(_, port) => format!("Port {port}"),
        LocalAddress::Socket(path) => format!("Unix socket {}", path.display()),
    };
    herald.say(&format!("{opened} opened for sessionId {}.\nWaiting for connections...\n", herald.id));

    // Without smux each connection needs a session of its own, so the CLI's is traded for a pool.
    if let Some(launcher) = more_sessions.filter(|_| agent.framing() == Framing::Raw) {
        drop(session);
        Forward::serve(listener, route, launcher, Duration::ZERO);
        return std::future::pending().await;
    }
    let forward =
        Forward::serve_over(Transport::Given(session.clone()), listener, route, scope, Duration::ZERO);
    loop {
        match session.end() {
            Some(end) => {
                // Readers still get what had arrived for them.
                forward.idle_for(Duration::ZERO).await;
                return Ok(reason(end));
            }
            None => changed.notified().await,
        }
    }
}

async fn carry_stdio(session: &Session, route: &Route) -> Result<Option<String>> {
    let stream = session.open().context("the session is in use")?;
    Ok(match relay(&stream, tokio::io::stdin(), tokio::io::stdout()).await {
        Relayed::Ended(end) => route.judge(&end).err().map(|failure| failure.message),
        Relayed::ReadFailed(_) | Relayed::WriteFailed(_) => None,
    })
}

async fn attach(session: &Session) -> Result<Option<String>> {
    let stream = session.open().context("the session is in use")?;
    let mode = Mode { has_pty: session.agent().session_type == SessionType::Terminal, as_plugin: true };
    Ok(match shell::attach(&stream, mode).await {
        Ok(Ending::Remote { end: StreamEnd::Lost(end), .. }) => reason(end),
        Ok(Ending::Remote { end: StreamEnd::Unanswered(reason), .. }) => reason,
        Ok(_) => None,
        Err(error) => Some(error.to_string()),
    })
}

fn reason(end: End) -> Option<String> {
    (!matches!(end, End::Stopped | End::Closed { reason: None, intact: true })).then(|| end.to_string())
}

fn route(target: String, request: &Request, agent: &Agent) -> Route {
    let setting = |name| request.parameter(name).or(agent.property(name));
    let port = setting("portNumber").and_then(|port| port.parse().ok()).unwrap_or_default();
    let destination = Destination { host: setting("host").map(str::to_owned), port };
    Route {
        target,
        destination,
        document: request.document_name.clone(),
        reason: request.reason.clone(),
        via: Via::SessionManager,
    }
}

fn local_address(agent: &Agent) -> Result<LocalAddress, Failure> {
    let invalid = |why: String| Kind::Usage.because(format!("the session's document is not usable: {why}"));
    if agent.property("localConnectionType") == Some("unix") {
        let path =
            agent.property("localUnixSocket").ok_or_else(|| invalid("it has no localUnixSocket".into()))?;
        return Ok(LocalAddress::Socket(path.into()));
    }
    let port = agent.property("localPortNumber").map_or(Ok(0), parse::local_port).map_err(invalid)?;
    Ok(LocalAddress::Tcp(Bind::Loopback, port))
}
