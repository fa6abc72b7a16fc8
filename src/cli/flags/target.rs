//! The other ways to give a command its target.

use std::path::PathBuf;

use clap::Args;

use crate::aws::targets::Target;
use crate::background::registry::Name;
use crate::tunnel::settings::TargetArgs;

// The target as the first word, for a command that has no other use for one.
#[derive(Debug, Args)]
pub struct PositionalTarget {
    /// The same as --target
    #[arg(value_name = "TARGET", value_parser = Target::parse, conflicts_with = "target")]
    positional_target: Option<Target>,
}

// The saved tunnel whose target a command borrows.
#[derive(Debug, Args)]
pub struct SavedTargetArgs {
    /// Take the target and the identity from this tunnel in ssm-tunnel.toml
    #[arg(long = "tunnel", value_name = "NAME")]
    pub saved: Option<Name>,

    /// Read --tunnel from this file, which may set every key, instead of looking for one
    #[arg(long, value_name = "FILE", requires = "saved")]
    pub config: Option<PathBuf>,
}

impl PositionalTarget {
    /// Moves it to where `--target` would have put it.
    pub fn move_to(&mut self, node: &mut TargetArgs) {
        node.target = self.positional_target.take().or(node.target.take());
    }
}
