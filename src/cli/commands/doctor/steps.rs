//! Takes the steps of a tunnel one at a time, and prints a line for each.

use std::time::Duration;

use anyhow::Result;
use humantime::{format_duration, format_rfc3339_seconds};

use super::checklist::{
    API, CONFIG, CREDENTIALS, DATABASE, DESTINATION, ENDPOINT, IDENTITY, PROXY, REGION, TARGET, WEBSOCKET,
};
use super::{session, target};
use crate::aws::rds::Database;
use crate::aws::targets::Target;
use crate::aws::{Aws, Settings, optional_calls};
use crate::base::backoff::retry;
use crate::base::failure::{Failure, Kind};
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
    let stream = match &spec.via {
        Via::SessionManager(settings) => {
            let node = target::check(aws, &spec.target, spec.start_wait).await?;
            // A tunnel has no need to run anything in a container.
            if let Some(container) = node.container.filter(|_| timeout.is_none()) {
                session::check_exec(aws, scope, container).await?;
            }
            let request = settings.request(node.id, &destination);
            let session = session::check_opening(aws, scope, request, spec.session_options()).await?;
            timeout.map(|_| session.open()).transpose()?
        }
        Via::InstanceConnect(endpoint) => {
            let instance = check_instance(aws, &spec.target, endpoint.id.as_deref(), spec.start_wait).await?;
            if timeout.is_none() {
                return WEBSOCKET.skipped("pass --port to check it, and the destination");
            }
            let dialer =
                Dialer::new(&TunnelSpec { target: Target::id(instance), ..spec.clone() }, aws, scope);
            let stream = WEBSOCKET.require(dialer.open(&destination, &Wait::default()).await)?;
            WEBSOCKET.passed("open")?;
            Some(stream)
        }
    };
    match stream.zip(timeout) {
        Some((stream, timeout)) => check_destination(stream, &spec.route(destination), timeout).await,
        None => DESTINATION.skipped("pass --port to check one"),
    }
}

/// Checks the steps that need no target, from the configuration to the API.
pub async fn check_access(settings: Settings, via: &Via) -> Result<Aws> {
    let aws = CONFIG.require(Aws::load(settings).await)?;
    CONFIG
        .passed(aws.profile().map_or("no profile is chosen".into(), |name| format!("the profile {name}")))?;

    let expiry = CREDENTIALS.require(aws.credentials().await)?.expiry();
    let until = expiry.map(|time| format!(", until {}", format_rfc3339_seconds(time))).unwrap_or_default();
    CREDENTIALS.passed(CREDENTIALS.require(aws.credentials_source().await)? + &until)?;
    REGION.passed(REGION.require(aws.region())?)?;

    let uses_ssm = via.is_session_manager();
    let (service, name) = if uses_ssm { ("ssm", "Systems Manager") } else { ("ec2", "EC2") };
    PROXY.passed(PROXY.require(aws.probe_proxy(service).await)?.as_deref().unwrap_or("none is used"))?;

    let probe = || async { if uses_ssm { aws.probe_ssm().await } else { aws.probe_ec2().await } };
    match optional_calls(retry(Duration::ZERO, probe)).await {
        // AWS checks the signature first, so a denial shows as much as an answer.
        Err(Failure { kind: Kind::Denied, .. }) => {}
        outcome => API.require(outcome)?,
    }
    API.passed(format_args!("{name} answers, and knows the credentials"))?;

    // A tunnel doesn't need STS, but the wrong account explains many a missing target.
    match aws.caller().await {
        Ok(arn) => IDENTITY.passed(arn)?,
        Err(failure) => IDENTITY.unsure(failure.context("STS can't say"))?,
    }
    Ok(aws)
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
    ENDPOINT.passed(ENDPOINT.require(aws.find_endpoint(&placement, endpoint).await)?.id)?;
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
