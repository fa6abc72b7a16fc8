//! The tunnel to a private cluster, which kubectl's exec step starts for itself.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tracing::info;

use crate::aws::Aws;
use crate::cli::ClusterTunnelArgs;
use crate::commands::plan::HOLD;
use crate::failure::Kind;
use crate::os::{self, Attached};
use crate::registry::{ForwardRecord, Name, Registration, Registry, Status};
use crate::scope::Scope;
use crate::tunnel::{Bind, Destination, Forward, Listener, LocalAddress, Route};

/// A tunnel that this process has started, and so has to keep running.
pub struct Started {
    registration: Registration,
    forward: Arc<Forward>,
    idle_timeout: Duration,
}

/// Returns once the tunnel is usable, with `None` if another process runs it. Of several that start at once,
/// one gets the name and the others wait for it. If that one fails, the next has its turn.
pub async fn ensure(
    args: &ClusterTunnelArgs,
    cluster: &str,
    aws: Aws,
    scope: &Scope,
) -> Result<Option<Started>> {
    let port = args.local_port.context("there is no --local-port")?;
    let route = args.session.route(Destination { host: args.remote_host.clone(), port: args.port })?;
    let name = Name::generated(&format!("eks-{cluster}"), port);
    let registry = Registry::locate()?;
    let claim = async {
        loop {
            if let Some(registration) = registry.try_claim(&name, None, scope)? {
                return anyhow::Ok(Some(registration));
            }
            if let Some(status) = registry.prepare(&name).await {
                return check(&status, port, &route).map(|()| None);
            }
        }
    };
    let claimed =
        tokio::time::timeout(Registry::START_TIME.saturating_add(args.session.node.wait), claim).await;
    let Some(registration) = claimed.map_err(|_| registry.unresponsive(&name))?? else { return Ok(None) };

    os::raise_open_file_limit();
    let listener = Listener::bind(&LocalAddress::Tcp(Bind::Loopback, port)).map_err(|failure| {
        failure
            .hint("free that port, or run `ssm-tunnel eks update-kubeconfig` again with another --local-port")
    })?;
    let forward = Forward::serve(listener, route, args.session.launcher(aws, registration.scope()), HOLD);
    registration.start(std::slice::from_ref(&forward), forward.ready(args.session.node.wait)).await?;
    Ok(Some(Started { registration, forward, idle_timeout: args.idle_timeout }))
}

fn check(status: &Status, port: u16, route: &Route) -> Result<()> {
    let is_wanted = |it: &ForwardRecord| {
        (it.local_port, &it.target, Some(&it.remote_host), it.remote_port)
            == (
                Some(port),
                &route.target.to_string(),
                route.destination.host.as_ref(),
                route.destination.port,
            )
    };
    if !status.record.forwards.iter().any(is_wanted) {
        let name = &status.record.name;
        Err(Kind::Bind
            .because(format!("the tunnel {name} is running, but doesn't lead from port {port} to {route}"))
            .hint(format!("run `ssm-tunnel stop {name}`, and try again")))?;
    }
    Ok(())
}

impl Started {
    /// Gives kubectl its `answer`, lets it go on, and returns when the tunnel is no longer wanted.
    pub async fn keep(self, attached: Attached, answer: impl FnOnce() -> Result<()>) -> Result<()> {
        let log = self.registration.open_log()?;
        answer()?;
        attached.detach(Some(log)).await.context("can't go into the background")?;
        tokio::select! {
            () = self.registration.scope().stopped() => {}
            () = self.forward.idle_for(self.idle_timeout) => {
                info!("Stopped after {} with no connection", humantime::format_duration(self.idle_timeout));
            }
        }
        Ok(())
    }
}
