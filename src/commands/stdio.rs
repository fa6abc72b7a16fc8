//! `ssm-tunnel stdio`

use std::io::ErrorKind;

use anyhow::{Context, Result};

use crate::aws::{Aws, Settings};
use crate::cli::StdioArgs;
use crate::scope::Scope;
use crate::tunnel::{Destination, Relayed, Route, Transport};

pub async fn run(args: StdioArgs, settings: Settings, scope: &Scope) -> Result<()> {
    let mut route = args.session.route(Destination { host: args.remote_host, port: args.port })?;
    if route.destination.host.is_none() {
        route.document.get_or_insert_with(|| Route::SSH_DOCUMENT.to_owned());
    }
    let launcher = args.session.launcher(Aws::load(settings).await?, scope);
    let carrier = Transport::new(route.clone(), launcher).open(args.session.node.wait).await?;

    match carrier.relay(tokio::io::stdin(), tokio::io::stdout()).await {
        Relayed::Ended(end) => Ok(route.judge(&end)?),
        // The reader has all it wanted, as when ssh exits or the output goes to `head`.
        Relayed::WriteFailed(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        Relayed::WriteFailed(error) => Err(error).context("can't write to stdout"),
        Relayed::ReadFailed(error) => Err(error).context("can't read stdin"),
    }
}
