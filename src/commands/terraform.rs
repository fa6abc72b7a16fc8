//! `ssm-tunnel terraform external`

use anyhow::{Context, Result};
use tokio::io::AsyncReadExt;

use super::print_async;
use crate::aws::Settings;
use crate::background::Background;
use crate::scope::Scope;
use crate::terraform::external;

const MAX_QUERY: u64 = 1 << 20;

pub async fn external(settings: Settings, scope: &Scope) -> Result<()> {
    let (mut query, background) = (Vec::new(), Background::new(scope));
    tokio::io::stdin()
        .take(MAX_QUERY)
        .read_to_end(&mut query)
        .await
        .context("can't read the query from stdin")?;
    print_async(format!("{}\n", external::answer(&query, settings, &background).await?)).await?;
    Ok(background.detach().await.map(drop)?)
}
