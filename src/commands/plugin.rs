//! `ssm-tunnel plugin install`

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use tracing::{info, warn};

use super::own_command::{places_on_path, real_path};
use crate::cli::PluginInstallArgs;
use crate::failure::Kind;
use crate::os;
use crate::plugin::NAME;

pub fn install(args: PluginInstallArgs) -> Result<()> {
    let binary = real_path()?;
    let link = args.dir.map_or_else(|| binary.with_file_name(NAME), |folder| folder.join(NAME));
    let is_us = |path: &Path| fs::canonicalize(path).is_ok_and(|real| real == binary);

    if !is_us(&link) {
        if link.exists() && !args.force {
            let failure = Kind::Other.because(format!("{} is there already", link.display()));
            Err(
                failure.hint("pass --force to replace it, or choose a --dir that comes earlier on your PATH")
            )?;
        }
        os::link_atomically(&binary, &link).with_context(|| format!("can't make {}", link.display()))?;
    }
    info!("{} is a link to this binary.", link.display());
    match places_on_path(NAME).into_iter().find(|path| path.is_file()) {
        Some(first) if is_us(&first) => {}
        Some(first) => {
            warn!("the AWS CLI will still use {}, which comes first on your PATH", first.display())
        }
        None => warn!("the AWS CLI won't find it until its folder is on your PATH"),
    }
    Ok(())
}
