//! `ssm-tunnel forward`, and the steps that `exec` and `up` share with it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use serde_json::json;
use tracing::info;

use super::print;
use crate::aws::{Aws, Settings};
use crate::cli::{ForwardArgs, ListenArgs, TunnelArgs};
use crate::display;
use crate::failure::{Failure, Kind};
use crate::os::{self, Attached};
use crate::registry::{ForwardRecord, Name, Registration, Registry};
use crate::scope::Scope;
use crate::tunnel::{Destination, Forward, Listener, LocalAddress, Route};

const FIRST_UNPRIVILEGED_PORT: u16 = 1024;
/// How long a connection waits for a target that has gone away to come back.
pub const HOLD: Duration = Duration::from_secs(60);

pub async fn run(
    args: ForwardArgs,
    settings: Settings,
    attached: Option<Attached>,
    scope: &Scope,
) -> Result<()> {
    os::raise_open_file_limit();
    // Before binding, because "already running" says more than "address in use".
    let named = args.name.map(|name| claim(&name, scope)).transpose()?;
    // Binding comes first, so that a port in use never costs a session.
    let listeners = bind(&args.tunnel.listen, same_port)?;
    let (first, _) = listeners.first().ok_or_else(nothing_to_forward)?;
    let named = match named {
        None if args.detach => Some(claim(&default_name(first.address()), scope)?),
        named => named,
    };
    let start = async |scope| {
        let aws = Aws::load(settings).await?;
        let text = format!("Connecting to {}", args.tunnel.session.node.required()?);
        let forwards = display::while_connecting(&text, open(&args.tunnel, listeners, &aws, scope)).await?;
        for forward in &forwards {
            info!("Forwarding {} to {}", forward.address(), forward.route());
        }
        if args.tunnel.json {
            print_json(&forwards)?;
        }
        anyhow::Ok(forwards)
    };
    let Some(registration) = &named else {
        return display::show(&start(scope).await?).await;
    };
    let forwards = registration.start(start(registration.scope())).await?;
    if let Some(attached) = attached {
        let log = registration.open_log()?;
        info!("Running in the background until `ssm-tunnel stop {}`", registration.name());
        attached.detach(Some(log)).context("can't go into the background")?;
    }
    tokio::select! {
        () = registration.scope().stopped() => Ok(()),
        never = display::show(&forwards) => never,
    }
}

pub fn claim(name: &Name, scope: &Scope) -> Result<Registration> {
    let registration = Registry::locate()?.claim(name, scope)?.ok_or_else(|| {
        Kind::Usage
            .because(format!("a tunnel called {name} is already running"))
            .hint(format!("run `ssm-tunnel stop {name}`, or choose another name"))
    })?;
    Ok(registration)
}

fn default_name(address: &LocalAddress) -> Name {
    match address {
        LocalAddress::Tcp(_, port) => Name::generated("port", port),
        LocalAddress::Socket(_) => Name::generated("socket", std::process::id()),
    }
}

/// The remote port's number, unless only root could listen on it.
pub fn same_port(remote: u16) -> u16 {
    if remote < FIRST_UNPRIVILEGED_PORT { 0 } else { remote }
}

/// `default_port` chooses the local port from the remote one, where the user didn't.
pub fn bind(args: &ListenArgs, default_port: fn(u16) -> u16) -> Result<Vec<(Listener, Destination)>> {
    let default_bind = args.bind.unwrap_or_default();
    let from_flags = args.port.map(|port| {
        let on_port = || LocalAddress::Tcp(default_bind, args.local_port.unwrap_or(default_port(port)));
        let address = args.local_socket.clone().map_or_else(on_port, LocalAddress::Socket);
        (address, Destination { host: args.remote_host.clone(), port })
    });
    let from_specs = args.forwards.iter().map(|spec| {
        (LocalAddress::Tcp(spec.bind.unwrap_or(default_bind), spec.local_port), spec.destination.clone())
    });
    from_flags
        .into_iter()
        .chain(from_specs)
        .map(|(address, to)| Ok((Listener::bind(&address)?, to)))
        .collect()
}

pub fn nothing_to_forward() -> Failure {
    Kind::Usage.because("there is nothing to forward").hint("pass --port, or -L")
}

/// Returns when every forward is usable.
pub async fn open(
    args: &TunnelArgs,
    listeners: Vec<(Listener, Destination)>,
    aws: &Aws,
    scope: &Scope,
) -> Result<Vec<Arc<Forward>>> {
    let launcher = args.session.launcher(aws.clone(), scope);
    let serve = |(listener, to)| {
        let route = Route { sessions: args.sessions.unwrap_or_default(), ..args.session.route(to)? };
        Ok(Forward::serve(listener, route, launcher.clone(), HOLD))
    };
    let forwards = listeners.into_iter().map(serve).collect::<Result<Vec<_>>>()?;
    try_join_all(forwards.iter().map(|forward| forward.ready(args.session.node.wait))).await?;
    Ok(forwards)
}

pub fn print_json(forwards: &[Arc<Forward>]) -> Result<()> {
    print(
        forwards.iter().map(|forward| format!("{}\n", json!(ForwardRecord::of(forward)))).collect::<String>(),
    )
}
