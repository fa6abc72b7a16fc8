//! The flags that every command takes.

use clap::{ArgAction, Args};

use super::aws_cli::AwsCliArgs;
use crate::tunnel::settings::IdentityArgs;

#[derive(Debug, Clone, Default, PartialEq, Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalArgs {
    #[command(flatten)]
    pub identity: IdentityArgs,

    /// Say more; twice shows every message
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,

    /// Print only warnings and errors
    #[arg(short, long, global = true)]
    pub quiet: bool,

    #[command(flatten)]
    pub aws_cli: AwsCliArgs,
}
