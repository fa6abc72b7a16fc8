//! The commands for saved tunnels.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::tunnel::IdleArgs;
use crate::background::registry::Name;

/// Start tunnels that are saved in ssm-tunnel.toml
///
/// The file has a table [tunnels.NAME] for each tunnel, whose keys are the flags of `forward`, and may have [defaults]
/// and [groups]. A project's file is looked for in the current folder and those above it, and your own in
/// ~/.config/ssm-tunnel is read beneath it. A project's may set only some keys until you run `ssm-tunnel trust`.
///
/// A tunnel that fails leaves the others running. `status` lists each of them, and `stop NAME` ends one.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel up db cache
  ssm-tunnel up --list
  ssm-tunnel up --all --detach
  ssm-tunnel up db --restart --detach
  ssm-tunnel up db --config ~/work/tunnels.toml --profile staging")]
#[command(group = ArgGroup::new("which").required(true))]
pub struct UpArgs {
    /// The tunnels or groups, as the files name them
    #[arg(value_name = "NAME", group = "which")]
    pub names: Vec<Name>,

    /// Start every tunnel in the nearest file
    #[arg(long, group = "which")]
    pub all: bool,

    /// Start nothing, and show the tunnels and groups that are defined, and where
    #[arg(long, group = "which", conflicts_with_all = ["detach", "restart"])]
    pub list: bool,

    /// First stop any of them that is running, so that an edited entry takes effect
    #[arg(long)]
    pub restart: bool,

    #[command(flatten)]
    pub idle: IdleArgs,

    /// Go into the background once each tunnel is usable or has failed
    #[arg(long)]
    pub detach: bool,

    /// Read this file, which may set every key, instead of looking for one
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Print a line of JSON for each forward once it is usable
    #[arg(long)]
    pub json: bool,
}

/// Let a project's ssm-tunnel.toml set every key, until it changes
///
/// A file that came with a repository can't otherwise open a port to other machines, assume a role, or set a command's
/// environment. Read it first.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel trust
  ssm-tunnel trust --revoke")]
pub struct TrustArgs {
    /// The file [default: the nearest, in the current folder or above it]
    pub file: Option<PathBuf>,

    /// Take the trust back
    #[arg(long)]
    pub revoke: bool,
}
