//! `ssm-tunnel doctor`

use std::time::Duration;

use anyhow::Result;

use super::plan::{DefaultPort, Plan};
use crate::aws::Settings;
use crate::cli::{DoctorArgs, SavedArgs};
use crate::doctor::{check_access, check_route, skip_route};
use crate::saved;
use crate::scope::Scope;
use crate::tunnel::Destination;

/// The port to name when none was given. A session needs one, even if nothing will connect to it.
const PLACEHOLDER_PORT: u16 = 22;

pub async fn run(args: DoctorArgs, settings: Settings, scope: &Scope) -> Result<()> {
    if let Some(name) = args.saved {
        let file = saved::File::read(args.config.as_deref())?;
        return check_saved(file.tunnels(&[name])?.remove(0).args, args.timeout, scope).await;
    }
    let DoctorArgs { session: options, remote_host, port, timeout, .. } = args;
    let aws = check_access(settings, &options.transport()?).await?;
    if options.node.target.is_none() {
        return skip_route();
    }
    let route = options.route(Destination { host: remote_host, port: port.unwrap_or(PLACEHOLDER_PORT) })?;
    check_route(route, options.launcher(aws, scope), options.node.wait, port.map(|_| timeout)).await
}

async fn check_saved(
    SavedArgs { tunnel, global }: SavedArgs,
    timeout: Duration,
    scope: &Scope,
) -> Result<()> {
    let (plan, options) = (Plan::new(&tunnel, DefaultPort::Free)?, &tunnel.session);
    let aws = check_access(global.settings()?, &options.transport()?).await?;
    for (_, route) in plan.forwards {
        check_route(route, options.launcher(aws.clone(), scope), options.node.wait, Some(timeout)).await?;
    }
    Ok(())
}
