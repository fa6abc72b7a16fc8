//! `ssm-tunnel up`

mod list;

use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args};
use futures_util::future::{join_all, select_all};
use serde_json::json;
use tracing::{error, info};

use super::{forward, print_json_lines};
use crate::aws::Aws;
use crate::background::registry::{self, ForwardRecord, Name, Naming, Registration, Registry};
use crate::background::{Background, Job};
use crate::base::failure::Failure;
use crate::base::os::ExitCode;
use crate::base::scope::Scope;
use crate::cli::display::{self, Row};
use crate::cli::flags::{DefaultPort, GlobalArgs, IdleArgs};
use crate::cli::saved::{self, Catalog, Flags, SavedTunnel};
use crate::tunnel::{Tunnel, TunnelSpec};
pub use list::list;

/// Start tunnels that are saved in ssm-tunnel.toml
///
/// The file has a table [tunnels.NAME] for each tunnel, whose keys are the flags of `forward`, and may have [defaults]
/// and [groups]. A project's file is looked for in the current folder and those above it, and your own in
/// ~/.config/ssm-tunnel is read beneath it. A project's may set only some keys until you run `ssm-tunnel trust`.
///
/// A tunnel that fails leaves the others running. `status` lists each of them, and `stop NAME` ends one.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel up db cache
  ssm-tunnel up --list
  ssm-tunnel up --all --detach
  ssm-tunnel up db --restart --detach
  ssm-tunnel up db --config ~/work/tunnels.toml --profile staging")]
#[command(group = ArgGroup::new("which").required(true))]
pub struct UpArgs {
    /// The tunnels or groups, as the files name them
    #[arg(value_name = "NAME", group = "which")]
    pub names: Vec<Name>,

    /// Start every tunnel in the nearest file
    #[arg(long, group = "which")]
    pub all: bool,

    /// Start nothing, and show the tunnels and groups that are defined, and where
    #[arg(long, group = "which", conflicts_with_all = ["detach", "restart"])]
    pub list: bool,

    /// First stop any of them that is running, so that an edited entry takes effect
    #[arg(long)]
    pub restart: bool,

    #[command(flatten)]
    pub idle: IdleArgs,

    /// Go into the background once each tunnel is usable or has failed
    #[arg(long)]
    pub detach: bool,

    /// Read this file, which may set every key, instead of looking for one
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Print a line of JSON for each forward once it is usable
    #[arg(long)]
    pub json: bool,
}

/// What came of starting some tunnels.
struct Started<T> {
    running: Vec<T>,
    /// The exit code of the first failure.
    status: ExitCode,
    /// The exit code for input that was lost by the tunnels that these replace.
    loss: Option<ExitCode>,
}

pub async fn in_the_foreground(args: UpArgs, global: GlobalArgs, scope: &Scope) -> Result<ExitCode> {
    let start = async |name: &Name, spec: TunnelSpec, aws: Aws| {
        let registration = Registry::locate()?.claim(name, scope).await?;
        let bound = registry::bind_beside_others(spec).await?;
        let tunnel = registry::start(bound, &aws, Some(&registration), scope).await?;
        announce(name, "forwarding", &ForwardRecord::all(&tunnel.forwards), args.json).await?;
        Ok((registration, tunnel))
    };
    let Started { mut running, status, loss } = start_each(&args, global, start).await?;
    // One may have been stopped while another was still starting.
    running.retain(|(registration, _)| !registration.is_stopping());
    if running.is_empty() {
        return Ok(status);
    }
    show_until_stopped(running).await;
    Ok(loss.unwrap_or(ExitCode::SUCCESS))
}

pub async fn in_the_background(args: UpArgs, global: GlobalArgs, scope: &Scope) -> Result<ExitCode> {
    let background = Background::new(scope);
    let start = async |name: &Name, spec: TunnelSpec, aws: Aws| {
        let ensured = background.ensure(&Job::new(spec, Naming::Exactly(name.clone())), &aws).await?;
        let verb = if ensured.is_new { "forwarding" } else { "already forwarding" };
        announce(name, verb, &ensured.record.forwards, args.json).await
    };
    let Started { status, .. } = start_each(&args, global, start).await?;
    forward::detach(background).await?;
    Ok(status)
}

