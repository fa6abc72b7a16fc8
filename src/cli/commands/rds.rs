//! `ssm-tunnel rds token` and `ssm-tunnel rds password`

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};

use crate::aws::Aws;
use crate::background::registry::Name;
use crate::base::failure::Kind;
use crate::base::{os, parse};
use crate::cli::output::print_async;
use crate::cli::saved::Catalog;
use crate::tunnel::settings::{IdentityArgs, TunnelSettings};
use crate::tunnel::{DatabaseAccount, Destination, StoredPassword};

/// Log in to RDS databases with IAM
#[derive(Debug, Subcommand)]
#[command(after_help = "\
Examples:
  ssm-tunnel rds password --tunnel db
  ssm-tunnel rds token --tunnel db
  ssm-tunnel rds token --hostname db.abc.eu-west-1.rds.amazonaws.com \\
      --port 5432 --username app")]
pub enum RdsCommand {
    #[command(alias = "generate-db-auth-token")]
    Token(RdsTokenArgs),
    Password(RdsPasswordArgs),
}

/// Print a database password that is good for 15 minutes, as `aws rds generate-db-auth-token` does
#[derive(Debug, Args)]
#[command(
    args_override_self = true,
    after_help = "\
Examples:
  ssm-tunnel rds token --tunnel db
  ssm-tunnel rds token --rds orders --username app
  PGPASSWORD=$(ssm-tunnel rds token \\
      --hostname db.abc.eu-west-1.rds.amazonaws.com --port 5432 --username app)"
)]
pub struct RdsTokenArgs {
    #[command(flatten)]
    pub account: AccountArgs,
}

/// Print the password of the local ports that log in to a database with --rds-login, or replace it
///
/// Each database and user has one password, which lasts until it is replaced. It is of no use at the database itself.
#[derive(Debug, Args)]
#[command(
    args_override_self = true,
    after_help = "\
Examples:
  ssm-tunnel rds password --tunnel db
  ssm-tunnel rds password --rds orders --username app --replace"
)]
pub struct RdsPasswordArgs {
    #[command(flatten)]
    pub account: AccountArgs,

    /// Make a new password, which running tunnels ask for from their next connection on
    #[arg(long)]
    pub replace: bool,
}

// A user of a database.
#[derive(Debug, Args)]
pub struct AccountArgs {
    /// Take the database, the user and the profile from this tunnel in ssm-tunnel.toml
    #[arg(long = "tunnel", value_name = "NAME")]
    pub saved: Option<Name>,

    /// Read --tunnel from this file, which may set every key, instead of looking for one
    #[arg(long, value_name = "FILE", requires = "saved")]
    pub config: Option<PathBuf>,

    /// Take the host and the port from this RDS instance, cluster or proxy
    #[arg(long, value_name = "NAME", value_parser = parse::word, conflicts_with = "hostname")]
    pub rds: Option<String>,

    /// The database's own host name, not a tunnel's
    #[arg(long, value_name = "HOST", value_parser = parse::host, required_unless_present_any = ["saved", "rds"])]
    pub hostname: Option<String>,

    /// The database's own port
    #[arg(long, value_parser = parse::port, required_unless_present_any = ["saved", "rds"])]
    pub port: Option<u16>,

    /// The database user to log in as
    #[arg(long, value_name = "USER", value_parser = NonEmptyStringValueParser::new())]
    #[arg(required_unless_present = "saved")]
    pub username: Option<String>,
}

pub async fn token(args: RdsTokenArgs, identity: IdentityArgs) -> Result<()> {
    let (DatabaseAccount { host, port, user }, aws) = args.account.resolve(identity).await?;
    let token = aws.rds_token(&host, port, &user).await?;
    print_async(format!("{}\n", token.secret.expose())).await
}

pub async fn password(args: RdsPasswordArgs, identity: IdentityArgs) -> Result<()> {
    let (account, _) = args.account.resolve(identity).await?;
    let stored = StoredPassword::of(&account)?;
    let password =
        os::off_thread(move || if args.replace { stored.replace() } else { stored.read() }).await?;
    print_async(format!("{}\n", password.expose())).await
}

impl AccountArgs {
    /// Returns the account, and the identity that goes with it.
    async fn resolve(self, identity: IdentityArgs) -> Result<(DatabaseAccount, Aws)> {
        let mut settings = TunnelSettings::from(identity);
        settings.login.rds_user = self.username;
        settings.listen.rds = self.rds;
        settings.listen.remote_host = self.hostname;
        settings.listen.port = self.port;
        if let Some(name) = self.saved {
            settings = Catalog::read(self.config.as_deref())?.tunnel(&name, &settings)?.settings;
        }
        let Some(user) = settings.login.rds_user.clone() else {
            bail!(
                Kind::Usage.because("the tunnel names no user").hint("pass --username, or give it rds-user")
            );
        };

        let aws = Aws::load(settings.identity.resolve()?).await?;
        settings.look_up_rds(&aws).await?;
        let Some(Destination { host: Some(host), port }) = settings.first_destination() else {
            let failure = Kind::Usage.because("the tunnel names no database");
            bail!(failure.hint("pass --rds, or give it rds or remote-host"));
        };
        Ok((DatabaseAccount { host, port, user }, aws))
    }
}
