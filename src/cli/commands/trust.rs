//! `ssm-tunnel trust`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use tracing::info;

use crate::cli::saved;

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

pub fn run(TrustArgs { file, revoke }: TrustArgs) -> Result<()> {
    if revoke {
        info!("{} is not trusted now.", saved::distrust(file.as_deref())?.display());
        return Ok(());
    }
    let (path, lines) = saved::trust(file.as_deref())?;
    info!("{} may set every key, until it changes.", path.display());
    for line in lines {
        info!("  {line}");
    }
    Ok(())
}
