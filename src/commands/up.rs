//! `ssm-tunnel up`

use std::process::ExitCode;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use futures_util::future::{join_all, select_all};
use serde_json::json;
use tracing::{error, info};

use super::options::identities;
use super::plan::{DefaultPort, Plan};
use super::{fail_if_stopped, print_json_lines, run_until_stopped};
use crate::aws::Aws;
use crate::cli::UpArgs;
use crate::display::{self, Row};
use crate::failure::Failure;
use crate::os::Attached;
use crate::registry::{ForwardRecord, Place, Registration, Registry};
use crate::saved::{self, Tunnel};
use crate::scope::Scope;

pub async fn run(args: UpArgs, attached: Option<Attached>, scope: &Scope) -> Result<ExitCode> {
    let file = saved::File::read(args.config.as_deref())?;
    let tunnels = file.tunnels(&if args.all { file.names() } else { args.names.clone() })?;
    info!("Using {}", file.path().display());
    let serving = serve(&tunnels, &args, attached, scope);
    if args.detach { fail_if_stopped(scope, serving).await } else { run_until_stopped(scope, serving).await }
}

/// Returns when the last tunnel has gone.
async fn serve(
    tunnels: &[Tunnel],
    args: &UpArgs,
    attached: Option<Attached>,
    scope: &Scope,
) -> Result<ExitCode> {
    let starts = tunnels.iter().zip(identities(tunnels).await).map(async |(tunnel, aws)| {
        let started = start(tunnel, aws, args, scope).await.map_err(Failure::from);
        started.inspect_err(|failure| error!("{}: {}", tunnel.name, failure.explained()))
    });
    let outcomes = display::while_connecting("Connecting", join_all(starts)).await;
    let status = outcomes.iter().find_map(|it| it.as_ref().err()).map_or(0, |first| first.kind.exit_code());
    // One may have been stopped while another was still starting.
    let running: Vec<_> = outcomes
        .iter()
        .flatten()
        .flatten()
        .filter(|it| it.scope().stopped().now_or_never().is_none())
        .collect();
    let Some((first, others)) = running.split_first() else { return Ok(status.into()) };

    if let Some(attached) = attached {
        let log = first.open_log()?;
        others.iter().try_for_each(|other| other.share_log(first))?;
        let names: Vec<_> = running.iter().map(|it| it.name()).collect();
        info!("Running in the background until `ssm-tunnel stop {}`", names.join(" "));
        attached.detach_with_status(Some(log), status).await.context("can't go into the background")?;
    }
    show_until_stopped(running, !args.detach).await;
    Ok(ExitCode::SUCCESS)
}

async fn show_until_stopped(mut running: Vec<&Registration>, is_watched: bool) {
    while !running.is_empty() {
        let rows = running
            .iter()
            .flat_map(|tunnel| tunnel.forwards().into_iter().map(|it| Row::named(tunnel.name(), it)))
            .collect();
        let (_, stopped, _) = tokio::select! {
            first = select_all(running.iter().map(|it| Box::pin(it.scope().stopped()))) => first,
            never = display::show(rows) => never,
        };
        let name = running.remove(stopped).name();
        // In the background, this would be left in the log of the others.
        if is_watched {
            info!("{name}: stopped");
        }
    }
}

/// `None` if the same tunnel is in the background already.
async fn start(
    tunnel: &Tunnel,
    aws: Result<Aws, Failure>,
    up: &UpArgs,
    scope: &Scope,
) -> Result<Option<Registration>> {
    let (name, aws) = (&tunnel.name, aws?);
    match aws.profile() {
        Some(profile) if aws.uses_environment_keys() => {
            info!("{name}: using the keys in the environment, which outrank the profile {profile}")
        }
        Some(profile) => info!("{name}: using the profile {profile}"),
        None => info!("{name}: using the default credentials"),
    }
    let report = |forward: &ForwardRecord| {
        let mut line = json!(forward);
        line["name"] = name.to_string().into();
        print_json_lines(up.json.then_some(line))
    };
    let plan = Plan::new(&tunnel.args.tunnel, DefaultPort::SameAsRemote)?;
    let place = match up.detach {
        true => plan.claim_or_join(Some(name.clone()), &aws, scope).await?,
        false => Place::Claimed(Registry::locate()?.claim(name, scope)?),
    };
    match place {
        Place::Claimed(registration) => {
            for forward in plan.bind()?.open(&aws, Some(&registration), scope).await? {
                info!("{name}: forwarding {} to {}", forward.address(), forward.route());
                report(&ForwardRecord::of(&forward))?;
            }
            Ok(Some(registration))
        }
        Place::Joined(joined) => {
            for forward in &joined.record.forwards {
                info!("{name}: already forwarding {forward}");
                report(forward)?;
            }
            Ok(None)
        }
    }
}
