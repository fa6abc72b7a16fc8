//! Offers a list to a user at a terminal who named no target, or a service with several containers.

use std::collections::BTreeSet;

use anyhow::Result;
use tracing::info;

use super::Command;
use crate::aws::ecs::own_container;
use crate::aws::targets::{ContainerQuery, Selector, Target};
use crate::aws::{Aws, Settings};
use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, StopRequest};
use crate::cli::commands::exec::ExecArgs;
use crate::cli::commands::forward::ForwardArgs;
use crate::cli::{display, stopping};
use crate::tunnel::Via;
use crate::tunnel::settings::{IdentityArgs, TargetArgs};

/// Gives `command` the target or the container that the user picks, if it lacks one. If they give up, the error is a
/// request to stop.
pub async fn fill_in(command: &mut Command, identity: &IdentityArgs) -> Result<()> {
    if !os::is_interactive() {
        return Ok(());
    }
    if let Some((args, via)) = needs_a_target(command) {
        let id = ask(display::pick_target(&identity.resolve()?, via)).await?;
        info!("Using --target {id}");
        args.target = Some(Target::id(id));
        return Ok(());
    }
    if let Some(target) = runs_commands_on(command)
        && let Selector::Containers(query) = &target.selector
        && query.container.is_none()
    {
        *target = ask(pick_container(query, identity.resolve()?)).await?;
    }
    Ok(())
}

/// Waits for a choice. Giving up counts as Ctrl-C.
async fn ask<T>(pick: impl Future<Output = Result<Option<T>>>) -> Result<T> {
    let mut stops = stopping::watch()?;
    let picked = stopping::unless(stops.next(), pick).await?;
    Ok(picked.ok_or(StopRequest::INTERRUPT)?)
}

/// Returns a target for the tasks that names a container if they have several, or `None` if the user gives up.
async fn pick_container(query: &ContainerQuery, settings: Settings) -> Result<Option<Target>> {
    let containers = match Aws::load(settings).await?.matching_containers(query).await {
        Err(failure @ Failure { kind: Kind::Credentials, .. }) => return Err(failure.into()),
        // The command itself waits for any other failure to pass, or reports it.
        containers => containers.unwrap_or_default(),
    };
    let names: BTreeSet<_> =
        containers.iter().filter(|it| it.is_online()).map(|it| it.name.clone()).collect();
    let is_own = |name: &String| own_container(&containers) == Some(name);
    if names.iter().all(is_own) {
        return Ok(Some(Target::containers(query.clone())));
    }
    let name = display::pick_container(names.into_iter().collect()).await?;
    Ok(name.map(|name| Target::containers(query.with_container(name))))
}

/// Returns the target on which a command runs programs, unless any match will do. A task's containers share its
/// network, so it makes no difference which of them carries a tunnel.
fn runs_commands_on(command: &mut Command) -> Option<&mut Target> {
    match command {
        Command::Shell(args) if !args.node.any => args.node.target.as_mut(),
        Command::Cp(args) if !args.node.any => args.node.target.as_mut(),
        _ => None,
    }
}

/// Returns the arguments that lack a target. It skips `stdio`, whose stdin is data, and a command with saved
/// tunnels or with nothing to forward. A database's look-up offers a list of its own.
fn needs_a_target(command: &mut Command) -> Option<(&mut TargetArgs, Via)> {
    let (args, via) = match command {
        Command::Shell(args) if !args.fleet.all => (&mut args.node, Via::SessionManager(Default::default())),
        Command::Exec(args) if !args.saved.is_empty() => return None,
        Command::Forward(ForwardArgs { tunnel, .. }) | Command::Exec(ExecArgs { tunnel, .. })
            if tunnel.listen.has_destination() || tunnel.session.may_fix_its_port() =>
        {
            let via = tunnel.session.transport.resolve().ok()?;
            if tunnel.listen.rds.is_some() && via.has_sessions() {
                return None;
            }
            (&mut tunnel.session.node, via)
        }
        _ => return None,
    };
    if args.target.is_some() {
        return None;
    }
    Some((args, via))
}
