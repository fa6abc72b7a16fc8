//! `login` and `logout`.

use std::time::Duration;

use clap::Args;

use crate::base::parse;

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

/// Parses a name that reads the same in a section's header and as a value.
fn session_name(text: &str) -> Result<String, String> {
    match text.is_empty() || text != text.trim() || text.contains(char::is_control) {
        true => Err("a name is one line of text, with no spaces around it".into()),
        false => Ok(text.to_owned()),
    }
}
