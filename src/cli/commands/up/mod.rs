//! `ssm-tunnel up`

mod list;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args};
use futures_util::future::{join_all, select_all};
use serde_json::json;
use tracing::{error, info};

use super::forward;
use crate::aws::Aws;
use crate::background::registry::{
    self, ForwardRecord, Name, Naming, Registration, Registry, SavedFacts, TunnelId,
};
use crate::background::{Background, Job};
use crate::base::failure::{Failure, Kind};
use crate::base::os::ExitCode;
use crate::base::progress::while_connecting;
use crate::base::scope::Scope;
use crate::cli::database::{self, Asking};
use crate::cli::display::{self, ForwardRow};
use crate::cli::output::print_json_lines;
use crate::cli::saved::{self, Catalog, SavedTunnel};
use crate::cli::stopping::OnStop;
use crate::tunnel::settings::{DefaultPort, IdentityArgs, IdleArgs, TunnelSettings};
use crate::tunnel::{Tunnel, TunnelSpec};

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
#[command(group = ArgGroup::new("which"))]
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

/// What one tunnel starts from.
struct StartPlan {
    id: TunnelId,
    saved: SavedFacts,
    spec: TunnelSpec,
    aws: Aws,
}

/// What came of starting some tunnels.
struct StartedTunnels<T> {
    running: Vec<T>,
    /// The exit code of the first failure.
    status: ExitCode,
    /// The exit code for input that was lost by the tunnels that these replace.
    loss: Option<ExitCode>,
}

pub async fn run(args: UpArgs, identity: IdentityArgs, scope: &Scope) -> Result<ExitCode> {
    if args.list {
        list::run(args, identity).await.map(ExitCode::from)
    } else if args.names.is_empty() && !args.all {
        Err(list::no_name(&args, identity)?.into())
    } else if args.detach {
        OnStop::Reraise.run(scope, in_the_background(args, identity, scope)).await
    } else {
        forward::serve(scope, in_the_foreground(args, identity, scope)).await
    }
}

async fn in_the_foreground(args: UpArgs, identity: IdentityArgs, scope: &Scope) -> Result<ExitCode> {
    let start = async |StartPlan { id, saved, spec, aws }| {
        let registration = Registry::claim_if_possible(&id, scope).await?;
        registration.describe(saved);
        let bound = registry::bind_beside_others(spec).await?;
        let tunnel = registry::start(bound, &aws, Some(&registration), scope).await?;
        announce(&id.name, "forwarding", &ForwardRecord::all(&tunnel.forwards), args.json).await?;
        Ok((registration, tunnel))
    };
    let StartedTunnels { mut running, status, loss } = start_each(&args, identity, start).await?;
    // One may have been stopped while another was still starting.
    running.retain(|(registration, _)| !registration.is_stopping());
    if running.is_empty() {
        return Ok(status);
    }
    forward::announce_readiness();
    show_until_stopped(running).await;
    Ok(loss.unwrap_or(ExitCode::SUCCESS))
}

async fn in_the_background(args: UpArgs, identity: IdentityArgs, scope: &Scope) -> Result<ExitCode> {
    let background = Background::new(scope);
    let start = async |StartPlan { id, saved, spec, aws }| {
        let job = Job { saved, ..Job::new(spec, Naming::Exactly(id.clone())) };
        let ensured = background.ensure(&job, &aws).await?;
        let verb = if ensured.is_new { "forwarding" } else { "already forwarding" };
        announce(&id.name, verb, &ensured.record.forwards, args.json).await
    };
    let started = start_each(&args, identity, start).await?;
    forward::detach(background).await?;
    Ok(started.status)
}

/// Starts the tunnels together. Each failure is reported as it happens, and leaves the others going.
async fn start_each<T>(
    args: &UpArgs,
    identity: IdentityArgs,
    start: impl AsyncFn(StartPlan) -> Result<T>,
) -> Result<StartedTunnels<T>> {
    let plans = plan_each(args, identity).await?;
    // All stop before any starts, since an edit may have given one another's port.
    let loss = if args.restart { stop_replaced(&plans).await } else { None };
    let starts = plans.into_iter().map(async |plan| {
        let plan = plan?;
        let name = plan.id.name.clone();
        start(plan).await.map_err(|error| report_failure(&name, error.into()))
    });

    let mut running = Vec::new();
    let mut first_failure = None;
    for outcome in while_connecting("Connecting", join_all(starts)).await {
        match outcome {
            Ok(tunnel) => running.push(tunnel),
            Err(code) => first_failure = first_failure.or(Some(code)),
        }
    }
    Ok(StartedTunnels { running, status: first_failure.or(loss).unwrap_or(ExitCode::SUCCESS), loss })
}

