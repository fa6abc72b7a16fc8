//! `ssm-tunnel status`

use std::fs;

use anyhow::{Result, bail};
use clap::Args;
use futures_util::future::join_all;
use tracing::info;

use crate::background::registry::{Record, Registry, Status};
use crate::base::failure::{Failure, Kind};
use crate::base::report::print;
use crate::cli::display;
use crate::cli::output::print_json_lines;
use crate::cli::running::{ProjectArgs, Reference, Running, tunnels_of};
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
    /// Give the details of only these tunnels or groups
    #[arg(value_name = "NAME")]
    pub names: Vec<Reference>,

    /// Fail unless every one is healthy: with 3 if one needs a login, and otherwise with 7
    #[arg(long)]
    pub check: bool,

    /// Print a line of JSON for each tunnel
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub project: ProjectArgs,
}

pub async fn run(args: StatusArgs) -> Result<()> {
    let registry = Registry::locate()?;
    let known = Running::find(&registry, &args.project).await?;
    let mut meanings = Vec::new();
    let mut absence = None;
    for name in &args.names {
        match known.resolve(name) {
            Ok(meaning) => meanings.push(meaning),
            Err(failure) => absence = absence.or(Some(failure)),
        }
    }
    let named = tunnels_of(&meanings);
    let has_any = args.names.is_empty() || !named.is_empty();
    let killed = if has_any { registry.forget_killed(&named).await? } else { Vec::new() };
    let ids = if args.names.is_empty() { registry.ids().await? } else { named.clone() };
    let mut tunnels = Vec::new();
    for (id, answer) in ids.iter().zip(join_all(ids.iter().map(|id| registry.health(id))).await) {
        match answer {
            Some(status) => {
                tunnels.push(Status { record: Record { id: Some(id.clone()), ..status.record }, ..status })
            }
            None if named.contains(id) => absence = absence.or(Some(known.not_running(id))),
            // One that nobody asked about by name may simply have stopped meanwhile.
            None => {}
        }
    }
    show(&args, &mut tunnels, &known).await?;

    if let Some(failure) = absence {
        bail!(failure);
    }
    if !args.check {
        return Ok(());
    }
    if let Some(record) = killed.first() {
        bail!(Kind::Lost.because(format!("{} was killed", record.name)));
    }
    Ok(tunnels.iter().try_for_each(check)?)
}

async fn show(args: &StatusArgs, tunnels: &mut [Status], known: &Running) -> Result<()> {
    if args.json {
        return print_json_lines(&*tunnels).await;
    }
    // A person needs the name that works in this folder.
    for Status { record, .. } in tunnels.iter_mut() {
        if let Some(id) = &record.id {
            record.name = known.label(id);
        }
    }
    if !args.names.is_empty() {
        return print(tunnels.iter().map(display::status_details).collect::<Vec<_>>().join("\n"));
    }
    if tunnels.is_empty() {
        info!("No tunnels are running.");
        return Ok(());
    }
    print(display::status_table(tunnels))?;
    for Status { record: Record { name, log, .. }, health, .. } in &*tunnels {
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
