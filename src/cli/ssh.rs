//! Setting up ssh.

use std::path::PathBuf;

use clap::Args;

use crate::aws::instance_connect::TunnelDuration;
use crate::aws::targets::Target;
use crate::base::os;
use crate::tunnel::Via;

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
    #[arg(value_name = "HOST", value_parser = host_pattern)]
    pub hosts: Vec<String>,

    /// Where those hosts lead [default: the host's name is the target]
    #[arg(long, value_parser = Target::parse)]
    pub target: Option<Target>,

    /// End the hosts' names with this, as in bastion.prod, to tell them from those of other accounts
    #[arg(long, value_parser = suffix)]
    pub suffix: Option<String>,

    /// Let ssh commands to one host share a connection, which is kept for 10 minutes after the last
    #[arg(long)]
    pub share: bool,

    /// If the target matches several nodes, use one
    #[arg(long)]
    pub any: bool,

    /// Who to log in as
    #[arg(long, value_parser = user)]
    pub user: Option<String>,

    /// Send this public key through EC2 Instance Connect before each connection
    #[arg(long, value_name = "FILE", value_parser = path)]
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

#[derive(Debug, Args)]
pub struct PushKeyArgs {
    /// First send this public key through EC2 Instance Connect, which lets it log in for 60 seconds
    #[arg(long, value_name = "FILE", value_parser = path, requires = "user")]
    #[arg(conflicts_with = "remote_host")]
    pub push_key: Option<PathBuf>,

    /// The user on the instance that --push-key is for
    #[arg(long, value_parser = user, requires = "push_key")]
    pub user: Option<String>,
}

/// No shell expands the `~` in `--push-key=~/key.pub`.
fn path(text: &str) -> Result<PathBuf, String> {
    if text.is_empty() { Err("a path can't be empty".into()) } else { Ok(os::expand_home(text)) }
}

fn host_pattern(text: &str) -> Result<String, String> {
    made_of(text, "-._:*?!", "a pattern such as bastion or dev-*")
}

/// Parses a suffix. It has no capitals, because ssh puts a host's name in lower case before it hands that on.
pub(super) fn suffix(text: &str) -> Result<String, String> {
    let rest = text.strip_prefix(['.', '-', '_']).filter(|rest| !rest.contains(char::is_uppercase));
    match rest.map(|rest| made_of(rest, "-._", "")) {
        Some(Ok(_)) => Ok(text.to_owned()),
        _ => Err(format!("{text:?} is not a suffix such as .prod, in lower case")),
    }
}

fn user(text: &str) -> Result<String, String> {
    made_of(text, "-._@$", "a user's name")
}

fn made_of(text: &str, punctuation: &str, what: &str) -> Result<String, String> {
    if !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || punctuation.contains(it)) {
        return Ok(text.to_owned());
    }
    Err(format!("{text:?} is not {what}"))
}
