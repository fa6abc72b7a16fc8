//! `ssm-tunnel terraform install` and `ssm-tunnel terraform external`

use std::fs;
use std::io::Read;

use anyhow::{Context, Result};
use tracing::{info, warn};

use super::print;
use crate::aws::Settings;
use crate::cli::TerraformInstallArgs;
use crate::os::{self, Attached};
use crate::scope::Scope;
use crate::terraform::{NAME, SOURCE, external};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const MAX_QUERY: u64 = 1 << 20;

/// Installs a copy and not a link, because Terraform refuses a provider whose bytes change under one version.
pub fn install(args: TerraformInstallArgs) -> Result<()> {
    let plugins = if args.dir.ends_with("plugins") { args.dir } else { args.dir.join("terraform.d/plugins") };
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
    print(format!(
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

pub async fn external(settings: Settings, attached: Attached, scope: &Scope) -> Result<()> {
    os::raise_open_file_limit();
    let read_query = || {
        let mut query = Vec::new();
        std::io::stdin().take(MAX_QUERY).read_to_end(&mut query).map(|_| query)
    };
    let query = tokio::task::spawn_blocking(read_query).await?.context("can't read the query from stdin")?;
    let answer = external::answer(&query, settings, scope).await?;
    print(format!("{}\n", serde_json::Value::from(answer.result)))?;
    match answer.started {
        Some(tunnel) => tunnel.keep(attached).await,
        None => Ok(()),
    }
}
