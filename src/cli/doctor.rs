//! Finding out why a tunnel doesn't work.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::SessionArgs;
use crate::background::registry::Name;
use crate::base::parse;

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
