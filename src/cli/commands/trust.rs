//! `ssm-tunnel trust`

use anyhow::Result;
use tracing::info;

use crate::cli::TrustArgs;
use crate::cli::saved;

pub fn run(TrustArgs { file, revoke }: TrustArgs) -> Result<()> {
    if revoke {
        info!("{} is not trusted now.", saved::distrust(file.as_deref())?.display());
        return Ok(());
    }
    let (path, lines) = saved::trust(file.as_deref())?;
    info!("{} may set every key, until it changes.", path.display());
    lines.iter().for_each(|line| info!("  {line}"));
    Ok(())
}
