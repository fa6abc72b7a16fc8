//! `ssm-tunnel eks update-kubeconfig`

use anyhow::Result;
use tracing::{info, warn};

use crate::aws::eks::Cluster;
use crate::aws::{Aws, Role, Settings};
use crate::base::report::print;
use crate::cli::UpdateKubeconfigArgs;
use crate::integrations::kubeconfig::{ClusterEntry, Kubeconfigs};

/// The role session's name for `--assume-role-arn`, as in the AWS CLI. Trust policies can depend on it.
const DESCRIBE_SESSION_NAME: &str = "EKSDescribeClusterSession";

pub async fn update_kubeconfig(mut args: UpdateKubeconfigArgs, settings: Settings) -> Result<()> {
    // The AWS CLI takes an empty one of these for none.
    for value in [&mut args.alias, &mut args.user_alias, &mut args.assume_role_arn] {
        value.take_if(|text| text.is_empty());
    }
    // `--role-arn` is only who to be inside the cluster.
    let describer =
        |arn: &String| Role { session_name: Some(DESCRIBE_SESSION_NAME.into()), ..Role::new(arn.clone()) };
    let roles = args.assume_role_arn.iter().map(describer).collect();
    let aws = Aws::load(Settings { roles, ..settings.clone() }).await?;
    let cluster = aws.describe_cluster(&args.name).await?;
    // On another thread, since a request to stop must be heard during a wait for the files' lock.
    crate::base::os::off_thread(move || add_entry(args, &cluster, &settings, &aws)).await
}

fn add_entry(args: UpdateKubeconfigArgs, cluster: &Cluster, settings: &Settings, aws: &Aws) -> Result<()> {
    let mut entry = ClusterEntry::new(&args.name, cluster, settings, args.proxy_url.as_deref())?;

    let files = Kubeconfigs::locate(args.kubeconfig)?;
    let _lock = (!args.dry_run).then(|| files.lock());
    let mut config = files.choose(&cluster.arn)?;
    if args.target.is_some() {
        entry.arguments.add("--target", args.target);
        entry.arguments.add_switch("--any", args.any);
        entry.use_tunnel(args.local_port, &files)?;
        entry.arguments.add("--tunnel-role-arn", args.tunnel_role_arn);
        entry.arguments.add("--document", args.document);
        entry.arguments.add("--reason", args.reason);
        entry.arguments.add("--idle-timeout", args.idle_timeout.map(humantime::format_duration));
    } else if config.has_tunnel(&cluster.arn) {
        warn!(
            "this removes the tunnel from the entry for {}; to keep it, run this again with --target",
            args.name
        );
    } else if cluster.is_private() && args.proxy_url.is_none() {
        warn!(
            "the cluster {} has only a private endpoint, so kubectl must be on its network; from elsewhere, \
             run this again with --target",
            args.name
        );
    }

    let user = args.user_alias.as_ref().unwrap_or(&cluster.arn);
    let (context, is_update) = (args.alias.as_ref().unwrap_or(user), config.has_cluster(&cluster.arn));
    config.add_context(context, entry.cluster(), entry.user(user, aws.profile())?)?;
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
