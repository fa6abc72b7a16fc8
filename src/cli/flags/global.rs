//! The flags that every command takes.

use std::path::PathBuf;

use clap::{ArgAction, Args};

use super::aws_cli::AwsCliArgs;
use super::values;

#[derive(Debug, Clone, Default, PartialEq, Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalArgs {
    /// The AWS profile to use
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,

    /// Whether `--profile` was given as empty, which sets a saved tunnel's profile aside.
    #[arg(skip)]
    pub drops_profile: bool,

    /// The AWS region, such as eu-west-1
    #[arg(long, global = true)]
    pub region: Option<String>,

    /// Assume this role first; repeat it for a chain of roles
    #[arg(long, alias = "role", global = true, value_name = "ARN")]
    pub role_arn: Vec<String>,

    /// The external id for the last --role-arn
    #[arg(long, global = true, value_name = "ID")]
    pub external_id: Option<String>,

    /// The session name for each --role-arn
    #[arg(long, global = true, value_name = "NAME")]
    pub role_session_name: Option<String>,

    /// Who is behind each --role-arn, for AWS's audit log
    #[arg(long, global = true, value_name = "NAME")]
    pub source_identity: Option<String>,

    /// Call Systems Manager, or for the eks commands EKS, at this URL
    #[arg(long, global = true, value_name = "URL", value_parser = values::endpoint_url)]
    pub endpoint_url: Option<String>,

    /// Trust only the PEM certificates in this file
    #[arg(long, global = true, value_name = "FILE")]
    pub ca_bundle: Option<PathBuf>,

    /// Say more; twice shows every message
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,

    /// Print only warnings and errors
    #[arg(short, long, global = true)]
    pub quiet: bool,

    #[command(flatten)]
    pub aws_cli: AwsCliArgs,
}
