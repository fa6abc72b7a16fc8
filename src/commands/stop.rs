//! `ssm-tunnel stop`

use anyhow::Result;
use futures_util::future::join_all;
use tracing::{error, info};

use crate::cli::StopArgs;
use crate::failure::Kind;
use crate::registry::Registry;

/// Stops the tunnels together. One name that is wrong doesn't keep the others running.
pub async fn run(args: StopArgs) -> Result<()> {
    let registry = Registry::locate()?;
    let mut names = if args.all { registry.names()? } else { args.names };
    if names.is_empty() {
        info!("No tunnels are running.");
    }
    names.sort();
    names.dedup();
    let stop = async |name| {
        if !args.all && !registry.is_running(name) {
            let failure = Kind::Other.because(format!("no tunnel called {name} is running"));
            return Err(failure.hint("`ssm-tunnel status` lists them"));
        }
        registry.stop(name).await.inspect(|()| info!("Stopped {name}"))
    };
    let mut failures: Vec<_> =
        join_all(names.iter().map(stop)).await.into_iter().filter_map(Result::err).collect();
    let last = failures.pop();
    failures.iter().for_each(|failure| error!("{}", failure.explained()));
    last.map_or(Ok(()), |failure| Err(failure.into()))
}
