//! A searchable list of targets, for a user at a terminal who named none.

use std::ops::ControlFlow;

use anyhow::{Context, Result};
use tracing::info;

use crate::aws::targets::Target;
use crate::aws::{Aws, Settings};
use crate::cli::{Command, ExecArgs, ForwardArgs, TargetArgs};
use crate::display;
use crate::failure::{Failure, Kind};
use crate::os::{self, StopRequest, StopRequests};
use crate::tunnel::Via;

/// A target's id, and then what else is shown of it.
type Row = [String; 4];

/// Gives `command` the target that the user picks, if it lacks one. Breaks with an exit status if they give up.
pub async fn fill_in(command: &mut Command, settings: &Settings) -> Result<ControlFlow<u8>> {
    let Some((args, via)) = needs_a_target(command).filter(|_| os::is_interactive()) else {
        return Ok(ControlFlow::Continue(()));
    };
    let mut signals = StopRequests::watch()?;
    let picked = tokio::select! {
        picked = pick(settings, via) => picked?.ok_or(StopRequest::INTERRUPT),
        signal = signals.next() => Err(signal),
    };
    Ok(match picked {
        Ok(id) => {
            info!("Using --target {id}");
            args.target = Some(Target::id(id));
            ControlFlow::Continue(())
        }
        Err(signal) => ControlFlow::Break(signal.exit_code()),
    })
}

/// Never `stdio`, whose stdin is data, nor a command with saved tunnels or with nothing to forward.
fn needs_a_target(command: &mut Command) -> Option<(&mut TargetArgs, Via)> {
    let (args, via) = match command {
        Command::Shell(args) => (&mut args.node, Via::SessionManager),
        Command::Exec(args) if !args.saved.is_empty() => return None,
        Command::Forward(ForwardArgs { tunnel, .. }) | Command::Exec(ExecArgs { tunnel, .. })
            if tunnel.listen.has_destination() =>
        {
            let via = tunnel.session.transport().ok()?;
            (&mut tunnel.session.node, via)
        }
        _ => return None,
    };
    args.target.is_none().then_some((args, via))
}

async fn pick(settings: &Settings, via: Via) -> Result<Option<String>> {
    let aws = Aws::load(settings.clone()).await?;
    let rows = choices(&aws, via).await.map_err(|it| it.context("can't list targets, so pass --target"))?;
    if rows.is_empty() {
        Err(Kind::TargetAbsent
            .because(format!("no target is online in {}", aws.region()?))
            .hint("check the region and the profile"))?;
    }
    let chosen = display::choose("Target", rows.clone()).await.context("can't use the terminal")?;
    Ok(chosen.map(|index| rows[index][0].clone()))
}

/// Only those that can be reached now.
async fn choices(aws: &Aws, via: Via) -> Result<Vec<Row>, Failure> {
    let row = |cells: [Option<String>; 4]| cells.map(Option::unwrap_or_default);
    if via == Via::SessionManager {
        let online = aws.inventory().await?.into_iter().filter(|node| node.is_online());
        return Ok(online.map(|it| row([Some(it.id), it.name, it.address, it.platform])).collect());
    }
    let mut running = aws.describe_instances("instance-state-name", "running").await?;
    running.sort_by_key(|it| (it.name.is_none(), it.name.clone(), it.id.clone()));
    let rows = running.into_iter().map(|it| {
        row([Some(it.id), it.name, it.placement.map(|placement| placement.address.to_string()), None])
    });
    Ok(rows.collect())
}