/// Reads the tunnels, and returns a plan for each, or the exit code of a failure that has been reported.
async fn plan_each(args: &UpArgs, identity: IdentityArgs) -> Result<Vec<Result<StartPlan, ExitCode>>> {
    let catalog = Catalog::read(args.config.as_deref())?;
    let names = if args.all { catalog.nearest_names()? } else { args.names.clone() };
    let flags = TunnelSettings { idle: args.idle.clone(), ..identity.into() };
    let tunnels = catalog.tunnels(&names, &flags)?;
    info!("Using {}", catalog.paths());
    for tunnel in &tunnels {
        tunnel.settings.listen.claim_addresses(DefaultPort::SameAsRemote);
    }
    let identities = saved::identities(&tunnels).await;
    let plans = tunnels.iter().zip(identities).map(async |(tunnel, aws)| {
        let planned = plan(tunnel, catalog.facts_of(tunnel), aws, args.restart).await;
        planned.map_err(|failure| report_failure(&tunnel.id.name, failure))
    });
    let mut plans = join_all(plans).await;
    refuse_shared_ports(&mut plans);
    Ok(plans)
}

/// Fails each tunnel that wants an earlier one's port, as one that extends it easily does. Otherwise a race would decide
/// which of the two a client reaches.
fn refuse_shared_ports(plans: &mut [Result<StartPlan, ExitCode>]) {
    let mut holders = HashMap::new();
    for outcome in plans {
        let Ok(StartPlan { id, spec, .. }) = &*outcome else { continue };
        let mut addresses: Vec<_> = spec.local_addresses().flat_map(|it| it.socket_addresses()).collect();
        addresses.retain(|address| address.port() != 0);
        if let Some((address, holder)) = addresses.iter().find_map(|it| holders.get_key_value(it)) {
            let failure = Kind::Bind.because(format!("can't listen on {address}, which is for {holder}"));
            *outcome = Err(report_failure(&id.name, failure.hint("give one of them another local-port")));
        } else {
            holders.extend(addresses.into_iter().map(|address| (address, id.name.clone())));
        }
    }
}

/// Gathers what a tunnel starts from. One that is to replace another logs in first, so that a login that has expired
/// leaves the old one running.
async fn plan(
    tunnel: &SavedTunnel,
    saved: SavedFacts,
    aws: Result<Aws, Failure>,
    is_replacing: bool,
) -> Result<StartPlan, Failure> {
    let aws = aws?;
    let name = &tunnel.id.name;
    let mut settings = tunnel.settings.clone();
    info!("{name}: using {}", describe(&aws));
    if settings.login.rds_user.is_some() && !settings.login.rds_login {
        info!("{name}: leaving out rds-user, which is only for `exec` unless rds-login is true");
    }
    database::look_up(&mut settings, &aws, Asking::Never).await?;
    let spec = settings.listening_spec(DefaultPort::SameAsRemote)?;
    if is_replacing {
        aws.region()?;
        aws.checked_credentials().await?;
    }
    Ok(StartPlan { id: tunnel.id.clone(), saved, spec, aws })
}

/// Stops the tunnels that the plans replace, and returns the exit code of the first failure.
async fn stop_replaced(plans: &[Result<StartPlan, ExitCode>]) -> Option<ExitCode> {
    let stops = plans.iter().flatten().map(async |plan| {
        let failure = make_way_for(&plan.id).await.err()?;
        error!("{}", failure.explained());
        Some(ExitCode::from(failure.kind.exit_code()))
    });
    join_all(stops).await.into_iter().flatten().next()
}

/// Prints one tunnel's failure, and returns its exit code.
fn report_failure(name: &Name, failure: Failure) -> ExitCode {
    error!("{name}: {}", failure.explained());
    failure.kind.exit_code().into()
}

/// Stops the tunnel that a restart replaces. One that was killed earlier only gets a warning, since a restart is the cure.
async fn make_way_for(id: &TunnelId) -> Result<(), Failure> {
    // With nowhere to keep track of tunnels, there is none to stop.
    let Ok(registry) = Registry::locate() else { return Ok(()) };
    if registry.is_running(id) {
        return registry.stop(id).await;
    }
    if registry.last_record(id).is_some() {
        registry.forget_killed(std::slice::from_ref(id)).await?;
    }
    Ok(())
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
    let mut lines = Vec::new();
    for forward in forwards {
        info!("{name}: {verb} {forward}");
        database::mention_password(forward);
        let mut line = json!(forward);
        line["name"] = name.to_string().into();
        lines.push(line);
    }
    if json {
        print_json_lines(lines).await?;
    }
    Ok(())
}

async fn show_until_stopped(mut running: Vec<(Registration, Tunnel)>) {
    while !running.is_empty() {
        let mut rows = Vec::new();
        for (registration, tunnel) in &running {
            for forward in &tunnel.forwards {
                rows.push(ForwardRow::named(registration.name(), forward.clone()));
            }
        }
        let endings = running.iter().map(|(_, tunnel)| Box::pin(tunnel.ended()));
        let index = tokio::select! {
            (_, index, _) = select_all(endings) => index,
            never = display::show(rows) => never,
        };
        let (registration, _tunnel) = running.remove(index);
        info!("{}: stopped", registration.name());
    }
}
