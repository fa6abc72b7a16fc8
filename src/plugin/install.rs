//! Installs this binary under the name of AWS's plugin.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracing::{info, warn};

use super::NAME;
use crate::failure::Kind;
use crate::os;
use crate::own_command::real_path;

/// Links this binary into `folder`, or else into its own. Another file of that name is replaced only by `force`.
pub fn install(folder: Option<PathBuf>, force: bool) -> Result<()> {
    let binary = real_path()?;
    let link = folder.map_or_else(|| binary.with_file_name(NAME), |folder| folder.join(NAME));
    let is_us = |path: &Path| fs::canonicalize(path).is_ok_and(|real| real == binary);

    if !is_us(&link) {
        if link.exists() && !force {
            return Err(Kind::Other
                .because(format!("{} is there already", link.display()))
                .hint("pass --force to replace it, or choose a --dir that comes earlier on your PATH")
                .into());
        }
        os::link_atomically(&binary, &link).with_context(|| format!("can't make {}", link.display()))?;
    }
    info!("{} is a link to this binary.", link.display());
    match which::which(NAME) {
        Ok(first) if is_us(&first) => {}
        Ok(first) => {
            warn!("the AWS CLI will still use {}, which comes first on your PATH", first.display())
        }
        Err(_) => warn!("the AWS CLI won't find it until its folder is on your PATH"),
    }
    Ok(())
}
