//! `ssm-tunnel rds token`

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};

use crate::aws::Aws;
use crate::background::registry::Name;
use crate::base::failure::Kind;
use crate::base::parse;
use crate::cli::output::print_async;
use crate::cli::saved::Catalog;
use crate::tunnel::Destination;
use crate::tunnel::settings::{IdentityArgs, TunnelSettings};

/// Log in to RDS databases with IAM
#[derive(Debug, Subcommand)]
#[command(after_help = "\
Examples:
  ssm-tunnel rds token --tunnel db
  ssm-tunnel rds token --hostname db.abc.eu-west-1.rds.amazonaws.com \\
      --port 5432 --username app")]
pub enum RdsCommand {
    #[command(alias = "generate-db-auth-token")]
    Token(RdsTokenArgs),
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
    /// Take the database, the user and the profile from this tunnel in ssm-tunnel.toml
    #[arg(long = "tunnel", value_name = "NAME")]
    pub saved: Option<Name>,

    /// Read --tunnel from this file, which may set every key, instead of looking for one
    #[arg(long, value_name = "FILE", requires = "saved")]
    pub config: Option<PathBuf>,

    /// Take the host and the port from this RDS instance or cluster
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
    let mut settings = TunnelSettings::from(identity);
    settings.rds_user = args.username;
    settings.listen.rds = args.rds;
    settings.listen.remote_host = args.hostname;
    settings.listen.port = args.port;
    if let Some(name) = args.saved {
        settings = Catalog::read(args.config.as_deref())?.tunnel(&name, &settings)?.settings;
    }
    let Some(user) = settings.rds_user.clone() else {
        bail!(Kind::Usage.because("the tunnel names no user").hint("pass --username, or give it rds-user"));
    };

    let aws = Aws::load(settings.identity.resolve()?).await?;
    settings.look_up_rds(&aws).await?;
    let Some(Destination { host: Some(host), port }) = settings.first_destination() else {
        bail!(
            Kind::Usage
                .because("the tunnel names no database")
                .hint("pass --rds, or give it rds or remote-host")
        );
    };
    let token = aws.rds_token(&host, port, &user).await?;
    print_async(format!("{}\n", token.secret.expose())).await
}
