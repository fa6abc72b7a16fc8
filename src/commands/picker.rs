//! Offers a list of targets to a user at a terminal who named none.

use std::ops::ControlFlow;

use anyhow::Result;
use tracing::info;

use crate::aws::targets::Target;
use crate::cli::{Command, ExecArgs, ForwardArgs, GlobalArgs, TargetArgs};
use crate::display;
use crate::os::{self, StopRequest, StopRequests};
use crate::tunnel::Via;

/// Gives `command` the target that the user picks, if it lacks one. Breaks with an exit status if they give up.
pub async fn fill_in(command: &mut Command, global: &GlobalArgs) -> Result<ControlFlow<u8>> {
    let Some((args, via)) = needs_a_target(command).filter(|_| os::is_interactive()) else {
        return Ok(ControlFlow::Continue(()));
    };
    let (settings, mut stops) = (global.settings()?, StopRequests::watch()?);
    let picked = tokio::select! {
        picked = display::pick_target(&settings, via) => picked?.ok_or(StopRequest::INTERRUPT),
        stop = stops.next() => Err(stop),
    };
    Ok(match picked {
        Ok(id) => {
            info!("Using --target {id}");
            args.target = Some(Target::id(id));
            ControlFlow::Continue(())
        }
        Err(stop) => ControlFlow::Break(stop.exit_code()),
    })
}

/// Returns the arguments that lack a target. It skips `stdio`, whose stdin is data, and a command with saved
/// tunnels or with nothing to forward.
fn needs_a_target(command: &mut Command) -> Option<(&mut TargetArgs, Via)> {
    let (args, via) = match command {
        Command::Shell(args) => (&mut args.node, Via::SessionManager(Default::default())),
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
