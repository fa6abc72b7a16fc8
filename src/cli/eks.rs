//! The `eks` commands, which take the AWS CLI's own arguments.

use clap::{ArgGroup, Args, Subcommand};

use crate::parse;

/// Log in to EKS clusters
#[derive(Debug, Subcommand)]
#[command(after_help = "\
Examples:
  ssm-tunnel eks get-token --cluster-name prod")]
pub enum EksCommand {
    GetToken(GetTokenArgs),
}

/// Print a token for kubectl, as `aws eks get-token` does
///
/// To use it, change `command: aws` to `command: ssm-tunnel` in your kubeconfig.
#[derive(Debug, Args)]
#[command(group = ArgGroup::new("cluster").required(true), after_help = "\
Examples:
  ssm-tunnel eks get-token --cluster-name prod
  ssm-tunnel --region eu-west-1 eks get-token --cluster-name prod --role-arn arn:aws:iam::123456789012:role/admin")]
pub struct GetTokenArgs {
    /// The cluster's name
    #[arg(long, value_name = "NAME", group = "cluster", value_parser = parse::word)]
    pub cluster_name: Option<String>,

    /// The cluster's id, for a local cluster on an Outpost
    #[arg(long, value_name = "ID", group = "cluster", value_parser = parse::word)]
    pub cluster_id: Option<String>,
}
