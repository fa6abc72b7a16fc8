//! A searchable list of targets, for a user at a terminal who named none.

use std::io::{self, ErrorKind};
use std::ops::ControlFlow;

use anyhow::{Context, Result};
use dialoguer::FuzzySelect;
use dialoguer::console::{Term, truncate_str};
use tracing::info;

use super::table;
use crate::aws::targets::Target;
use crate::aws::{Aws, Settings};
use crate::cli::{Command, ExecArgs, ForwardArgs, TargetArgs};
use crate::failure::{Failure, Kind};
use crate::os::{self, RawMode, Signal, Signals};
use crate::tunnel::Via;

const MOST_SHOWN: usize = 12;
/// Lines are cut to fit, but never inside the id that they start with, which is all that tells some apart.
const NARROWEST: usize = 24;

/// A target's id, and then what else is shown of it.
type Row = [String; 4];

/// Gives `command` the target that the user picks, if it lacks one. Breaks with an exit status if they give up.
pub async fn fill_in(command: &mut Command, settings: &Settings) -> Result<ControlFlow<u8>> {
    let Some((args, via)) = needs_a_target(command).filter(|_| os::is_interactive()) else {
        return Ok(ControlFlow::Continue(()));
    };
    let mut signals = Signals::watch(&[Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP])?;
    let picked = tokio::select! {
        picked = pick(settings, via) => picked?.ok_or(Signal::SIGINT),
        signal = signals.next() => Err(signal),
    };
    Ok(match picked {
        Ok(id) => {
            info!("Using --target {id}");
            args.target = Some(Target::id(id));
            ControlFlow::Continue(())
        }
        Err(signal) => ControlFlow::Break(os::killed_by(signal as i32)),
    })
}

/// Never `stdio`, whose stdin is data, nor a command with saved tunnels or with nothing to forward.
fn needs_a_target(command: &mut Command) -> Option<(&mut TargetArgs, Via)> {
    let (args, via) = match command {
        Command::Shell(args) => (&mut args.node, Via::SessionManager),
        Command::Exec(args) if !args.saved.is_empty() => return None,
        Command::Forward(ForwardArgs { tunnel, .. }) | Command::Exec(ExecArgs { tunnel, .. })
            if tunnel.listen.port.is_some() || !tunnel.listen.forwards.is_empty() =>
        {
            let via = Via::new(tunnel.session.via.as_deref(), tunnel.session.endpoint_id.clone()).ok()?;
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
    let width = usize::from(Term::stderr().size().1).saturating_sub(3).max(NARROWEST);
    let lines = table::lines(rows.clone());
    let lines = lines.iter().map(|line| truncate_str(line, width, "…").into_owned()).collect();

    let _screen = Screen { _mode: RawMode::for_input() };
    let chosen = tokio::task::spawn_blocking(|| ask(lines)).await?.context("can't use the terminal")?;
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

fn ask(lines: Vec<String>) -> io::Result<Option<usize>> {
    let list = FuzzySelect::new().with_prompt("Target (type to search)").items(&lines);
    match list.default(0).max_length(MOST_SHOWN).report(false).interact_opt().map_err(io::Error::from) {
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(None),
        outcome => outcome,
    }
}

/// The list alone would echo what is typed while it redraws, and leave the cursor hidden if it is interrupted.
struct Screen {
    _mode: Option<RawMode>,
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = Term::stderr().show_cursor();
    }
}
