//! The commands that look after named tunnels.

use clap::{ArgGroup, Args};

use crate::registry::Name;

/// List the tunnels that have a name or run in the background
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel status
  ssm-tunnel status --json")]
pub struct StatusArgs {
    /// Print a line of JSON for each tunnel
    #[arg(long)]
    pub json: bool,
}

/// Stop tunnels, and wait until their last input is delivered and their ports are free
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel stop db
  ssm-tunnel stop --all")]
#[command(group = ArgGroup::new("which").required(true))]
pub struct StopArgs {
    /// The tunnels, as `status` names them
    #[arg(value_name = "NAME", group = "which")]
    pub names: Vec<Name>,

    /// Stop every tunnel that `status` lists
    #[arg(long, group = "which")]
    pub all: bool,
}
