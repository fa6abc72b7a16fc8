//! Reach private AWS hosts through Session Manager, with no AWS CLI or plugin.
//!
//! `docs/architecture.md` has a map of the modules, and the order in which they may import each other.

mod aws;
mod background;
mod base;
mod cli;
mod integrations;
mod protocol;
mod remote;
mod tunnel;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context as _;
use console::colors_enabled_stderr;
use futures_util::FutureExt as _;
use tracing::{Level, error};

use crate::background::worker;
use crate::base::failure::{Failure, Kind, OWN_FAILURE};
use crate::base::os::ExitCode;
use crate::base::report::Style;
use crate::base::scope::Scope;
use crate::base::{os, report};
use crate::cli::OnStop;
use crate::integrations::{plugin, terraform};

/// How long an exit waits for idle threads to end. Under Wine, one that is ending as the process does can hang the exit.
const THREADS_END_TIME: Duration = Duration::from_millis(20);

static PANICKED: AtomicBool = AtomicBool::new(false);

fn main() -> ExitCode {
    os::use_built_in_resolver();
    base::cause::word_hints_with(cli::hints::for_command_line);
    let _finish = FinishReporting;
    let outcome = match (worker::spawned_with_level(), plugin::arguments()) {
        (Some(level), _) => run_worker(level),
        (_, Some(arguments)) => run_plugin(&arguments),
        _ if terraform::started_us_as_provider() => run_provider(),
        _ => run_command(),
    };
    if let Some(stop) = outcome.as_ref().err().and_then(|error| error.downcast_ref::<os::StopRequest>()) {
        report::finish();
        stop.obey();
    }
    outcome.map_err(Failure::from).unwrap_or_else(|failure| {
        error!("{}", failure.explained());
        exit_code(failure.kind)
    })
}

fn run_worker(level: Level) -> anyhow::Result<ExitCode> {
    report::install(level, Style::Plain);
    supervise(async |scope| OnStop::Succeed.run(scope, worker::run(scope)).await)
}

fn run_plugin(arguments: &[String]) -> anyhow::Result<ExitCode> {
    report::install(Level::INFO, Style::Plain);
    supervise(async |scope| plugin::run(arguments, scope).await.map(ExitCode::from))
}

fn run_provider() -> anyhow::Result<ExitCode> {
    report::install(Level::DEBUG, Style::Terraform);
    base::cause::word_hints_with(terraform::hints::for_provider);
    supervise(async |scope| terraform::serve(scope).await.map(ExitCode::from))
}

fn run_command() -> anyhow::Result<ExitCode> {
    cli::complete_if_asked();
    let cli = match cli::parse() {
        Ok(cli) => cli,
        Err(help) if !help.use_stderr() => help.exit(),
        Err(mistake) => {
            report::install(Level::ERROR, Style::Plain);
            let text = mistake.render();
            report::write_error(if colors_enabled_stderr() {
                text.ansi().to_string()
            } else {
                text.to_string()
            });
            return Ok(exit_code(Kind::Usage));
        }
    };
    report::install(report::level(cli.global.quiet, cli.global.verbose), Style::Plain);
    supervise(async |scope| cli::run(cli, scope).await)
}

/// Writes what is still queued when `main` ends, even by a panic.
struct FinishReporting;

impl Drop for FinishReporting {
    fn drop(&mut self) {
        report::finish();
    }
}

fn exit_code(failure: Kind) -> ExitCode {
    if cli::runs_a_program() { OWN_FAILURE } else { failure.exit_code() }.into()
}

/// Runs `job`, and then ends the sessions that it started, however it finished and whichever task panicked.
fn supervise(job: impl AsyncFnOnce(&Scope) -> anyhow::Result<ExitCode>) -> anyhow::Result<ExitCode> {
    // A session tops out near 1 MB/s, so one thread carries many of them and never waits for another.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().context("can't start")?;
    let scope = Scope::default();
    let panicking_scope = scope.clone();
    std::panic::set_hook(Box::new(move |panic| {
        if base::panics::is_expected() {
            return;
        }
        PANICKED.store(true, Ordering::Relaxed);
        // The standard hook would write to stderr itself, and so might block.
        match Backtrace::capture() {
            trace if trace.status() == BacktraceStatus::Captured => error!("{panic}\n{trace}"),
            _ => error!("{panic}"),
        }
        panicking_scope.stop();
    }));

    let outcome = runtime.block_on(async {
        let outcome = tokio::select! {
            outcome = AssertUnwindSafe(job(&scope)).catch_unwind() => outcome.ok(),
            () = scope.stopped() => None,
        };
        scope.close().await;
        aws::finish_renewals().await;
        outcome
    });
    // A thread may be stuck reading stdin, or looking up a name.
    runtime.shutdown_timeout(THREADS_END_TIME);
    outcome.filter(|_| !PANICKED.load(Ordering::Relaxed)).context("stopped by a bug in ssm-tunnel")?
}
