//! `ssm-tunnel ssh-config`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use tracing::warn;

use crate::aws::targets::Target;
use crate::base::failure::{Failure, Kind};
use crate::base::os;
use crate::base::report::print;
use crate::cli::flags;
use crate::integrations::own_command::{Arguments, this_binary};
use crate::integrations::ssh::{HostsAre, Stanza};
use crate::tunnel::settings::{IdentityArgs, TransportArgs, TunnelSettings};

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
  ssm-tunnel ssh-config '*.corp.internal' --target bastion
  ssm-tunnel ssh-config --user ec2-user --push-key ~/.ssh/id_ed25519.pub")]
#[command(mut_args = |flag| flag.help_heading(None))]
pub struct SshConfigArgs {
    /// The hosts that it applies to, as ssh's patterns [default: the target, or else any instance id]
    #[arg(value_name = "HOST", value_parser = flags::ssh::host_pattern)]
    pub hosts: Vec<String>,

    /// What to jump through, for hosts with a wildcard; otherwise, the node that the hosts are names for [default: the host's name is the target]
    #[arg(long, value_parser = Target::parse)]
    pub target: Option<Target>,

    /// Jump through the target to each host, although none has a wildcard
    #[arg(long, requires = "target", requires = "hosts")]
    pub jump: bool,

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

    #[command(flatten)]
    pub transport: TransportArgs,
}

pub fn run(args: SshConfigArgs, identity: IdentityArgs) -> Result<()> {
    // A mistake is better found now than by ssh.
    let settings = identity.resolve()?;
    let via = args.transport.resolve()?;
    let hosts_are = args.meaning_of_hosts()?;
    let stanza = Stanza {
        command: proxy_command(&args, &hosts_are, identity)?,
        hosts: args.hosts,
        suffix: args.suffix,
        hosts_are,
        via,
        user: args.user,
        push_key: args.push_key,
        shares_connections: args.share,
    };
    let text = stanza.text()?;
    if settings.profile.is_none()
        && let Some(profile) = os::variable("AWS_PROFILE")
    {
        warn!("an editor may not have your AWS_PROFILE; pass --profile {profile} to put it in the stanza");
    }
    print(text)
}

impl SshConfigArgs {
    /// Decides what the hosts are. A pattern stands for many hosts, which can't all be the target.
    fn meaning_of_hosts(&self) -> Result<HostsAre, Failure> {
        let Some(target) = &self.target else { return Ok(HostsAre::Targets) };
        let mut matched = self.hosts.iter().filter(|host| !host.starts_with('!'));
        if !self.jump && !matched.clone().any(|host| host.contains(['*', '?'])) {
            let suffix = self.suffix.as_deref().unwrap_or_default();
            let are_several = matched.clone().count() > 1;
            let may_be_another = |host: &&String| {
                let name = host.strip_suffix(suffix).unwrap_or(host);
                name != target.to_string() && (are_several || name.contains(['.', ':']))
            };
            if let Some(host) = matched.find(may_be_another) {
                warn!(
                    "`ssh {host}` will log in to {target} itself\nhint: to reach {host} through it, pass --jump"
                );
            }
            return Ok(HostsAre::NamesFor(target.clone()));
        }
        if self.push_key.is_some() {
            let why = format!("--push-key would send the key to {target}, and not to the hosts behind it");
            return Err(Kind::Usage.because(why).hint("leave out --push-key, or --target"));
        }
        Ok(HostsAre::BehindTarget)
    }
}

/// Returns the part of the `ProxyCommand` that is the same for every host.
fn proxy_command(args: &SshConfigArgs, hosts_are: &HostsAre, identity: IdentityArgs) -> Result<Arguments> {
    let mut passed_on = TunnelSettings::from(identity);
    passed_on.session.transport = args.transport.clone();

    let mut command = Arguments(vec![this_binary()?, "stdio".into()]);
    command.add_settings(&passed_on)?;
    command.add_path("--push-key", args.push_key.as_deref())?;
    command.add("--target", &args.target);
    command.add_switch("--any", args.any);
    match hosts_are {
        HostsAre::Targets => command.add("--strip-suffix", &args.suffix),
        HostsAre::BehindTarget => command.add("--strip-host-suffix", &args.suffix),
        HostsAre::NamesFor(_) => {}
    }
    Ok(command)
}
