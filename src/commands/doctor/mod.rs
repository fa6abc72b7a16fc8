//! `ssm-tunnel doctor`: the steps of a tunnel, taken one at a time.

mod checklist;
mod session;

use std::time::Duration;

use anyhow::Result;
use humantime::{format_duration, format_rfc3339_seconds};

use super::plan::{DefaultPort, Plan};
use crate::aws::targets::Target;
use crate::aws::{Aws, Settings};
use crate::backoff::retry;
use crate::cli::{DoctorArgs, SavedArgs};
use crate::failure::{Failure, Kind};
use crate::protocol::StreamEnd;
use crate::saved;
use crate::scope::Scope;
use crate::session::{Launcher, Stream};
use crate::tunnel::{Destination, Route, Transport, Via, Wait};
use checklist::{
    API, CONFIG, CREDENTIALS, DESTINATION, ENDPOINT, IDENTITY, PROXY, REGION, TARGET, WEBSOCKET,
};

/// A session must name a port, even if nothing will connect to it.
const PLACEHOLDER_PORT: u16 = 22;

pub async fn run(args: DoctorArgs, settings: Settings, scope: &Scope) -> Result<()> {
    if let Some(name) = args.saved {
        let file = saved::File::read(args.config.as_deref())?;
        return check_saved(file.tunnels(&[name])?.remove(0).args, args.timeout, scope).await;
    }
    let DoctorArgs { session: options, remote_host, port, timeout, .. } = args;
    let aws = check_access(settings, &options.transport()?).await?;
    if options.node.target.is_none() {
        return TARGET.skipped("pass --target to check one");
    }
    let route = options.route(Destination { host: remote_host, port: port.unwrap_or(PLACEHOLDER_PORT) })?;
    check_route(route, options.launcher(aws, scope), options.node.wait, port.map(|_| timeout)).await
}

async fn check_saved(
    SavedArgs { tunnel, global }: SavedArgs,
    timeout: Duration,
    scope: &Scope,
) -> Result<()> {
    let (plan, options) = (Plan::new(&tunnel, DefaultPort::Free)?, &tunnel.session);
    let aws = check_access(global.settings()?, &options.transport()?).await?;
    for (_, route) in plan.forwards {
        check_route(route, options.launcher(aws.clone(), scope), options.node.wait, Some(timeout)).await?;
    }
    Ok(())
}

/// The destination is dialled only if there is a `timeout` for it.
async fn check_route(
    route: Route,
    launcher: Launcher,
    wait: Duration,
    timeout: Option<Duration>,
) -> Result<()> {
    let aws = launcher.aws.clone();
    let stream = match &route.via {
        Via::SessionManager => {
            let node = session::check_target(&aws, &route.target, wait).await?;
            let session = session::check_opening(launcher, route.request(node)).await?;
            timeout.map(|_| session.open()).transpose()?
        }
        Via::InstanceConnect { endpoint_id, .. } => {
            let instance = check_instance(&aws, &route.target, endpoint_id.as_deref(), wait).await?;
            if timeout.is_none() {
                return WEBSOCKET.skipped("pass --port to check it, and the destination");
            }
            Some(check_tunnel(Route { target: Target::id(instance), ..route.clone() }, launcher).await?)
        }
    };
    match stream.zip(timeout) {
        Some((stream, timeout)) => check_destination(stream, &route, timeout).await,
        None => DESTINATION.skipped("pass --port to check one"),
    }
}

/// The steps that need no target.
async fn check_access(settings: Settings, via: &Via) -> Result<Aws> {
    let aws = CONFIG.require(Aws::load(settings).await)?;
    CONFIG
        .passed(aws.profile().map_or("no profile is chosen".into(), |name| format!("the profile {name}")))?;

    let expiry = CREDENTIALS.require(aws.credentials().await)?.expiry();
    let until = expiry.map(|time| format!(", until {}", format_rfc3339_seconds(time))).unwrap_or_default();
    CREDENTIALS.passed(CREDENTIALS.require(aws.credentials_source())? + &until)?;
    REGION.passed(REGION.require(aws.region())?)?;

    let uses_ssm = *via == Via::SessionManager;
    let (service, name) = if uses_ssm { ("ssm", "Systems Manager") } else { ("ec2", "EC2") };
    PROXY.passed(PROXY.require(aws.probe_proxy(service).await)?.as_deref().unwrap_or("none is used"))?;

    let probe = || async { if uses_ssm { aws.probe_ssm().await } else { aws.probe_ec2().await } };
    match retry(Duration::ZERO, probe).await {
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

/// Returns the instance's id.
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

async fn check_tunnel(route: Route, launcher: Launcher) -> Result<Stream> {
    let stream = WEBSOCKET.require(Transport::new(route, launcher).open(&Wait::default()).await)?;
    WEBSOCKET.passed("open")?;
    Ok(stream)
}

/// Neither transport reports that a connection was made, so only a first byte proves it.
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
