//! `ssm-tunnel login`

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use tracing::info;

use crate::aws::Settings;
use crate::aws::sso::{AssignedRole, LoginOptions, NewProfiles, Portal, Sso};
use crate::base::failure::{Failure, Kind};
use crate::base::progress::{ProgressBar, while_connecting, with_progress};
use crate::base::{os, parse};
use crate::cli::display;
use crate::tunnel::settings::IdentityArgs;

/// Log in to IAM Identity Center, as `aws sso login` does
///
/// The login is shared with the AWS CLI and SDKs. With --start-url, it also adds profiles for the roles that you
/// choose to ~/.aws/config.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel login --profile prod
  ssm-tunnel login --start-url https://example.awsapps.com/start \\
      --sso-region eu-west-1")]
pub struct LoginArgs {
    /// The sso-session to log in to, in place of the profile's; with --start-url, the name to give it
    #[arg(long, value_name = "NAME", value_parser = session_name)]
    pub sso_session: Option<String>,

    /// Only print the page to open
    #[arg(long)]
    pub no_browser: bool,

    /// Confirm a code, which works when the browser is on another machine
    #[arg(long)]
    pub use_device_code: bool,

    /// How long to wait for your approval [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    pub timeout: Option<Duration>,

    /// Set up this AWS access portal, and add profiles for its roles
    #[arg(long, value_name = "URL", requires = "sso_region", value_parser = parse::word)]
    pub start_url: Option<String>,

    /// The portal's region, which is also the new profiles' unless --region is given
    #[arg(long, value_name = "REGION", requires = "start_url", value_parser = parse::region)]
    pub sso_region: Option<String>,

    /// Add a profile for every role, without asking
    #[arg(long, requires = "start_url")]
    pub all: bool,
}

pub async fn run(args: LoginArgs, identity: IdentityArgs) -> Result<()> {
    let settings = identity.resolve()?;
    let options = LoginOptions {
        opens_browser: !args.no_browser,
        uses_device_code: args.use_device_code,
        time_limit: args.timeout.unwrap_or(LoginOptions::default().time_limit),
    };
    let session = args.sso_session.as_deref();
    if let Some((url, region)) = args.start_url.zip(args.sso_region) {
        let portal = Portal::for_start_url(url, region, session, &settings)?;
        return set_up(portal, options, args.all, &settings).await;
    }
    let portal = Portal::find(session, &settings)?;
    Sso::load(portal, &settings).await?.log_in(options).await?;
    Ok(())
}

/// Logs in to a portal that may be new to this machine, and adds profiles for its roles.
async fn set_up(portal: Portal, options: LoginOptions, takes_all: bool, settings: &Settings) -> Result<()> {
    ensure!(
        settings.profile.is_none(),
        Kind::Usage.because("--start-url names the profiles that it adds, so it can't take --profile")
    );
    ensure!(
        takes_all || os::is_interactive(),
        Kind::Usage.because("there is no terminal to choose roles on").hint("pass --all to add every one")
    );
    let region = parse::region(settings.region.as_ref().unwrap_or(&portal.region));
    let region = region.map_err(|why| Kind::Usage.because(why))?;
    let mut sso = Sso::load(portal, settings).await?;
    let mut roles = log_in_and_list(&mut sso, options).await?;
    ensure!(!roles.is_empty(), Kind::Denied.because("no role is assigned to you, in any account"));
    if !takes_all && roles.len() > 1 {
        roles = display::pick_roles(roles).await?;
    }
    ensure!(!roles.is_empty(), "no role was chosen, so no profile was added");
    let NewProfiles { path, profiles } = sso.portal().add_profiles(&roles, &region, settings).await?;
    for (name, is_new) in &profiles {
        if *is_new {
            info!("Added the profile {name} to {}", path.display());
        } else {
            info!("The profile {name} is there already");
        }
    }
    info!("Try `ssm-tunnel targets --profile {}`.", os::quote_for_shell(&profiles[0].0));
    Ok(())
}

/// Lists the user's roles, after a new login unless a set-up that was cut short has left one that works.
async fn log_in_and_list(sso: &mut Sso, options: LoginOptions) -> Result<Vec<AssignedRole>, Failure> {
    if sso.has_unfinished_set_up().await? {
        info!("Going on with your last login. To make a new one, run `ssm-tunnel logout` first.");
        match list_roles(sso).await {
            Err(Failure { kind: Kind::Credentials, .. }) => info!("That login has ended."),
            outcome => return outcome,
        }
    }
    sso.log_in(options).await?;
    list_roles(sso).await
}

async fn list_roles(sso: &Sso) -> Result<Vec<AssignedRole>, Failure> {
    let accounts = while_connecting("Listing your accounts", sso.accounts()).await;
    let accounts = accounts.map_err(|failure| failure.context("can't list your accounts"))?;
    if accounts.count() > 1 {
        info!("Listing your roles in {} accounts.", accounts.count());
    }
    let progress = ProgressBar::counting(accounts.count() as u64, "accounts");
    let roles = with_progress(&progress, accounts.roles(|| progress.advance(1))).await;
    roles.map_err(|failure| failure.context("can't list your roles"))
}

/// Parses a name that reads the same in a section's header and as a value.
fn session_name(text: &str) -> Result<String, String> {
    if text.is_empty() || text != text.trim() || text.contains(char::is_control) {
        return Err("a name is one line of text, with no spaces around it".into());
    }
    Ok(text.to_owned())
}
