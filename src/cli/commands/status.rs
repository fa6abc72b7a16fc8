//! `ssm-tunnel status`

use std::fs;

use anyhow::{Result, bail};
use clap::Args;
use futures_util::future::join_all;
use tracing::info;

use crate::background::registry::{Name, Record, Registry, Status};
use crate::base::failure::{Failure, Kind};
use crate::base::report::print;
use crate::cli::display;
use crate::cli::output::print_json_lines;
use crate::tunnel::Health;

/// List the tunnels that have a name or run in the background, and say how each is
///
/// A tunnel's health is ok, reconnecting, needs-login or failing. To tell, it checks its credentials with AWS, but starts
/// no session and doesn't dial its destination.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel status
  ssm-tunnel status db
  ssm-tunnel status --check --json")]
pub struct StatusArgs {
    /// Give the details of only these tunnels
    #[arg(value_name = "NAME")]
    pub names: Vec<Name>,

    /// Fail unless every one is healthy: with 3 if one needs a login, and otherwise with 7
    #[arg(long)]
    pub check: bool,

    /// Print a line of JSON for each tunnel
    #[arg(long)]
    pub json: bool,
}

pub async fn run(args: StatusArgs) -> Result<()> {
    let registry = Registry::locate()?;
    let killed = registry.forget_killed(&args.names).await?;
    let names = if args.names.is_empty() { registry.names().await? } else { args.names.clone() };
    let answers = join_all(names.iter().map(|name| registry.health(name))).await;
    let first_silent = answers.iter().position(Option::is_none);
    let tunnels: Vec<_> = answers.into_iter().flatten().collect();
    show(&args, &tunnels).await?;

    // One that nobody asked about by name may simply have stopped meanwhile.
    if let Some(name) = first_silent.and_then(|index| args.names.get(index)) {
        bail!(name.not_running());
    }
    if !args.check {
        return Ok(());
    }
    if let Some(record) = killed.first() {
        bail!(Kind::Lost.because(format!("{} was killed", record.name)));
    }
    Ok(tunnels.iter().try_for_each(check)?)
}

async fn show(args: &StatusArgs, tunnels: &[Status]) -> Result<()> {
    if args.json {
        return print_json_lines(tunnels).await;
    }
    if !args.names.is_empty() {
        return print(tunnels.iter().map(display::status_details).collect::<Vec<_>>().join("\n"));
    }
    if tunnels.is_empty() {
        info!("No tunnels are running.");
        return Ok(());
    }
    print(display::status_table(tunnels))?;
    for Status { record: Record { name, log, .. }, health, .. } in tunnels {
        if health.is_some_and(|health| health != Health::Ok) {
            info!("`ssm-tunnel status {name}` says what is wrong with it");
        }
        if let Some(log) = log
            && fs::metadata(log).is_ok_and(|file| file.len() > 0)
        {
            info!("{name} has messages in {log}");
        }
    }
    Ok(())
}

fn check(Status { record: Record { name, .. }, health, last_error, .. }: &Status) -> Result<(), Failure> {
    let (kind, how) = match health {
        Some(Health::Ok) => return Ok(()),
        Some(Health::NeedsLogin) => (Kind::Credentials, "needs a login"),
        Some(Health::Reconnecting) => (Kind::Unreachable, "is reconnecting"),
        Some(Health::Failing) | None => (Kind::Lost, "is failing"),
    };
    let why = last_error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
    Err(kind.because(format!("{name} {how}{why}")))
}
