//! The `eks` commands, which take the AWS CLI's own arguments.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Subcommand};

use super::SessionArgs;
use crate::aws::targets::Target;
use crate::base::parse;

/// Log in to EKS clusters
#[derive(Debug, Subcommand)]
#[command(after_help = "\
Examples:
  ssm-tunnel eks update-kubeconfig --name prod
  ssm-tunnel eks get-token --cluster-name prod")]
pub enum EksCommand {
    GetToken(GetTokenArgs),
    UpdateKubeconfig(UpdateKubeconfigArgs),
}

/// Print a token for kubectl, as `aws eks get-token` does
///
/// To use it, change `command: aws` to `command: ssm-tunnel` in your kubeconfig.
///
/// With --target, it first makes sure that a tunnel to the cluster is running in the background.
/// `update-kubeconfig --target` writes those arguments for you.
#[derive(Debug, Args)]
#[command(args_override_self = true, group = ArgGroup::new("cluster").required(true), after_help = "\
Examples:
  ssm-tunnel eks get-token --cluster-name prod
  ssm-tunnel --region eu-west-1 eks get-token --cluster-name prod \\
      --role-arn arn:aws:iam::123456789012:role/admin")]
pub struct GetTokenArgs {
    /// The cluster's name
    #[arg(long, value_name = "NAME", group = "cluster", value_parser = parse::word)]
    pub cluster_name: Option<String>,

    /// The cluster's id, for a local cluster on an Outpost
    #[arg(long, value_name = "ID", group = "cluster", value_parser = parse::word)]
    pub cluster_id: Option<String>,

    /// Print only this value: in JSON, or with `--output text` bare
    #[arg(long, value_parser = ["status.token", "status.expirationTimestamp"])]
    pub query: Option<String>,

    #[command(flatten)]
    pub tunnel: ClusterTunnelArgs,
}

// Users' kubeconfigs store these flags, so their names and meanings must not change.
#[derive(Debug, Args)]
#[command(mut_arg("target", |target| target.requires("remote_host").requires("local_port")))]
pub struct ClusterTunnelArgs {
    #[command(flatten)]
    pub session: SessionArgs,

    /// The host name of the cluster's API server
    #[arg(long, value_name = "HOST", value_parser = parse::host, requires = "target")]
    pub remote_host: Option<String>,

    /// The API server's port
    #[arg(long, default_value_t = 443, value_parser = parse::port, requires = "target")]
    pub port: u16,

    /// The port that the kubeconfig's server has
    #[arg(long, value_name = "PORT", value_parser = parse::port, requires = "target")]
    pub local_port: Option<u16>,

    /// Assume this role for the tunnel, which doesn't use --role-arn; repeat it for a chain
    #[arg(long, value_name = "ARN", requires = "target")]
    pub tunnel_role_arn: Vec<String>,

    /// Stop the tunnel after this long with no connection
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = idle_timeout, requires = "target")]
    pub idle_timeout: Duration,
}

/// Add a cluster to your kubeconfig, as `aws eks update-kubeconfig` does
///
/// With --target, kubectl reaches a private cluster by itself: it starts a tunnel in the background whenever it
/// needs one. --role-arn is only who you are inside the cluster.
#[derive(Debug, Args)]
#[command(
    args_override_self = true,
    after_help = "\
Examples:
  ssm-tunnel eks update-kubeconfig --name prod
  ssm-tunnel eks update-kubeconfig --name prod --target i-0123456789abcdef0 \\
      --alias prod"
)]
pub struct UpdateKubeconfigArgs {
    /// The cluster's name
    #[arg(long, value_parser = parse::word)]
    pub name: String,

    /// The file to change [default: the one in KUBECONFIG with this cluster, or its first, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The context's name [default: the user's]
    #[arg(long, value_name = "NAME")]
    pub alias: Option<String>,

    /// The user's name [default: the cluster's ARN]
    #[arg(long, value_name = "NAME")]
    pub user_alias: Option<String>,

    /// Assume this role only to look the cluster up
    #[arg(long, value_name = "ARN")]
    pub assume_role_arn: Option<String>,

    /// Have kubectl connect through this proxy
    #[arg(long, value_name = "URL", conflicts_with = "target")]
    pub proxy_url: Option<String>,

    /// Print the changed kubeconfig instead of writing it
    #[arg(long)]
    pub dry_run: bool,

    /// Reach the cluster through this managed node
    #[arg(long, value_parser = Target::parse, help_heading = TUNNEL)]
    pub target: Option<Target>,

    /// If the target matches several nodes, use one, and fail over to another
    #[arg(long, requires = "target", help_heading = TUNNEL)]
    pub any: bool,

    /// The port to listen on [default: the cluster's present one, or one made from its ARN]
    #[arg(long, value_name = "PORT", value_parser = parse::port, requires = "target", help_heading = TUNNEL)]
    pub local_port: Option<u16>,

    /// Assume this role for the tunnel; repeat it for a chain
    #[arg(long, value_name = "ARN", requires = "target", help_heading = TUNNEL)]
    pub tunnel_role_arn: Vec<String>,

    /// Stop the tunnel after this long with no connection [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = idle_timeout, requires = "target", help_heading = TUNNEL)]
    pub idle_timeout: Option<Duration>,

    /// Use this session document, which gets the parameters host and portNumber
    #[arg(long, value_name = "NAME", requires = "target", help_heading = TUNNEL)]
    pub document: Option<String>,

    /// Why you are connecting, for AWS's audit log
    #[arg(long, value_name = "TEXT", requires = "target", help_heading = TUNNEL)]
    pub reason: Option<String>,
}

const TUNNEL: &str = "Private clusters";

fn idle_timeout(text: &str) -> Result<Duration, String> {
    match parse::duration(text)? {
        Duration::ZERO => Err("the tunnel would stop before kubectl could use it".into()),
        time => Ok(time),
    }
}