/// Starts the tunnels together.
async fn start_each<T>(
    args: &UpArgs,
    global: GlobalArgs,
    start: impl AsyncFn(&Name, TunnelSpec, Aws) -> Result<T>,
) -> Result<Started<T>> {
    let catalog = Catalog::read(args.config.as_deref())?;
    let names = if args.all { catalog.nearest_names()? } else { args.names.clone() };
    let tunnels = catalog.tunnels(&names, &Flags { global, idle: args.idle.clone(), ..Flags::default() })?;
    info!("Using {}", catalog.paths());
    let report = |name: &Name, failure: &Failure| error!("{name}: {}", failure.explained());
    for tunnel in &tunnels {
        tunnel.flags.tunnel.listen.claim_addresses(DefaultPort::SameAsRemote);
    }
    let identities = saved::identities(&tunnels).await;
    let plans = tunnels.iter().zip(identities).map(async |(tunnel, aws)| {
        plan(tunnel, aws, args.restart).await.inspect_err(|failure| report(&tunnel.name, failure))
    });
    let plans = join_all(plans).await;

    // All stop before any starts, since an edit may have given one another's port.
    let stops = plans.iter().flatten().filter(|_| args.restart).map(async |(name, ..)| {
        make_way_for(name).await.inspect_err(|failure| error!("{}", failure.explained()))
    });
    let loss = join_all(stops).await.into_iter().find_map(Result::err);
    let starts = plans.into_iter().map(async |plan| {
        let (name, spec, aws) = plan?;
        start(name, spec, aws).await.map_err(Failure::from).inspect_err(|failure| report(name, failure))
    });
    let outcomes = display::while_connecting("Connecting", join_all(starts)).await;
    let code = |failure: &Failure| ExitCode::from(failure.kind.exit_code());
    let first_failure = outcomes.iter().find_map(|it| it.as_ref().err()).or(loss.as_ref());
    let status = first_failure.map_or(ExitCode::SUCCESS, code);
    Ok(Started { running: outcomes.into_iter().flatten().collect(), status, loss: loss.as_ref().map(code) })
}

/// Stops the tunnel that a restart replaces. One that was killed earlier only gets a warning, since a restart is the cure.
async fn make_way_for(name: &Name) -> Result<(), Failure> {
    let registry = Registry::locate()?;
    if registry.is_running(name) {
        return registry.stop(name).await;
    }
    registry.forget_killed(std::slice::from_ref(name)).await?;
    Ok(())
}

/// Gathers what a tunnel starts from. One that is to replace another logs in first, so that a login that has expired
/// leaves the old one running.
async fn plan(
    SavedTunnel { name, flags, .. }: &SavedTunnel,
    aws: Result<Aws, Failure>,
    is_replacing: bool,
) -> Result<(&Name, TunnelSpec, Aws), Failure> {
    let (aws, mut tunnel) = (aws?, flags.tunnel.clone());
    info!("{name}: using {}", describe(&aws));
    for (key, is_set) in [("rds-user", flags.rds_user.is_some()), ("env", !flags.env.is_empty())] {
        if is_set {
            info!("{name}: leaving out {key}, which is only for `exec`");
        }
    }
    tunnel.resolve_rds(&aws).await?;
    let spec = flags.idle.limit(tunnel.spec(DefaultPort::SameAsRemote)?);
    if is_replacing {
        aws.require_credentials_and_region().await?;
    }
    Ok((name, spec, aws))
}

fn describe(aws: &Aws) -> String {
    match aws.profile() {
        Some(name) if aws.uses_environment_keys() => {
            format!("the keys in the environment, which outrank the profile {name}")
        }
        Some(name) => format!("the profile {name}"),
        None => "the default credentials".into(),
    }
}

async fn announce(name: &Name, verb: &str, forwards: &[ForwardRecord], json: bool) -> Result<()> {
    forwards.iter().for_each(|forward| info!("{name}: {verb} {forward}"));
    let line = |forward| {
        let mut line = json!(forward);
        line["name"] = name.to_string().into();
        line
    };
    print_json_lines(forwards.iter().filter(|_| json).map(line)).await
}

async fn show_until_stopped(mut running: Vec<(Registration, Tunnel)>) {
    while !running.is_empty() {
        let rows = running.iter().flat_map(|(registration, tunnel)| {
            tunnel.forwards.iter().map(|forward| Row::named(registration.name(), forward.clone()))
        });
        let stopped = tokio::select! {
            (_, index, _) = select_all(running.iter().map(|(_, tunnel)| Box::pin(tunnel.ended()))) => index,
            never = display::show(rows.collect()) => never,
        };
        info!("{}: stopped", running.remove(stopped).0.name());
    }
}
