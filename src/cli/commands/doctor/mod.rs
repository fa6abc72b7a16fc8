//! `ssm-tunnel doctor`

mod checklist;
mod session;
mod steps;
mod target;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use crate::background::registry::Name;
use crate::base::parse;
use crate::base::scope::Scope;
use crate::cli::flags::{DefaultPort, GlobalArgs, SessionArgs, TunnelArgs};
use crate::cli::saved::{Catalog, Flags};
use crate::tunnel::Destination;
use steps::{check_access, check_database, check_route, skip_route};

/// The port to name when none was given. A session needs one, even if nothing will connect to it.
const PLACEHOLDER_PORT: u16 = 22;

/// Check each step on the way to a destination, and say how to fix the first that fails
///
/// With no --target it stops after the API, and with no --port after the websocket. It ends the session that it
/// starts, and sends the destination no data. The exit code is the one that a tunnel would fail with.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel doctor --profile dev
  ssm-tunnel doctor --tunnel db
  ssm-tunnel doctor --target bastion --remote-host db.internal --port 5432
  ssm-tunnel doctor --target i-0123456789abcdef0 --port 22 \\
      --document AWS-StartSSHSession")]
pub struct DoctorArgs {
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

    /// Take the host and the port from this RDS instance or cluster
    #[arg(long, value_name = "NAME", value_parser = parse::word, requires = "target")]
    #[arg(conflicts_with_all = ["remote_host", "port", "saved"])]
    pub rds: Option<String>,

    /// The port to reach
    #[arg(long, alias = "remote-port", value_parser = parse::port, requires = "target")]
    pub port: Option<u16>,

    /// How long to wait for the destination to speak or refuse
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = parse::duration)]
    pub timeout: Duration,
}

pub async fn run(args: DoctorArgs, global: GlobalArgs, scope: &Scope) -> Result<()> {
    let DoctorArgs { saved, config, session, mut remote_host, rds, mut port, timeout } = args;
    if let Some(name) = saved {
        let flags =
            Flags { tunnel: TunnelArgs { session, ..TunnelArgs::default() }, global, ..Flags::default() };
        let Flags { mut tunnel, global, .. } = Catalog::read(config.as_deref())?.tunnel(&name, &flags)?.flags;
        // The tunnel would pass over a proxy at one of its own addresses, and so must its check.
        tunnel.listen.claim_addresses(DefaultPort::SameAsRemote);
        let aws = check_access(global.settings()?, &tunnel.session.transport()?).await?;
        check_database(tunnel.resolve_rds(&aws).await)?;
        let spec = &tunnel.spec(DefaultPort::Free)?;
        for forward in &spec.forwards {
            check_route(spec, forward.destination.clone(), Some(timeout), &aws, scope).await?;
        }
        if spec.proxy.is_some() && spec.forwards.is_empty() {
            check_route(spec, Destination { host: None, port: PLACEHOLDER_PORT }, None, &aws, scope).await?;
        }
        return Ok(());
    }
    let aws = check_access(global.settings()?, &session.transport()?).await?;
    if session.node.target.is_none() {
        return skip_route();
    }
    if let Some(name) = rds {
        let database = check_database(aws.find_database(&name).await.map(Some))?;
        (remote_host, port) = database.map(|it| (it.host, it.port)).unzip();
    }
    let destination = Destination { host: remote_host, port: port.unwrap_or(PLACEHOLDER_PORT) };
    check_route(&session.spec()?, destination, port.map(|_| timeout), &aws, scope).await
}
