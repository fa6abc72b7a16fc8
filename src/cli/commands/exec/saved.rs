//! `--tunnel`: what saved tunnels add to a command, and how they stand beside those that `up` runs.

use std::collections::BTreeMap;
use std::process::Command;

use tracing::{info, warn};

use super::placeholders;
use crate::aws::Aws;
use crate::background::registry::{ForwardRecord, Registry};
use crate::base::failure::Failure;
use crate::cli::flags::{DefaultPort, TunnelArgs};
use crate::cli::saved::SavedTunnel;
use crate::tunnel::{BoundTunnel, LocalAddress, TunnelSpec};

/// Fails if a file that is not trusted would set the command's variables, and says what else the user should know.
pub fn vet(tunnels: &[SavedTunnel], has_rds_user_flag: bool) -> Result<(), Failure> {
    if let Some(failure) = tunnels.iter().find_map(|tunnel| tunnel.untrusted_variables.clone()) {
        return Err(failure);
    }
    for tunnel in tunnels {
        name_identity(tunnel);
        if tunnel.flags.idle.idle_timeout.is_some_and(|time| !time.is_zero()) {
            info!("{}: leaving out idle-timeout, which is only for `up`", tunnel.name);
        }
    }
    // The flag is for the first tunnel, in place of its key.
    let mut has_login = has_rds_user_flag;
    for SavedTunnel { name, flags, .. } in tunnels.iter().skip(has_rds_user_flag.into()) {
        if flags.rds_user.is_some() {
            if has_login {
                warn!(
                    "the rds-user of {name} has no effect, because a command gets only one database's login"
                );
            }
            has_login = true;
        }
    }
    Ok(())
}

/// Says which file chose a tunnel's identity, since it may be one that the user has never opened.
fn name_identity(SavedTunnel { name, flags, identity_from, .. }: &SavedTunnel) {
    let Some(path) = identity_from else { return };
    let profile = flags.global.profile.iter().map(|profile| format!("the profile {profile}"));
    let parts: Vec<_> =
        profile.chain(flags.global.role_arn.last().map(|arn| format!("the role {arn}"))).collect();
    info!("{name}: using {}, from {}", parts.join(" and "), path.display());
}

/// Makes a tunnel's spec. A saved port becomes a free one if the same tunnel is running on it already.
///
/// That takes the same destination, profile and region, because a command that has the saved port written into it would
/// reach the running tunnel. A port from the command line is never given up.
pub fn spec(tunnel: &SavedTunnel, given: &TunnelArgs, aws: &Aws) -> Result<TunnelSpec, Failure> {
    let (mut spec, name) = (tunnel.flags.tunnel.spec(DefaultPort::Free)?, &tunnel.name);
    let running = Registry::locate().ok().and_then(|registry| registry.record(name));
    let Some(running) = running.filter(|record| record.is_of(aws) && !given.listen.chooses_a_port()) else {
        return Ok(spec);
    };
    let mut moved = Vec::new();
    for index in 0..spec.forwards.len() {
        let route = spec.route(spec.forwards[index].destination.clone());
        let local = &mut spec.forwards[index].local;
        if running.forwards.contains(&ForwardRecord::new(local, &route))
            && let LocalAddress::Tcp(_, port) = local
        {
            moved.push(std::mem::take(port));
        }
    }
    let has_proxy_on =
        |port| running.forwards.iter().any(|it| it.proxy.is_some() && it.local_port == Some(port));
    moved.extend(
        spec.proxy.as_mut().filter(|it| has_proxy_on(it.port)).map(|it| std::mem::take(&mut it.port)),
    );
    for port in moved {
        info!("{name} is running on port {port} already, so this command's own has a free port");
    }
    Ok(spec)
}

/// Sets the variables of each tunnel's `env`, whose placeholders are for that tunnel alone.
pub fn set_variables(saved: &[SavedTunnel], bound: &[BoundTunnel], command: &mut Command) {
    let mut variables = BTreeMap::new();
    for (SavedTunnel { name: tunnel, flags, .. }, bound) in saved.iter().zip(bound) {
        let values = placeholders::values(std::slice::from_ref(bound));
        for (name, text) in &flags.env {
            let value = placeholders::replace(text.as_ref(), &values);
            let (first, kept) = variables.entry(name).or_insert((tunnel, value.clone()));
            if *kept != value {
                warn!("{first} and {tunnel} both set {name}, and the command gets that of {first}");
            }
        }
    }
    command.envs(variables.into_iter().map(|(name, (_, value))| (name, value)));
}
