//! The `rds` commands.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};

use crate::background::registry::Name;
use crate::base::parse;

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
