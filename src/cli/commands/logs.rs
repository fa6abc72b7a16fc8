//! `ssm-tunnel logs`

use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use tracing::info;

use crate::background::registry::{Name, Registry};
use crate::base::failure::Kind;
use crate::base::report::print;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

/// Print what a background tunnel has logged
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel logs db
  ssm-tunnel logs -f db")]
pub struct LogsArgs {
    /// The tunnel, as `status` names it
    pub name: Name,

    /// Go on printing new lines until the tunnel stops
    #[arg(short, long)]
    pub follow: bool,
}

pub async fn run(LogsArgs { name, follow }: LogsArgs) -> Result<()> {
    let registry = Registry::locate()?;
    let unreadable = || format!("can't read the log of {name}");
    // A log may be left from an earlier tunnel of the same name.
    if registry.status(&name).await.is_some_and(|status| status.record.log.is_none()) {
        bail!(
            Kind::Other
                .because(format!("{name} is not in the background, so its messages are on its own stderr"))
        );
    }
    let Some(mut log) = registry.read_log(&name).with_context(unreadable)? else {
        bail!(
            Kind::Other
                .because(format!("no tunnel called {name} has a log"))
                .hint("`ssm-tunnel status` lists them")
        );
    };
    let mut is_empty = true;
    loop {
        // This is asked before the log is read, so that the last lines of a tunnel that has stopped are not missed.
        let goes_on = follow && registry.is_running(&name);
        let text = log.read_new().with_context(unreadable)?;
        is_empty &= text.is_empty();
        print(text)?;
        if !goes_on {
            break;
        }
        tokio::time::sleep(FOLLOW_INTERVAL).await;
    }
    if is_empty {
        info!("{name} has logged nothing.");
    }
    Ok(())
}
