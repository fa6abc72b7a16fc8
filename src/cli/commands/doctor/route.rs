//! The steps from the target to the destination.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::checklist::{CONNECTOR, DATABASE, DESTINATION, ENDPOINT, TARGET, WEBSOCKET};
use super::destination::Probe;
use super::{session, target};
use crate::aws::Aws;
use crate::aws::rds::Database;
use crate::aws::targets::Target;
use crate::base::backoff::retry;
use crate::base::failure::Failure;
use crate::base::scope::Scope;
use crate::cli::database::{Asking, fill_in_target};
use crate::protocol::connector::VERSION;
use crate::tunnel::settings::TunnelSettings;
use crate::tunnel::transport::connector::Connector;
use crate::tunnel::transport::session::Launcher;
use crate::tunnel::transport::target_stream::TargetStream;
use crate::tunnel::{ConnectorSpec, Destination, Dialer, Sessions, TunnelSpec, Via, Wait};

/// Prints that there is no target to check.
pub fn skip_route() -> Result<()> {
    TARGET.skipped("pass --target to check one")
}

/// Looks a database up in RDS if the tunnel names one, and finds a target for it if there is none.
pub async fn check_database(settings: &mut TunnelSettings, aws: &Aws) -> Result<Option<Database>> {
    let Some(database) = DATABASE.require(settings.look_up_rds(aws).await)? else { return Ok(None) };
    DATABASE.passed(format_args!("RDS has it at {}:{}", database.host, database.port))?;
    settings.fit_login_to(&database);
    TARGET.require(fill_in_target(settings, &database, aws, Asking::Never).await.map_err(Failure::from))?;
    Ok(Some(database))
}

/// Checks the target, the transport, and the destination if there is a `probe` for it.
pub async fn check_route(
    spec: &TunnelSpec,
    destination: Destination,
    probe: Option<Probe>,
    aws: &Aws,
    scope: &Scope,
) -> Result<()> {
    match &spec.via {
        Via::SessionManager(settings) => {
            let node = target::check(aws, &spec.target, spec.start_wait).await?;
            // A tunnel has no need to run anything in a container.
            if probe.is_none()
                && let Some(container) = node.container
            {
                session::check_exec(aws, scope, container).await?;
            }
            let request = settings.request(node.id.clone(), &destination);
            let session = session::check_opening(aws, scope, request, spec.session_options()).await?;
            let Some(probe) = probe else { return skip_destination() };
            probe.run(session.open()?.into(), &spec.route(destination), &node.id, aws).await
        }
        Via::Connector(settings) => {
            let node = target::check(aws, &spec.target, spec.start_wait).await?;
            let connector = check_connector(spec, settings, &node.id, aws, scope).await?;
            let Some(probe) = probe else { return skip_destination() };
            let stream = connector.open(&destination, &Wait::default()).await?;
            probe.run(TargetStream::Connector(stream), &spec.route(destination), &node.id, aws).await
        }
        Via::InstanceConnect(endpoint) => {
            let instance = check_instance(aws, &spec.target, endpoint.id.as_deref(), spec.start_wait).await?;
            let Some(probe) = probe else {
                return WEBSOCKET.skipped("pass --port to check it, and the destination");
            };
            let dialer =
                Dialer::new(&TunnelSpec { target: Target::id(instance.clone()), ..spec.clone() }, aws, scope);
            let stream = WEBSOCKET.require(dialer.open(&destination, &Wait::default()).await)?;
            WEBSOCKET.passed("open")?;
            probe.run(stream, &spec.route(destination), &instance, aws).await
        }
    }
}

fn skip_destination() -> Result<()> {
    DESTINATION.skipped("pass --port to check one")
}

/// Checks one session to the connector's port, and that the connector admits it.
async fn check_connector(
    spec: &TunnelSpec,
    settings: &ConnectorSpec,
    node: &str,
    aws: &Aws,
    scope: &Scope,
) -> Result<Arc<Connector>> {
    let mut settings = settings.clone();
    settings.sessions.sessions = Sessions::Exactly(1);
    let port = settings.port;
    let request = settings.sessions.request(node.to_owned(), &settings.address());
    let connector = Connector::new(spec, settings, Launcher::new(aws, scope));
    connector.adopt(session::check_opening(aws, scope, request, spec.session_options()).await?);
    CONNECTOR.require(connector.ready(spec.start_wait).await)?;
    CONNECTOR.passed(format_args!("it answered on port {port}, and speaks version {VERSION}"))?;
    Ok(connector)
}

/// Checks the instance and its Instance Connect Endpoint, and returns the instance's id.
async fn check_instance(
    aws: &Aws,
    target: &Target,
    endpoint: Option<&str>,
    wait: Duration,
) -> Result<String> {
    let (id, placement) = TARGET.require(retry(wait, || aws.find_instance(target)).await)?;
    TARGET.passed(format_args!("{id} is running, at {}", placement.address))?;
    let endpoint = ENDPOINT.require(aws.find_endpoint(&placement, endpoint).await)?;
    ENDPOINT.passed(endpoint.id)?;
    Ok(id)
}
