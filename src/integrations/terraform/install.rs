//! Installs the provider where Terraform finds it with no registry.

mod release;
mod requirement;

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracing::{info, warn};

use crate::base::os;

const NAME: &str = "ssmtunnel";
const SOURCE: &str = "ssm-tunnel.local/local/ssmtunnel";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Installs this binary, or else every platform of the `release` in a folder, and returns the block that requires
/// the provider. A module can have only one such block, so for a module that has one already this returns nothing,
/// and says what to add.
pub fn install(dir: &Path, release: Option<&Path>) -> Result<String> {
    let is_shared = dir.ends_with("plugins");
    let plugins = if is_shared { dir.to_owned() } else { dir.join("terraform.d").join("plugins") };
    let folder = PluginFolder { path: plugins.join(PathBuf::from_iter(SOURCE.split('/'))) };

    let next_step = match release {
        None => {
            folder.copy_this_binary()?;
            "run `terraform init`.".into()
        }
        Some(release) => {
            // The command is run in the module, which for a shared folder may be anywhere.
            let mirror = if is_shared { std::path::absolute(dir)? } else { "terraform.d/plugins".into() };
            let platforms = folder.copy_release(release)?.join(" -platform=");
            format!(
                "run these in the module, so that its lock file serves every platform:\n  terraform init\n  \
                 terraform providers lock -fs-mirror \"{}\" -platform={platforms} {SOURCE}",
                mirror.display()
            )
        }
    };
    let Some(existing) = requirement::find(dir) else {
        info!("Add this block to the configuration, and {next_step}");
        return Ok(requirement::block());
    };
    warn!("{existing}");
    info!("Then {next_step}");
    Ok(String::new())
}

/// The folder of this provider's versions. Terraform reads both zips and bare binaries there, and for one version and
/// platform it takes the binary.
struct PluginFolder {
    path: PathBuf,
}

impl PluginFolder {
    /// Installs a copy and not a link, because Terraform refuses a provider whose bytes change under one version.
    fn copy_this_binary(&self) -> Result<()> {
        let platform = this_platform();
        let path = self.unpacked(&platform).join(format!("terraform-provider-{NAME}_v{VERSION}{EXE_SUFFIX}"));
        let binary = std::env::current_exe().and_then(fs::read).context("can't read this binary")?;
        let replaces_another = write(&path, &binary)?;
        info!("Installed {}.", path.display());

        if replaces_another {
            warn_of_stale_lock();
        }
        if self.path.join(release::zip_name(&platform)).exists() {
            warn!(
                "Terraform will use this copy in place of the release's zip for {platform}, and the lock file \
                 may refuse it. To go back, install with --from again"
            );
        }
        if os::DEPENDS_ON_THE_C_LIBRARY {
            info!("This build is not static, so a runner with an older C library may be unable to start it.");
        }
        Ok(())
    }

    /// Installs a release's zips as they are, and returns their platforms. A zip is less than half the size of its
    /// binary, and keeps the execute bit through a commit made on Windows.
    fn copy_release(&self, release: &Path) -> Result<Vec<String>> {
        let zips = release::read(release)?;
        let mut replaces_another = false;
        for zip in &zips {
            let path = self.path.join(release::zip_name(&zip.platform));
            replaces_another |= write(&path, &zip.content)?;
            let unpacked = self.unpacked(&zip.platform);
            if unpacked.exists() {
                fs::remove_dir_all(&unpacked)
                    .with_context(|| format!("can't remove {}, which hides the zip", unpacked.display()))?;
                replaces_another = true;
            }
        }
        let platforms: Vec<_> = zips.into_iter().map(|zip| zip.platform).collect();
        info!("Installed {} in {}.", platforms.join(", "), self.path.display());
        if replaces_another {
            warn_of_stale_lock();
        }
        Ok(platforms)
    }

    /// Returns the folder for one platform's bare binary.
    fn unpacked(&self, platform: &str) -> PathBuf {
        self.path.join(VERSION).join(platform)
    }
}

/// Writes a file that every user can use, and returns whether that replaced different content.
fn write(path: &Path, content: &[u8]) -> Result<bool> {
    let differs = fs::read(path).is_ok_and(|installed| installed != content);
    os::write_atomically(path, content, os::Access::Executable)
        .with_context(|| format!("can't write {}", path.display()))?;
    Ok(differs)
}

fn warn_of_stale_lock() {
    warn!(
        "this replaced an earlier install of {VERSION}, so delete the entry for {SOURCE} from .terraform.lock.hcl"
    );
}

/// Returns this platform as Go spells it, such as `linux_amd64`.
fn this_platform() -> String {
    format!(
        "{}_{}",
        OS.replace("macos", "darwin"),
        ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64")
    )
}
