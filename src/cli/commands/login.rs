//! `ssm-tunnel login` and `ssm-tunnel logout`

use anyhow::{Result, bail, ensure};
use tracing::info;

use crate::aws::Settings;
use crate::aws::sso::{self, AssignedRole, LoginOptions, NewProfiles, Portal, Sso};
use crate::base::failure::{Failure, Kind};
use crate::base::{os, parse};
use crate::cli::display;
use crate::cli::display::Progress;
use crate::cli::{LoginArgs, LogoutArgs};

pub async fn log_in(args: LoginArgs, settings: Settings) -> Result<()> {
    let options = LoginOptions {
        opens_browser: !args.no_browser,
        uses_device_code: args.use_device_code,
        time_limit: args.timeout.unwrap_or(LoginOptions::default().time_limit),
    };
    let session = args.sso_session.as_deref();
    match args.start_url.zip(args.sso_region) {
        Some((url, region)) => {
            set_up(Portal::for_start_url(url, region, session, &settings)?, options, args.all, &settings)
                .await
        }
        None => Ok(Sso::load(Portal::find(session, &settings)?, &settings).await?.log_in(options).await?),
    }
}

pub async fn log_out(LogoutArgs { sso_session }: LogoutArgs, settings: Settings) -> Result<()> {
    let names_one = sso_session.is_some() || settings.profile.is_some();
    let only = names_one.then(|| Portal::find(sso_session.as_deref(), &settings)).transpose()?;
    match sso::log_out(only, &settings).await? {
        0 => info!("There was no login to end."),
        _ => info!("Logged out."),
    }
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
    let roles = match log_in_and_list(&mut sso, options).await? {
        roles if roles.is_empty() => {
            bail!(Kind::Denied.because("no role is assigned to you, in any account"))
        }
        roles if takes_all || roles.len() == 1 => roles,
        roles => display::pick_roles(roles).await?,
    };
    ensure!(!roles.is_empty(), "no role was chosen, so no profile was added");
    let NewProfiles { path, profiles } = sso.portal().add_profiles(&roles, &region, settings).await?;
    for (name, is_new) in &profiles {
        match is_new {
            true => info!("Added the profile {name} to {}", path.display()),
            false => info!("The profile {name} is there already"),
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
    let accounts = display::while_connecting("Listing your accounts", sso.accounts()).await;
    let accounts = accounts.map_err(|failure| failure.context("can't list your accounts"))?;
    if accounts.count() > 1 {
        info!("Listing your roles in {} accounts.", accounts.count());
    }
    let progress = Progress::counting(accounts.count() as u64, "accounts");
    let roles = display::with_progress(&progress, accounts.roles(|| progress.advance(1))).await;
    roles.map_err(|failure| failure.context("can't list your roles"))
}
