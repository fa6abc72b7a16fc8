//! Gathers a command's target into the one place where `--target` puts it: from its first word, its paths, or a saved
//! tunnel.

use anyhow::Result;

use super::Command;
use crate::aws::Aws;
use crate::cli::database::{self, Asking};
use crate::cli::flags::SavedTargetArgs;
use crate::cli::saved::Catalog;
use crate::tunnel::settings::{IdentityArgs, LoginArgs, TargetArgs, TransportArgs, TunnelSettings};

/// Moves a target that is on the command line.
pub fn gather(command: &mut Command) -> Result<()> {
    match command {
        Command::Forward(args) => args.positional.move_to(&mut args.tunnel.session.node),
        Command::Exec(args) => args.positional.move_to(&mut args.tunnel.session.node),
        Command::Stdio(args) => args.positional.move_to(&mut args.session.node),
        Command::Doctor(args) => args.positional.move_to(&mut args.session.node),
        Command::Shell(args) => args.positional.move_to(&mut args.node),
        Command::Cp(args) => args.gather_target()?,
        _ => {}
    }
    Ok(())
}

/// Gives a command that has `--tunnel` that tunnel's target and identity, wherever it has no flag in their place.
pub async fn borrow_from_saved(command: &mut Command, identity: &mut IdentityArgs) -> Result<()> {
    match command {
        Command::Shell(args) => borrow(&args.from_file, identity, &mut args.node, None).await,
        Command::Cp(args) => borrow(&args.from_file, identity, &mut args.node, None).await,
        Command::Stdio(args) => {
            borrow(&args.from_file, identity, &mut args.session.node, Some(&mut args.session.transport)).await
        }
        _ => Ok(()),
    }
}

async fn borrow(
    SavedTargetArgs { saved, config }: &SavedTargetArgs,
    identity: &mut IdentityArgs,
    node: &mut TargetArgs,
    transport: Option<&mut TransportArgs>,
) -> Result<()> {
    let Some(name) = saved else { return Ok(()) };
    let mut flags = TunnelSettings::from(identity.clone());
    flags.session.node = node.clone();
    flags.session.transport = transport.as_deref().cloned().unwrap_or_default();
    let tunnel = Catalog::read(config.as_deref())?.way_to_target(name, &flags)?;
    tunnel.mention_identity();

    let mut settings = TunnelSettings { login: LoginArgs::default(), ..tunnel.settings };
    if settings.session.node.target.is_none() {
        let aws = Aws::load(settings.identity.resolve()?).await?;
        database::look_up(&mut settings, &aws, Asking::Never).await?;
    }
    *identity = settings.identity;
    *node = settings.session.node;
    if let Some(transport) = transport {
        *transport = settings.session.transport;
    }
    Ok(())
}
