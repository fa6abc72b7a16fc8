//! `ssm-tunnel status`

use std::fs;

use anyhow::{Result, bail};
use clap::Args;
use futures_util::future::join_all;
use tracing::info;

use super::{print, print_json_lines};
use crate::background::registry::{Name, Record, Registry, Status};
use crate::base::failure::{Failure, Kind};
use crate::cli::display;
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
    let missing = args.names.iter().zip(&answers).find(|(_, answer)| answer.is_none()).map(|(name, _)| name);
    let tunnels: Vec<_> = answers.into_iter().flatten().collect();
    show(&args, &tunnels).await?;
    if let Some(name) = missing {
        bail!(name.not_running());
    }
    match killed.first() {
        _ if !args.check => Ok(()),
        Some(Record { name, .. }) => bail!(Kind::Lost.because(format!("{name} was killed"))),
        None => Ok(tunnels.iter().try_for_each(check)?),
    }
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
        if let Some(log) = log.as_ref().filter(|log| fs::metadata(log).is_ok_and(|it| it.len() > 0)) {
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
