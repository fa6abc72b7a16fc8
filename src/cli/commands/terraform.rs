//! `ssm-tunnel terraform external`

use anyhow::Result;

use super::print_async;
use crate::aws::Settings;
use crate::background::Background;
use crate::base::failure::Kind;
use crate::base::os::SizeLimit;
use crate::base::scope::Scope;
use crate::integrations::terraform::external;

const MAX_QUERY: SizeLimit = SizeLimit::mebibytes(1);

pub async fn external(settings: Settings, scope: &Scope) -> Result<()> {
    // Terraform has the terminal, and runs many of these at once.
    let settings = Settings { offers_login: false, ..settings };
    let query = MAX_QUERY.read_async(tokio::io::stdin()).await;
    let query =
        query.map_err(|error| Kind::Usage.because(format!("can't read the query from stdin: {error}")))?;
    let background = Background::new(scope);
    print_async(format!("{}\n", external::answer(&query, settings, &background).await?)).await?;
    Ok(background.detach().await.map(drop)?)
}
