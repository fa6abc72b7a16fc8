//! The commands that look after named tunnels.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use crate::background::registry::Name;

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
    /// Give the details of only these tunnels
    #[arg(value_name = "NAME")]
    pub names: Vec<Name>,

    /// Fail unless every one is healthy: with 3 if one needs a login, and otherwise with 7
    #[arg(long)]
    pub check: bool,

    /// Print a line of JSON for each tunnel
    #[arg(long)]
    pub json: bool,
}

/// Print what a background tunnel has logged
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel logs db
  ssm-tunnel logs -f db")]
pub struct LogsArgs {
    /// The tunnel, as `status` names it
    pub name: Name,

    /// Go on printing new lines until the tunnel stops
    #[arg(short, long)]
    pub follow: bool,
}

/// Stop tunnels, and wait until their last input is delivered and their ports are free
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel stop db
  ssm-tunnel stop --all")]
#[command(group = ArgGroup::new("which").required(true))]
pub struct StopArgs {
    /// The tunnels, as `status` names them, or groups from ssm-tunnel.toml
    #[arg(value_name = "NAME", group = "which")]
    pub names: Vec<Name>,

    /// Stop every tunnel that `status` lists
    #[arg(long, group = "which")]
    pub all: bool,

    /// Read groups from this file, instead of looking for one
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}
