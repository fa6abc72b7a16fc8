//! `ssm-tunnel eks update-kubeconfig`

use std::ops::Range;

use anyhow::{Context, Result};
use aws_lc_rs::digest::{SHA256, digest};
use serde_json::json;
use tracing::info;
use url::Url;

use super::V1_BETA;
use crate::aws::eks::Cluster;
use crate::aws::{Aws, Role, Settings};
use crate::cli::UpdateKubeconfigArgs;
use crate::commands::own_command::{Arguments, this_binary};
use crate::commands::print;
use crate::failure::Kind;
use crate::kubeconfig::Kubeconfigs;
use crate::parse;

/// As the AWS CLI names it. Trust policies can depend on it.
const DESCRIBE_SESSION_NAME: &str = "EKSDescribeClusterSession";
/// Above most servers' ports, and below Kubernetes' node ports and those that systems hand out at random.
const LOCAL_PORTS: Range<u16> = 20_000..30_000;

pub async fn update_kubeconfig(args: UpdateKubeconfigArgs, settings: Settings) -> Result<()> {
    // `--role-arn` is only who to be inside the cluster.
    let describer =
        |arn: &String| Role { session_name: Some(DESCRIBE_SESSION_NAME.into()), ..Role::new(arn.clone()) };
    let roles = args.assume_role_arn.iter().map(describer).collect();
    let aws = Aws::load(Settings { roles, ..settings.clone() }).await?;
    let cluster = aws.describe_cluster(&args.name).await?;
    let endpoint = match (cluster.status.as_str(), &cluster.endpoint) {
        ("ACTIVE" | "UPDATING", Some(endpoint)) => endpoint,
        (status, _) => Err(Kind::Other
            .because(format!("the cluster {} can't be used: its status is {status}", args.name))
            .hint("try again once it is ACTIVE"))?,
    };

    let files = Kubeconfigs::locate(args.kubeconfig.clone())?;
    let _lock = (!args.dry_run).then(|| files.lock());
    let mut config = files.choose(&cluster.arn)?;
    let mut server = json!({
        "certificate-authority-data": cluster.certificate_authority().unwrap_or_default(),
        "server": endpoint,
    });
    let mut arguments = token_arguments(&args.name, &cluster, &settings)?;
    if let Some(proxy) = &args.proxy_url {
        server["proxy-url"] = json!(proxy);
    }
    if args.target.is_some() {
        let (host, port) =
            host_and_port(endpoint).with_context(|| format!("EKS gave {endpoint:?} as a URL"))?;
        let local_port = local_port(args.local_port, &cluster.arn, &files.local_ports())?;
        server["server"] = json!(format!("https://127.0.0.1:{local_port}"));
        server["tls-server-name"] = json!(host);
        add_tunnel(&mut arguments, &args, &host, port, local_port);
    }
    let mut exec = json!({ "apiVersion": V1_BETA, "args": arguments.0, "command": this_binary()? });
    if let Some(profile) = aws.profile() {
        exec["env"] = json!([{ "name": "AWS_PROFILE", "value": profile }]);
    }

    let user = args.user_alias.as_ref().unwrap_or(&cluster.arn);
    let (context, is_update) = (args.alias.as_ref().unwrap_or(user), config.has_cluster(&cluster.arn));
    let cluster = json!({ "cluster": server, "name": cluster.arn });
    config.add_context(context, cluster, json!({ "name": user, "user": { "exec": exec } }))?;
    if args.dry_run {
        return print(config.text());
    }
    config.save()?;
    match config.path().display() {
        path if is_update => info!("Updated context {context} in {path}"),
        path => info!("Added new context {context} to {path}"),
    }
    Ok(())
}

/// The exec step's command line.
///
/// `--endpoint-url` is left out, as the AWS CLI leaves it: it is EKS's, and the exec step never calls EKS.
fn token_arguments(name: &str, cluster: &Cluster, settings: &Settings) -> Result<Arguments> {
    let mut arguments = Arguments::default();
    arguments.add("--region", [cluster.arn.split(':').nth(3).context("the cluster's ARN has no region")?]);
    arguments.0.extend(["eks", "get-token"].map(String::from));
    match cluster.id.as_ref().filter(|_| cluster.is_on_outpost()) {
        Some(id) => arguments.add("--cluster-id", [id]),
        None => arguments.add("--cluster-name", [name]),
    }
    arguments.add("--output", ["json"]);
    arguments.add_roles("--role", settings);
    arguments.add_path("--ca-bundle", settings.ca_bundle.as_deref())?;
    Ok(arguments)
}

fn add_tunnel(
    arguments: &mut Arguments,
    args: &UpdateKubeconfigArgs,
    host: &str,
    port: u16,
    local_port: u16,
) {
    arguments.add("--target", &args.target);
    arguments.0.extend(args.any.then(|| "--any".to_owned()));
    arguments.add("--remote-host", [host]);
    arguments.add("--port", [port]);
    arguments.add("--local-port", [local_port]);
    arguments.add("--tunnel-role-arn", &args.tunnel_role_arn);
    arguments.add("--document", &args.document);
    arguments.add("--reason", &args.reason);
    arguments.add("--idle-timeout", args.idle_timeout.map(humantime::format_duration));
}

fn host_and_port(endpoint: &str) -> Option<(String, u16)> {
    let url = Url::parse(endpoint).ok()?;
    Some((parse::host(url.host_str()?).ok()?, url.port_or_known_default()?))
}

/// A cluster keeps the port that it has. A new one gets a port from its ARN, so that separate kubeconfigs agree
/// about the same cluster and seldom clash over different ones.
fn local_port(chosen: Option<u16>, arn: &str, in_use: &[(String, u16)]) -> Result<u16> {
    let other_user = |port| in_use.iter().find(|it| it.0 != arn && it.1 == port).map(|(name, _)| name);
    if let Some(port) = chosen {
        let Some(other) = other_user(port) else { return Ok(port) };
        Err(Kind::Usage
            .because(format!("the kubeconfig already has port {port} for {other}"))
            .hint("choose another --local-port, or leave it out"))?;
    }
    let hash = digest(&SHA256, arn.as_bytes());
    let start = usize::from(u16::from_be_bytes([hash.as_ref()[0], hash.as_ref()[1]]));
    let present = in_use.iter().filter(|it| it.0 == arn).map(|it| it.1);
    let mut candidates = present.chain(LOCAL_PORTS.cycle().skip(start).take(LOCAL_PORTS.len()));
    candidates.find(|&port| other_user(port).is_none()).context("no port is left; pass --local-port")
}
