//! `ssm-tunnel rds token`

use anyhow::Result;

use super::print;
use crate::aws::{Aws, Settings};
use crate::cli::RdsTokenArgs;

pub async fn token(args: RdsTokenArgs, settings: Settings) -> Result<()> {
    let token = Aws::load(settings).await?.rds_token(&args.hostname, args.port, &args.username).await?;
    print(format!("{}\n", token.secret.expose()))
}
