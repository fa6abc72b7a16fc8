//! Reach private AWS hosts through Session Manager, with no AWS CLI or plugin.
//!
//! Modules import only from those below them in this list:
//!
//! - `cli` defines the command line, and `commands` wires each command together.
//! - `tunnel` listens locally, keeps a pool of sessions, and copies bytes.
//! - `session` runs one task for each SSM session: its websocket, and resuming it.
//! - `protocol` is the data channel, with no I/O.
//! - `aws` has credentials and API calls, `net` has TCP and TLS, and `os` has all platform code.
//! - `failure`, `report` and `scope` are used by all of them.

mod aws;
mod cli;
mod commands;
mod failure;
mod net;
mod os;
mod protocol;
mod report;
mod scope;
mod session;
mod tunnel;

use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context as _;
use clap::Parser as _;
use futures_util::FutureExt as _;
use tracing::error;

use crate::cli::Cli;
use crate::failure::Failure;
use crate::scope::Scope;

static PANICKED: AtomicBool = AtomicBool::new(false);

fn main() -> ExitCode {
    os::use_built_in_resolver();
    let cli = Cli::parse();
    report::install(cli.global.quiet, cli.global.verbose);

    match supervise(async |scope| commands::run(cli, scope).await).map_err(Failure::from) {
        Ok(code) => code,
        Err(failure) => {
            error!("{}", failure.explained());
            failure.kind.exit_code().into()
        }
    }
}

/// Runs `job`, and then ends the sessions that it started, however it finished and whichever task panicked.
fn supervise(job: impl AsyncFnOnce(&Scope) -> anyhow::Result<ExitCode>) -> anyhow::Result<ExitCode> {
    // A session tops out near 1 MB/s, so one thread carries many of them and never waits for another.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().context("can't start")?;
    let scope = Scope::default();
    let (report_panic, panicking_scope) = (std::panic::take_hook(), scope.clone());
    std::panic::set_hook(Box::new(move |panic| {
        PANICKED.store(true, Ordering::Relaxed);
        report_panic(panic);
        panicking_scope.stop();
    }));

    let outcome = runtime.block_on(async {
        let outcome = tokio::select! {
            outcome = AssertUnwindSafe(job(&scope)).catch_unwind() => outcome.ok(),
            () = scope.stopped() => None,
        };
        scope.close().await;
        outcome
    });
    // A thread may be stuck reading stdin, or looking up a name.
    runtime.shutdown_background();
    outcome.filter(|_| !PANICKED.load(Ordering::Relaxed)).context("stopped by a bug in ssm-tunnel")?
}
