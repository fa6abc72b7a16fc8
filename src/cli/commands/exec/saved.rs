//! `--tunnel`: what saved tunnels add to a command, and how they stand beside those that `up` runs.

use tracing::{debug, info, warn};

use super::ExecArgs;
use crate::aws::Aws;
use crate::background::registry::{ForwardRecord, Registry, TunnelId};
use crate::base::failure::Failure;
use crate::cli::saved::{Catalog, SavedTunnel};
use crate::tunnel::settings::{LoginArgs, TunnelSettings};
use crate::tunnel::{LocalAddress, TunnelSpec};

/// Returns the tunnels that `--tunnel` names, and says what the user should know of them. Fails if a file that is not
/// trusted would set the command's variables.
pub fn read(args: &ExecArgs, flags: &TunnelSettings) -> Result<Vec<SavedTunnel>, Failure> {
    if args.saved.is_empty() {
        return Ok(Vec::new());
    }
    let catalog = Catalog::read(args.config.as_deref())?;
    debug!("using {}", catalog.paths());
    let for_all = TunnelSettings { login: LoginArgs::default(), ..flags.clone() };
    let mut tunnels = catalog.tunnels(&args.saved, &for_all)?;
    if let Some(failure) = tunnels.iter().find_map(|tunnel| tunnel.untrusted_variables.clone()) {
        return Err(failure);
    }
    for tunnel in &tunnels {
        tunnel.mention_identity();
        if tunnel.settings.idle.idle_timeout.is_some_and(|time| !time.is_zero()) {
            info!("{}: leaving out idle-timeout, which is only for `up`", tunnel.id.name);
        }
    }
    choose_logins(&mut tunnels, &flags.login);
    Ok(tunnels)
}

/// Gives the `flags` to the first tunnel, and has the first with a user log in. The others do so only if they ask to.
fn choose_logins(tunnels: &mut [SavedTunnel], flags: &LoginArgs) {
    if let Some(first) = tunnels.first_mut() {
        let login = &mut first.settings.login;
        login.rds_user = flags.rds_user.clone().or(login.rds_user.take());
        login.rds_engine = flags.rds_engine.or(login.rds_engine);
        login.rds_login |= flags.rds_login;
    }
    let mut with_users = tunnels.iter_mut().filter(|tunnel| tunnel.settings.login.rds_user.is_some());
    if let Some(first) = with_users.next() {
        first.settings.login.rds_login = true;
    }
    for SavedTunnel { id: TunnelId { name, .. }, .. } in
        with_users.filter(|tunnel| !tunnel.settings.login.rds_login)
    {
        warn!(
            "the rds-user of {name} has no effect, because only the first database logs in without rds-login"
        );
    }
}

/// Turns each saved port into a free one if the same tunnel is running on it already.
///
/// That takes the same destination, profile and region, because a command that has the saved port written into it would
/// reach the running tunnel.
pub fn avoid_running_twin(id: &TunnelId, spec: &mut TunnelSpec, aws: &Aws) {
    let Ok(registry) = Registry::locate() else { return };
    let Some(running) = registry.record(id) else { return };
    if !running.is_of(aws) {
        return;
    }
    let give_up = |port: &mut u16| {
        info!("{} is running on port {port} already, so this command's own has a free port", id.name);
        *port = 0;
    };
    let routes: Vec<_> =
        spec.forwards.iter().map(|forward| spec.route(forward.destination.clone())).collect();
    for (forward, route) in spec.forwards.iter_mut().zip(routes) {
        let own = ForwardRecord::new(&forward.local, &route);
        if running.forwards.iter().any(|it| ForwardRecord { rds_user: None, ..it.clone() } == own)
            && let LocalAddress::Tcp(_, port) = &mut forward.local
        {
            give_up(port);
        }
    }
    if let Some(proxy) = &mut spec.proxy
        && running.forwards.iter().any(|it| it.proxy.is_some() && it.local_port == Some(proxy.port))
    {
        give_up(&mut proxy.port);
    }
}
