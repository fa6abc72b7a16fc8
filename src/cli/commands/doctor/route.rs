//! The steps from the target to the destination.

use std::time::Duration;

use anyhow::Result;
use humantime::format_duration;

use super::checklist::{DATABASE, DESTINATION, ENDPOINT, TARGET, WEBSOCKET};
use super::{session, target};
use crate::aws::Aws;
use crate::aws::rds::Database;
use crate::aws::targets::Target;
use crate::base::backoff::retry;
use crate::base::failure::Failure;
use crate::base::scope::Scope;
use crate::protocol::StreamEnd;
use crate::tunnel::transport::session::Stream;
use crate::tunnel::{Destination, Dialer, Route, TunnelSpec, Via, Wait};

/// Prints that there is no target to check.
pub fn skip_route() -> Result<()> {
    TARGET.skipped("pass --target to check one")
}

/// Prints the outcome of looking a database up in RDS, if the tunnel names one.
pub fn check_database(found: Result<Option<Database>, Failure>) -> Result<Option<Database>> {
    let Some(database) = DATABASE.require(found)? else { return Ok(None) };
    DATABASE.passed(format_args!("RDS has it at {}:{}", database.host, database.port))?;
    Ok(Some(database))
}

/// Checks the target, the transport, and the destination if there is a `timeout` for it.
pub async fn check_route(
    spec: &TunnelSpec,
    destination: Destination,
    timeout: Option<Duration>,
    aws: &Aws,
    scope: &Scope,
) -> Result<()> {
    match &spec.via {
        Via::SessionManager(settings) => {
            let node = target::check(aws, &spec.target, spec.start_wait).await?;
            // A tunnel has no need to run anything in a container.
            if timeout.is_none()
                && let Some(container) = node.container
            {
                session::check_exec(aws, scope, container).await?;
            }
            let request = settings.request(node.id, &destination);
            let session = session::check_opening(aws, scope, request, spec.session_options()).await?;
            let Some(timeout) = timeout else { return DESTINATION.skipped("pass --port to check one") };
            check_destination(session.open()?, &spec.route(destination), timeout).await
        }
        Via::InstanceConnect(endpoint) => {
            let instance = check_instance(aws, &spec.target, endpoint.id.as_deref(), spec.start_wait).await?;
            let Some(timeout) = timeout else {
                return WEBSOCKET.skipped("pass --port to check it, and the destination");
            };
            let dialer =
                Dialer::new(&TunnelSpec { target: Target::id(instance), ..spec.clone() }, aws, scope);
            let stream = WEBSOCKET.require(dialer.open(&destination, &Wait::default()).await)?;
            WEBSOCKET.passed("open")?;
            check_destination(stream, &spec.route(destination), timeout).await
        }
    }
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

/// Waits for a first byte, which is the only proof of a connection that either transport gives.
async fn check_destination(stream: Stream, route: &Route, timeout: Duration) -> Result<()> {
    match tokio::time::timeout(timeout, stream.read()).await {
        Ok(Ok(_)) => DESTINATION.passed(format_args!("{route} answered")),
        Ok(Err(StreamEnd::Closed { .. })) => DESTINATION.unsure(format_args!(
            "{route} closed the connection without a word, which is also how some agents report a refusal"
        )),
        Ok(Err(end)) => DESTINATION.require(route.check(&end)),
        Err(_) => DESTINATION.unsure(format_args!(
            "{route} neither spoke nor refused in {}: it may be waiting for the client, as PostgreSQL and \
             HTTP do, or a firewall may be dropping the connection",
            format_duration(timeout)
        )),
    }
}
