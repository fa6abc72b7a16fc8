//! `ssm-tunnel logout`

use anyhow::Result;
use clap::Args;
use tracing::info;

use crate::aws;
use crate::aws::sso::Portal;
use crate::tunnel::settings::IdentityArgs;

/// End your logins to IAM Identity Center, as `aws sso logout` does
///
/// With --profile or --sso-session, only that login ends.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel logout
  ssm-tunnel logout --sso-session corp")]
pub struct LogoutArgs {
    /// The one sso-session to log out of
    #[arg(long, value_name = "NAME")]
    pub sso_session: Option<String>,
}

pub async fn run(args: LogoutArgs, identity: IdentityArgs) -> Result<()> {
    let settings = identity.resolve()?;
    let mut only = None;
    if args.sso_session.is_some() || settings.profile.is_some() {
        only = Some(Portal::find(args.sso_session.as_deref(), &settings)?);
    }
    match aws::log_out(only, &settings).await? {
        0 => info!("There was no login to end."),
        _ => info!("Logged out."),
    }
    Ok(())
}
