//! `ssm-tunnel logs`

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use tracing::{info, warn};

use crate::background::registry::{LogReader, Registry, TunnelId};
use crate::base::failure::{Failure, Kind};
use crate::base::report::print;
use crate::cli::running::{ProjectArgs, Reference, Running, tunnels_of};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

/// Print what background tunnels have logged
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel logs db
  ssm-tunnel logs -f db")]
pub struct LogsArgs {
    /// The tunnels, as `status` names them, or groups from ssm-tunnel.toml
    #[arg(value_name = "NAME")]
    pub names: Vec<Reference>,

    /// Go on printing new lines until the tunnels stop
    #[arg(short, long)]
    pub follow: bool,

    #[command(flatten)]
    pub project: ProjectArgs,
}

pub async fn run(LogsArgs { names, follow, project }: LogsArgs) -> Result<()> {
    let registry = Registry::locate()?;
    let known = Running::find(&registry, &project).await?.with_stopped(registry.ids_with_logs()?);
    if names.is_empty() {
        bail!(no_name(&known));
    }
    let meanings: Vec<_> = names.iter().map(|name| known.resolve(name)).collect::<Result<_, _>>()?;
    let ids = tunnels_of(&meanings);
    let mut logs = Vec::new();
    for id in &ids {
        match open(&registry, id, &known.label(id)).await {
            Ok(log) => logs.push(log),
            Err(error) if ids.len() > 1 => warn!("{error:#}"),
            Err(error) => return Err(error),
        }
    }
    ensure!(!logs.is_empty(), "none of those tunnels has a log");

    let mut is_empty = true;
    loop {
        // This is asked before the logs are read, so that the last lines of a tunnel that has stopped are not missed.
        let goes_on = follow && ids.iter().any(|id| registry.is_running(id));
        let texts: Vec<_> =
            logs.iter_mut().map(LogReader::read_new).collect::<Result<_, _>>().context("can't read a log")?;
        let text = in_order_of_time(&texts);
        is_empty &= text.is_empty();
        print(text)?;
        if !goes_on {
            break;
        }
        tokio::time::sleep(FOLLOW_INTERVAL).await;
    }
    if is_empty {
        for id in &ids {
            info!("{} has logged nothing.", known.label(id));
        }
    }
    Ok(())
}

async fn open(registry: &Registry, id: &TunnelId, name: &str) -> Result<LogReader> {
    // A log may be left from an earlier tunnel of the same name.
    if registry.status(id).await.is_some_and(|status| status.record.log.is_none()) {
        bail!("{name} is not in the background, so its messages are on its own stderr");
    }
    let log = registry.read_log(id).with_context(|| format!("can't read the log of {name}"))?;
    let absence = Kind::Other.because(format!("no tunnel called {name} has a log"));
    Ok(log.ok_or(absence.hint("`ssm-tunnel logs` lists those that have"))?)
}

/// Merges logs by the time at the start of each line. A line that has none, such as a hint, stays after the one before.
fn in_order_of_time(texts: &[Vec<u8>]) -> Vec<u8> {
    if let [only] = texts {
        return only.clone();
    }
    let mut lines = Vec::new();
    for text in texts {
        let mut time = None;
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            let first_word =
                line.split(|&byte| byte == b' ').next().and_then(|word| str::from_utf8(word).ok());
            time = time.max(first_word.and_then(|word| humantime::parse_rfc3339(word).ok()));
            lines.push((time, line));
        }
    }
    lines.sort_by_key(|&(time, _)| time);
    lines.into_iter().flat_map(|(_, line)| line).copied().collect()
}

fn no_name(known: &Running) -> Failure {
    let failure = Kind::Usage.because("name a tunnel or a group");
    match &known.choices()[..] {
        [] => failure.hint("none is running, and none has left a log"),
        choices => failure.hint(format!("the choices are {}", choices.join(", "))),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn logs_are_merged_by_time_and_a_hint_stays_with_its_line() {
        let db = "2031-05-01T09:00:01.000Z db: a\nhint: b\n2031-05-01T09:00:03.000Z db: d\n";
        let web = "2031-05-01T09:00:02.000Z web: c\n";
        let merged = String::from_utf8(super::in_order_of_time(&[db.into(), web.into()])).unwrap();
        assert_eq!(String::from_iter(merged.lines().map(|line| &line[line.len() - 1..])), "abcd");
    }
}
