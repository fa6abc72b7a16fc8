//! Installs this binary under the name of AWS's plugin.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracing::{info, warn};

use super::NAME;
use crate::base::failure::Kind;
use crate::base::os;
use crate::integrations::own_command::real_path;

/// Gives this binary an alias in `folder`, or else in its own. Another file of that name is replaced only by `force`.
pub fn install(folder: Option<PathBuf>, force: bool) -> Result<()> {
    let binary = real_path()?;
    let name = format!("{NAME}{EXE_SUFFIX}");
    let alias = match folder {
        Some(folder) => folder.join(name),
        None => binary.with_file_name(name),
    };
    let is_us = |path: &Path| os::is_alias(path, &binary);

    if !is_us(&alias) {
        if alias.exists() && !force {
            return Err(Kind::Other
                .because(format!("{} is there already", alias.display()))
                .hint("pass --force to replace it, or choose a --dir that comes earlier on your PATH")
                .into());
        }
        os::make_alias(&binary, &alias).with_context(|| format!("can't make {}", alias.display()))?;
    }
    info!("{} is {} this binary.", alias.display(), os::ALIAS);
    match which::which(NAME) {
        Ok(first) if is_us(&first) => {}
        Ok(first) => {
            warn!("the AWS CLI will still use {}, which comes first on your PATH", first.display())
        }
        Err(_) => warn!("the AWS CLI won't find it until its folder is on your PATH"),
    }
    Ok(())
}
