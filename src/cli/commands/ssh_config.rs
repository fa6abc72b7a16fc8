//! `ssm-tunnel ssh-config`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use tracing::warn;

use super::print;
use crate::aws::Settings;
use crate::aws::instance_connect::TunnelDuration;
use crate::aws::targets::Target;
use crate::base::failure::Kind;
use crate::base::os;
use crate::cli::flags;
use crate::integrations::own_command::{Arguments, this_binary};
use crate::integrations::ssh::Stanza;
use crate::tunnel::{EndpointSpec, Via};

/// Print a stanza for ~/.ssh/config
///
/// The stanza names this binary by its full path and repeats the global options given here, so it also works from an
/// editor that has none of your shell's settings.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel ssh-config --profile dev >> ~/.ssh/config
  ssm-tunnel ssh-config --profile prod --suffix .prod --share
  ssm-tunnel ssh-config bastion --target tag:Role=bastion --user ec2-user
  ssm-tunnel ssh-config --user ec2-user --push-key ~/.ssh/id_ed25519.pub")]
pub struct SshConfigArgs {
    /// The hosts that it applies to, as ssh's patterns [default: the target, or else any instance id]
    #[arg(value_name = "HOST", value_parser = flags::ssh::host_pattern)]
    pub hosts: Vec<String>,

    /// Where those hosts lead [default: the host's name is the target]
    #[arg(long, value_parser = Target::parse)]
    pub target: Option<Target>,

    /// End the hosts' names with this, as in bastion.prod, to tell them from those of other accounts
    #[arg(long, value_parser = flags::ssh::suffix)]
    pub suffix: Option<String>,

    /// Let ssh commands to one host share a connection, which is kept for 10 minutes after the last
    #[arg(long)]
    pub share: bool,

    /// If the target matches several nodes, use one
    #[arg(long)]
    pub any: bool,

    /// Who to log in as
    #[arg(long, value_parser = flags::ssh::user)]
    pub user: Option<String>,

    /// Send this public key through EC2 Instance Connect before each connection
    #[arg(long, value_name = "FILE", value_parser = flags::ssh::path)]
    pub push_key: Option<PathBuf>,

    /// What carries the connection; instance-connect is for instances with no agent [default: ssm]
    #[arg(long, value_name = "TRANSPORT", value_parser = Via::NAMES)]
    pub via: Option<String>,

    /// The EC2 Instance Connect Endpoint to use [default: the nearest to the target]
    #[arg(long, value_name = "ID")]
    pub endpoint_id: Option<String>,

    /// How long Instance Connect may keep each connection, up to 1h; some IAM policies require it
    #[arg(long, value_name = "DURATION", value_parser = TunnelDuration::parse)]
    pub max_tunnel_duration: Option<TunnelDuration>,
}

pub fn run(args: SshConfigArgs, settings: Settings) -> Result<()> {
    let endpoint = EndpointSpec { id: args.endpoint_id.clone(), max_duration: args.max_tunnel_duration };
    let via = Via::new(args.via.as_deref(), Default::default(), endpoint)
        .map_err(|why| Kind::Usage.because(why))?;
    let mut command = Arguments(vec![this_binary()?, "stdio".into()]);
    command.add("--profile", &settings.profile);
    command.add("--region", &settings.region);
    command.add_roles("--role-arn", &settings);
    command.add("--endpoint-url", &settings.endpoint_url);
    command.add_path("--ca-bundle", settings.ca_bundle.as_deref())?;
    command.add("--via", &args.via);
    command.add("--endpoint-id", &args.endpoint_id);
    command.add("--max-tunnel-duration", args.max_tunnel_duration);
    command.add_path("--push-key", args.push_key.as_deref())?;
    command.add("--target", &args.target);
    command.add_switch("--any", args.any);
    command.add("--strip-suffix", args.suffix.as_ref().filter(|_| args.target.is_none()));

    let SshConfigArgs { hosts, suffix, target, user, push_key, share, .. } = args;
    let stanza =
        Stanza { hosts, suffix, target, via, user, push_key, shares_connections: share, command }.text()?;
    if let Some(profile) = os::variable("AWS_PROFILE").filter(|_| settings.profile.is_none()) {
        warn!("an editor may not have your AWS_PROFILE; pass --profile {profile} to put it in the stanza");
    }
    print(stanza)
}
