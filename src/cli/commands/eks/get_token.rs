//! `ssm-tunnel eks get-token`

use std::time::Duration;

use anyhow::Result;
use clap::{ArgGroup, Args};
use serde_json::{Value, json};
use tracing::warn;

use crate::aws::{Aws, Role, Settings, eks};
use crate::background::registry::{Name, Naming};
use crate::background::{Background, Job, Sharing};
use crate::base::failure::{Failure, Kind};
use crate::base::parse;
use crate::base::scope::Scope;
use crate::cli::flags::OutputFormat;
use crate::cli::output::print_async;
use crate::integrations::kubeconfig::V1_BETA;
use crate::tunnel::TunnelSpec;
use crate::tunnel::settings::{DefaultPort, IdentityArgs, SessionArgs, TunnelSettings};

const V1: &str = "client.authentication.k8s.io/v1";
const V1_ALPHA: &str = "client.authentication.k8s.io/v1alpha1";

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
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = super::idle_timeout, requires = "target")]
    pub idle_timeout: Duration,
}

/// Prints a token for kubectl. With `--target`, it first makes sure that the cluster's tunnel is running.
pub async fn run(
    args: GetTokenArgs,
    identity: IdentityArgs,
    format: OutputFormat,
    scope: &Scope,
) -> Result<()> {
    let mut settings = identity.resolve()?;
    check_format(format, args.query.is_some())?;
    for role in &mut settings.roles {
        role.session_name.get_or_insert_with(|| eks::ROLE_SESSION_NAME.to_owned());
    }
    let cluster = args.cluster_name.or(args.cluster_id).unwrap_or_default();
    let aws = Aws::load(settings.clone()).await?;
    let token = aws.eks_token(&cluster).await?;
    let credential = json!({
        "kind": "ExecCredential",
        "apiVersion": api_version(),
        "spec": {},
        "status": {
            "expirationTimestamp": humantime::format_rfc3339_seconds(token.expires_at).to_string(),
            "token": token.secret.expose(),
        },
    });

    let background = Background::new(scope);
    if let Some(port) = args.tunnel.local_port {
        // A role that is made for a cluster seldom has any rights in Systems Manager.
        let roles: Vec<_> = args.tunnel.tunnel_role_arn.iter().cloned().map(Role::new).collect();
        let is_same_identity = roles.is_empty() && settings.roles.is_empty();
        let aws = if is_same_identity { aws } else { Aws::load(Settings { roles, ..settings }).await? };
        background.ensure(&tunnel_job(&args.tunnel, &cluster, port)?, &aws).await?;
    }
    print_async(render(&credential, args.query.as_deref(), format)).await?;
    background.detach().await?;
    Ok(())
}

fn check_format(format: OutputFormat, has_query: bool) -> Result<(), Failure> {
    match format {
        OutputFormat::Text if !has_query => {
            Err(Kind::Usage.because("--output text needs a --query").hint("add --query status.token"))
        }
        OutputFormat::Table | OutputFormat::YamlStream => {
            Err(Kind::Usage.because("a token can't be printed in that format").hint("pass --output json"))
        }
        _ => Ok(()),
    }
}

/// Returns the text to print: the credential, or the part of it that `query` names.
fn render(credential: &Value, query: Option<&str>, format: OutputFormat) -> String {
    let mut chosen = credential;
    if let Some(path) = query {
        for key in path.split('.') {
            chosen = &chosen[key];
        }
    }
    match (format, chosen.as_str()) {
        (OutputFormat::Off, _) => String::new(),
        (OutputFormat::Text, Some(text)) => format!("{text}\n"),
        // JSON is YAML too.
        _ => format!("{chosen:#}\n"),
    }
}

fn tunnel_job(args: &ClusterTunnelArgs, cluster: &str, port: u16) -> Result<Job> {
    let mut settings = TunnelSettings::from(args.session.clone());
    settings.listen.remote_host = args.remote_host.clone();
    settings.listen.port = Some(args.port);
    settings.listen.local_port = Some(port);
    settings.idle.idle_timeout = Some(args.idle_timeout);
    let hint = "free that port, or run `ssm-tunnel eks update-kubeconfig` again with another --local-port";
    let spec = TunnelSpec { port_hint: Some(hint.into()), ..settings.listening_spec(DefaultPort::Free)? };
    let name = Name::generated(&format!("eks-{cluster}"), port);
    Ok(Job { sharing: Sharing::Lenient, ..Job::new(spec, Naming::Exactly(name.into())) })
}

/// Returns the API version that kubectl asked for. It rejects an answer in any other.
fn api_version() -> &'static str {
    let info = std::env::var("KUBERNETES_EXEC_INFO").unwrap_or_default();
    if info.is_empty() {
        return V1_BETA;
    }
    let info: Value = serde_json::from_str(&info).unwrap_or_default();
    for version in [V1, V1_BETA, V1_ALPHA] {
        if info["apiVersion"] == version {
            return version;
        }
    }
    warn!("KUBERNETES_EXEC_INFO names no known API version, so the answer is in {V1_BETA}");
    V1_BETA
}
