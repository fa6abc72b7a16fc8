//! `ssm-tunnel doctor`

use anyhow::Result;

use crate::base::scope::Scope;
use crate::cli::diagnosis::{check_access, check_database, check_route, skip_route};
use crate::cli::saved::{Catalog, Flags};
use crate::cli::{DefaultPort, DoctorArgs, GlobalArgs, TunnelArgs};
use crate::tunnel::Destination;

/// The port to name when none was given. A session needs one, even if nothing will connect to it.
const PLACEHOLDER_PORT: u16 = 22;

pub async fn run(args: DoctorArgs, global: GlobalArgs, scope: &Scope) -> Result<()> {
    let DoctorArgs { saved, config, session, mut remote_host, rds, mut port, timeout } = args;
    if let Some(name) = saved {
        let flags =
            Flags { tunnel: TunnelArgs { session, ..TunnelArgs::default() }, global, ..Flags::default() };
        let Flags { mut tunnel, global, .. } = Catalog::read(config.as_deref())?.tunnel(&name, &flags)?.flags;
        // The tunnel would pass over a proxy at one of its own addresses, and so must its check.
        tunnel.listen.claim_addresses(DefaultPort::SameAsRemote);
        let aws = check_access(global.settings()?, &tunnel.session.transport()?).await?;
        check_database(tunnel.resolve_rds(&aws).await)?;
        let spec = &tunnel.spec(DefaultPort::Free)?;
        for forward in &spec.forwards {
            check_route(spec, forward.destination.clone(), Some(timeout), &aws, scope).await?;
        }
        if spec.proxy.is_some() && spec.forwards.is_empty() {
            check_route(spec, Destination { host: None, port: PLACEHOLDER_PORT }, None, &aws, scope).await?;
        }
        return Ok(());
    }
    let aws = check_access(global.settings()?, &session.transport()?).await?;
    if session.node.target.is_none() {
        return skip_route();
    }
    if let Some(name) = rds {
        let database = check_database(aws.find_database(&name).await.map(Some))?;
        (remote_host, port) = database.map(|it| (it.host, it.port)).unzip();
    }
    let destination = Destination { host: remote_host, port: port.unwrap_or(PLACEHOLDER_PORT) };
    check_route(&session.spec()?, destination, port.map(|_| timeout), &aws, scope).await
}
