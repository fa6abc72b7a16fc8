//! `ssm-tunnel plugin`

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::integrations::plugin;

/// Stand in for AWS's session-manager-plugin
#[derive(Debug, Subcommand)]
#[command(after_help = "\
Examples:
  ssm-tunnel plugin install")]
pub enum PluginCommand {
    Install(PluginInstallArgs),
}

/// Link this binary as session-manager-plugin, so that the AWS CLI uses it
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel plugin install
  sudo ssm-tunnel plugin install --dir /usr/local/bin --force")]
pub struct PluginInstallArgs {
    /// The folder for the link, which should be on your PATH [default: the one that holds this binary]
    #[arg(long)]
    pub dir: Option<PathBuf>,

    /// Replace a session-manager-plugin that is there already
    #[arg(long)]
    pub force: bool,
}

pub fn run(PluginCommand::Install(args): PluginCommand) -> Result<()> {
    plugin::install(args.dir, args.force)
}
