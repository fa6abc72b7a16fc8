//! The command line, which is also the source of `man/` and `completions/`.

mod commands;
mod database;
mod display;
mod flags;
#[cfg(test)]
mod generated;
pub mod hints;
mod output;
mod parsing;
mod running;
mod saved;
mod stopping;
mod tips;
mod unused;
mod variables;

use clap::Parser;

use commands::Command;
pub use commands::completions::complete_if_asked;
pub use commands::run;
use flags::GlobalArgs;
pub use parsing::{parse, runs_a_program};
pub use stopping::OnStop;
use unused::GivenFlags;

/// Reach private AWS hosts through Session Manager, with no AWS CLI or plugin
#[derive(Debug, Parser)]
#[command(
    name = "ssm-tunnel",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  ssm-tunnel forward --target i-0123456789abcdef0 --remote-host db.internal \\
      --port 5432
  ssh -o ProxyCommand='ssm-tunnel stdio --target %h --port %p' \\
      ec2-user@i-0123456789abcdef0
  ssm-tunnel eks get-token --cluster-name prod"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    #[command(flatten)]
    pub global: GlobalArgs,

    #[arg(skip)]
    pub given: GivenFlags,
}
