//! `ssm-tunnel stop`

use anyhow::Result;
use clap::{ArgGroup, Args};
use futures_util::future::join_all;
use tracing::{error, info};

use crate::background::registry::{Registry, TunnelId};
use crate::base::failure::Failure;
use crate::cli::running::{Meaning, ProjectArgs, Reference, Running, tunnels_of};

/// Stop tunnels, and wait until their last input is delivered and their ports are free
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel stop db
  ssm-tunnel stop --all")]
#[command(group = ArgGroup::new("which").required(true))]
pub struct StopArgs {
    /// The tunnels, as `status` names them, or groups from ssm-tunnel.toml
    #[arg(value_name = "NAME", group = "which")]
    pub names: Vec<Reference>,

    /// Stop every tunnel that `status` lists
    #[arg(long, group = "which")]
    pub all: bool,

    #[command(flatten)]
    pub project: ProjectArgs,
}

/// Stops the tunnels together. One name that is wrong doesn't keep the others running.
pub async fn run(args: StopArgs) -> Result<()> {
    let registry = Registry::locate()?;
    let known = Running::find(&registry, &args.project).await?;
    // The worst failure goes last, where it gives the exit code.
    let mut failures = Vec::new();
    let mut meanings = Vec::new();
    for name in &args.names {
        match known.resolve(name) {
            Ok(Meaning::Tunnel(id)) if !registry.is_running(&id) => {
                registry.forget_killed(std::slice::from_ref(&id)).await?;
                failures.push(known.not_running(&id));
            }
            Ok(meaning) => meanings.push(meaning),
            Err(failure) => failures.push(failure),
        }
    }
    let wanted = if args.all { registry.ids().await? } else { tunnels_of(&meanings) };
    let running: Vec<_> = wanted.iter().filter(|id| registry.is_running(id)).collect();
    let stop =
        async |id: &TunnelId| registry.stop(id).await.inspect(|()| info!("Stopped {}", known.label(id)));
    let outcomes = join_all(running.iter().copied().map(stop)).await;

    // The ids for `--all` leave out the tunnels that were killed, and no ids stand for every one.
    if args.all {
        registry.forget_killed(&[]).await?;
    } else if !wanted.is_empty() {
        registry.forget_killed(&wanted).await?;
    }
    failures.extend(outcomes.into_iter().filter_map(Result::err));
    if running.is_empty() && failures.is_empty() {
        info!("No tunnels{} are running.", if args.all { "" } else { " of that group" });
    }
    Ok(report_all_but_last(failures)?)
}

fn report_all_but_last(mut failures: Vec<Failure>) -> Result<(), Failure> {
    let Some(last) = failures.pop() else { return Ok(()) };
    for failure in failures {
        error!("{}", failure.explained());
    }
    Err(last)
}
