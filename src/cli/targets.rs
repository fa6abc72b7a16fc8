//! The command that lists targets.

use clap::Args;

/// List the managed nodes that can be a --target
///
/// Names are shown if the caller may use ec2:DescribeInstances.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel targets
  ssm-tunnel targets --region eu-west-1 --json")]
pub struct TargetsArgs {
    /// Print a line of JSON for each node
    #[arg(long)]
    pub json: bool,
}
