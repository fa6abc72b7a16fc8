//! `ssm-tunnel forward`

use anyhow::Result;
use futures_util::future::try_join_all;
use serde_json::json;
use tracing::info;

use super::print;
use crate::aws::Settings;
use crate::cli::{ForwardArgs, ListenArgs};
use crate::os;
use crate::scope::Scope;
use crate::tunnel::{Destination, Forward, Listener, LocalAddress};

const FIRST_UNPRIVILEGED_PORT: u16 = 1024;

pub async fn run(args: ForwardArgs, settings: Settings, scope: &Scope) -> Result<()> {
    os::raise_open_file_limit();
    let same_port = |port| if port < FIRST_UNPRIVILEGED_PORT { 0 } else { port };
    // Binding comes first, so that a port in use never costs a session.
    let listeners = bind(&args.listen, same_port)?;
    let launcher = args.session.launcher(settings, !args.listen.no_keepalive, scope).await?;
    let serve =
        |(listener, destination)| Forward::serve(listener, args.session.route(destination), launcher.clone());
    let forwards: Vec<_> = listeners.into_iter().map(serve).collect();

    try_join_all(forwards.iter().map(|forward| forward.ready(args.session.wait))).await?;
    for forward in &forwards {
        info!("Forwarding {} to {}", forward.address(), forward.route());
        if args.json {
            print(format!("{}\n", describe(forward)))?;
        }
    }
    std::future::pending().await
}

/// `default_port` chooses the local port from the remote one, where the user didn't.
fn bind(args: &ListenArgs, default_port: fn(u16) -> u16) -> Result<Vec<(Listener, Destination)>> {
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

fn describe(forward: &Forward) -> serde_json::Value {
    let (address, route) = (forward.address(), forward.route());
    json!({
        "local_host": address.tcp().map(|address| address.ip()),
        "local_port": address.tcp().map(|address| address.port()),
        "local_endpoint": address.to_string(),
        "target": route.target,
        "remote_host": route.destination.host.as_deref().unwrap_or("localhost"),
        "remote_port": route.destination.port,
    })
}
