//! `ssm-tunnel rds token`

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};

use super::print_async;
use crate::aws::Aws;
use crate::background::registry::Name;
use crate::base::failure::Kind;
use crate::base::parse;
use crate::cli::flags::GlobalArgs;
use crate::cli::saved::{Catalog, Flags};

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

pub async fn token(args: RdsTokenArgs, global: GlobalArgs) -> Result<()> {
    let mut flags = Flags { global, rds_user: args.username, ..Flags::default() };
    let listen = &mut flags.tunnel.listen;
    (listen.rds, listen.remote_host, listen.port) = (args.rds, args.hostname, args.port);
    if let Some(name) = args.saved {
        flags = Catalog::read(args.config.as_deref())?.tunnel(&name, &flags)?.flags;
    }
    let missing = |what| Kind::Usage.because(format!("the tunnel names no {what}"));
    let user = flags.rds_user.ok_or_else(|| missing("user").hint("pass --username, or give it rds-user"))?;

    let aws = Aws::load(flags.global.settings()?).await?;
    flags.tunnel.resolve_rds(&aws).await?;
    let destination = flags.tunnel.first_destination();
    let (host, port) = (destination.and_then(|it| Some((it.host?, it.port))))
        .ok_or_else(|| missing("database").hint("pass --rds, or give it rds or remote-host"))?;
    print_async(format!("{}\n", aws.rds_token(&host, port, &user).await?.secret.expose())).await
}
