//! `ssm-tunnel ssh-config`

use anyhow::Result;
use tracing::warn;

use super::print;
use crate::aws::Settings;
use crate::base::failure::Kind;
use crate::base::os;
use crate::cli::SshConfigArgs;
use crate::integrations::own_command::{Arguments, this_binary};
use crate::integrations::ssh::Stanza;
use crate::tunnel::{EndpointSpec, Via};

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
