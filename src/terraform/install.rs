//! Installs this binary as a provider.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use tracing::{info, warn};

use crate::os;

const NAME: &str = "ssmtunnel";
const SOURCE: &str = "ssm-tunnel.local/local/ssmtunnel";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Copies this binary to where Terraform looks, and returns the block that uses it. It is a copy and not a link,
/// because Terraform refuses a provider whose bytes change under one version.
pub fn install(dir: &Path) -> Result<String> {
    let plugins = if dir.ends_with("plugins") { dir.to_owned() } else { dir.join("terraform.d/plugins") };
    let path =
        plugins.join(format!("{SOURCE}/{VERSION}/{}/terraform-provider-{NAME}_v{VERSION}", platform()));
    let binary = std::env::current_exe().and_then(fs::read).context("can't read this binary")?;
    let replaces_another = fs::read(&path).is_ok_and(|installed| installed != binary);
    os::write_atomically(&path, &binary, os::Access::Executable)
        .with_context(|| format!("can't write {}", path.display()))?;

    info!("Installed {}. Add this block to the configuration, and run `terraform init`.", path.display());
    if replaces_another {
        warn!(
            "this replaced another build of {VERSION}, so delete the entry for {SOURCE} from .terraform.lock.hcl"
        );
    }
    if cfg!(all(target_os = "linux", not(target_feature = "crt-static"))) {
        info!("This build is not static, so a runner with an older C library may be unable to start it.");
    }
    Ok(format!(
        r#"terraform {{
  required_providers {{
    {NAME} = {{
      source  = "{SOURCE}"
      version = "{VERSION}"
    }}
  }}
}}
"#
    ))
}

/// This platform as Go spells it, such as `linux_amd64`.
fn platform() -> String {
    let os = std::env::consts::OS.replace("macos", "darwin");
    format!("{os}_{}", std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64"))
}
