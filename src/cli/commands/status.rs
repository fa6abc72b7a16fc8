//! `ssm-tunnel status`

use std::fs;

use anyhow::{Result, bail};
use futures_util::future::join_all;
use tracing::info;

use super::{print, print_json_lines};
use crate::background::registry::{Record, Registry, Status};
use crate::base::failure::{Failure, Kind};
use crate::cli::StatusArgs;
use crate::cli::display;
use crate::tunnel::Health;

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
        Some(Health::Failing) => (Kind::Lost, "is failing"),
        None => {
            let failure =
                Kind::Other.because(format!("{name} was started by a version that can't tell its health"));
            return Err(failure.hint("stop it, and start it again"));
        }
    };
    let why = last_error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
    Err(kind.because(format!("{name} {how}{why}")))
}
