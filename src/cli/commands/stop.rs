//! `ssm-tunnel stop`

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args};
use futures_util::future::join_all;
use tracing::{error, info};

use crate::background::registry::{Name, Registry};
use crate::base::failure::Failure;
use crate::cli::saved::Catalog;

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
    pub names: Vec<Name>,

    /// Stop every tunnel that `status` lists
    #[arg(long, group = "which")]
    pub all: bool,

    /// Read groups from this file, instead of looking for one
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

/// Stops the tunnels together. One name that is wrong doesn't keep the others running.
pub async fn run(args: StopArgs) -> Result<()> {
    let registry = Registry::locate()?;
    let wanted = if args.all { registry.names().await? } else { expand_groups(&args, &registry)? };
    let (running, absent): (Vec<_>, Vec<_>) = wanted.iter().partition(|name| registry.is_running(name));
    let stop = async |name: &Name| registry.stop(name).await.inspect(|()| info!("Stopped {name}"));
    let outcomes = join_all(running.iter().copied().map(stop)).await;

    // The worst failure goes last, where it gives the exit code.
    let mut failures = Vec::new();
    for name in absent {
        if args.names.contains(name) {
            failures.push(name.not_running());
        }
    }
    // The names for `--all` leave out the tunnels that were killed, and no names stand for every one.
    registry.forget_killed(if args.all { &[] } else { &wanted }).await?;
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

/// Replaces each group with its tunnels. A running tunnel's name is never taken for a group, so no file can get in the
/// way of stopping it.
fn expand_groups(args: &StopArgs, registry: &Registry) -> Result<Vec<Name>> {
    let (mut names, others): (BTreeSet<_>, _) =
        args.names.iter().cloned().partition(|name| registry.is_running(name));
    let catalog = match &args.config {
        Some(path) => Some(Catalog::read(Some(path))?),
        None if others.is_empty() => None,
        None => Catalog::read(None).ok(),
    };
    for name in others {
        if let Some(members) = catalog.as_ref().and_then(|catalog| catalog.group(&name)) {
            names.extend(members.iter().cloned());
        } else {
            names.insert(name);
        }
    }
    Ok(names.into_iter().collect())
}
