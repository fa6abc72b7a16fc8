//! `ssm-tunnel doctor`, which takes the steps of a tunnel one at a time, and prints a line for each.

mod access;
mod checklist;
mod destination;
mod route;
mod session;
mod target;
mod transparent;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{ArgGroup, Args};

use crate::background::registry::Name;
use crate::base::parse;
use crate::base::scope::Scope;
use crate::cli::flags::PositionalTarget;
use crate::cli::saved::Catalog;
use crate::tunnel::settings::{DefaultPort, IdentityArgs, SessionArgs, TunnelSettings};
use crate::tunnel::{Destination, Routes};
use access::check_access;
use destination::Probe;
use route::{check_database, check_route, skip_route};
use transparent::check_transparent;

/// The port to name when none was given. A session needs one, even if nothing will connect to it.
const PLACEHOLDER_PORT: u16 = 22;

/// Check each step on the way to a destination, and say how to fix the first that fails
///
/// With no --target or --rds it stops after the API, and with no --port after the websocket. It ends the session that it
/// starts, and sends the destination nothing but, to PostgreSQL, a request for TLS. The exit code is the one that a tunnel would fail with.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel doctor --profile dev
  ssm-tunnel doctor --tunnel db
  ssm-tunnel doctor --transparent
  ssm-tunnel doctor --target bastion --remote-host db.internal --port 5432
  ssm-tunnel doctor --target i-0123456789abcdef0 --port 22 \\
      --document AWS-StartSSHSession")]
#[command(group = ArgGroup::new("node").args(["positional_target", "target"]))]
pub struct DoctorArgs {
    #[command(flatten)]
    pub positional: PositionalTarget,

    /// Check this tunnel from ssm-tunnel.toml, with any flags in place of its keys
    #[arg(long = "tunnel", value_name = "NAME", conflicts_with = "port")]
    pub saved: Option<Name>,

    /// Read --tunnel from this file, which may set every key, instead of looking for one
    #[arg(long, value_name = "FILE", requires = "saved")]
    pub config: Option<PathBuf>,

    #[command(flatten)]
    pub session: SessionArgs,

    /// The host to reach from the target [default: the target itself]
    #[arg(long, value_name = "HOST", value_parser = parse::host, requires = "port")]
    pub remote_host: Option<String>,

    /// Take the host and the port from this RDS instance, cluster or proxy
    #[arg(long, value_name = "NAME", value_parser = parse::word)]
    #[arg(conflicts_with_all = ["remote_host", "port", "saved"])]
    pub rds: Option<String>,

    /// The port to reach
    #[arg(long, alias = "remote-port", value_parser = parse::port, requires = "node")]
    pub port: Option<u16>,

    /// First check that this machine allows --transparent, for a command and for its whole network
    #[arg(long)]
    pub transparent: bool,

    /// How long to wait for the destination to speak or refuse
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = parse::duration)]
    pub timeout: Duration,
}

pub async fn run(args: DoctorArgs, identity: IdentityArgs, scope: &Scope) -> Result<()> {
    let flags = TunnelSettings { identity, ..args.session.clone().into() };
    let Some(name) = &args.saved else {
        if args.transparent {
            check_transparent(&Routes::default())?;
        }
        return check_flags(args, flags, scope).await;
    };
    let tunnel = Catalog::read(args.config.as_deref())?.tunnel(name, &flags)?;
    if args.transparent || tunnel.settings.listen.transparent {
        check_transparent(&Routes(tunnel.settings.listen.routes.clone()))?;
    }
    check_saved(tunnel.settings, args.timeout, scope).await
}

/// Checks as much of one route as the flags name.
async fn check_flags(args: DoctorArgs, mut settings: TunnelSettings, scope: &Scope) -> Result<()> {
    let aws = check_access(settings.identity.resolve()?, &settings.session.transport.resolve()?).await?;
    if settings.session.node.target.is_none() && args.rds.is_none() {
        return skip_route();
    }
    settings.listen.rds = args.rds;
    settings.listen.remote_host = args.remote_host;
    settings.listen.port = args.port;
    let database = check_database(&mut settings, &aws).await?;
    let spec = settings.dialling_spec()?;
    let Some(destination) = settings.first_destination() else {
        let port = settings.session.default_port(PLACEHOLDER_PORT);
        return check_route(&spec, Destination { host: None, port }, None, &aws, scope).await;
    };
    let probe = Probe { timeout: args.timeout, database, engine: settings.login.rds_engine };
    check_route(&spec, destination, Some(probe), &aws, scope).await
}

/// Checks each forward of a saved tunnel, or if it has none the way to its target.
async fn check_saved(mut settings: TunnelSettings, timeout: Duration, scope: &Scope) -> Result<()> {
    // The tunnel would pass over a proxy at one of its own addresses, and so must its check.
    settings.listen.claim_addresses(DefaultPort::SameAsRemote);
    let aws = check_access(settings.identity.resolve()?, &settings.session.transport.resolve()?).await?;
    let mut database = check_database(&mut settings, &aws).await?;
    let spec = settings.listening_spec(DefaultPort::Free)?;
    if spec.forwards.is_empty() {
        return check_route(&spec, Destination { host: None, port: PLACEHOLDER_PORT }, None, &aws, scope)
            .await;
    }
    for forward in &spec.forwards {
        // Only the first forward leads to the database.
        let probe = Probe { timeout, database: database.take(), engine: settings.login.rds_engine.take() };
        check_route(&spec, forward.destination.clone(), Some(probe), &aws, scope).await?;
    }
    Ok(())
}
