//! Reach private AWS hosts through Session Manager, with no AWS CLI or plugin.
//!
//! `docs/architecture.md` has a map of the modules, and the order in which they may import each other.

#![deny(clippy::disallowed_methods, clippy::print_stdout, clippy::print_stderr)]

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

use anyhow::{Context as _, bail};
use console::colors_enabled_stderr;
use futures_util::FutureExt as _;
use tracing::{Level, error};

use crate::background::worker;
use crate::base::cause::word_hints_with;
use crate::base::failure::{Failure, Kind, OWN_FAILURE};
use crate::base::os::ExitCode;
use crate::base::report::Style;
use crate::base::scope::Scope;
use crate::base::{os, report};
use crate::cli::OnStop;
use crate::integrations::{plugin, terraform};

/// How long an exit waits for idle threads to end. Under Wine, one that is ending as the process does can hang the
/// exit.
const THREADS_END_TIME: Duration = Duration::from_millis(20);

static PANICKED: AtomicBool = AtomicBool::new(false);

fn main() -> ExitCode {
    os::use_built_in_resolver();
    word_hints_with(cli::hints::for_command_line);
    let _finish = FinishReporting;
    let error = match run_role() {
        Ok(status) => return status,
        Err(error) => error,
    };
    if let Some(stop) = error.downcast_ref::<os::StopRequest>() {
        report::finish();
        stop.obey();
    }
    let failure = Failure::from(error);
    error!("{}", failure.explained());
    exit_code(failure.kind)
}

/// Runs as a background worker, as AWS's plugin, as a Terraform provider, or else as a command.
fn run_role() -> anyhow::Result<ExitCode> {
    if let Some(level) = worker::spawned_with_level() {
        return run_worker(level);
    }
    if let Some(arguments) = plugin::arguments() {
        return run_plugin(&arguments);
    }
    if terraform::started_us_as_provider() {
        return run_provider();
    }
    run_command()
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
    word_hints_with(terraform::hints::for_provider);
    supervise(async |scope| terraform::serve(scope).await.map(ExitCode::from))
}

fn run_command() -> anyhow::Result<ExitCode> {
    cli::complete_if_asked();
    let cli = match cli::parse() {
        Ok(cli) => cli,
        Err(help) if !help.use_stderr() => help.exit(),
        Err(mistake) => {
            report_mistake(&mistake);
            return Ok(exit_code(Kind::Usage));
        }
    };
    report::install(report::level(cli.global.quiet, cli.global.verbose), Style::Plain);
    supervise(async |scope| cli::run(cli, scope).await)
}

/// Prints what is wrong with the command line, as clap words it.
fn report_mistake(mistake: &clap::Error) {
    report::install(Level::ERROR, Style::Plain);
    let styled = mistake.render();
    let text = if colors_enabled_stderr() { styled.ansi().to_string() } else { styled.to_string() };
    report::write_error(text);
}

/// A guard that writes what is still queued when `main` ends, even by a panic.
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
    stop_on_panic(scope.clone());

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
    match outcome {
        Some(outcome) if !PANICKED.load(Ordering::Relaxed) => outcome,
        _ => bail!("stopped by a bug in ssm-tunnel"),
    }
}

/// Makes a panic in any task stop `scope`, and go to the log. The standard hook writes to stderr itself, and so might
/// block.
fn stop_on_panic(scope: Scope) {
    std::panic::set_hook(Box::new(move |panic| {
        if base::panics::is_expected() {
            return;
        }
        PANICKED.store(true, Ordering::Relaxed);
        let trace = Backtrace::capture();
        if trace.status() == BacktraceStatus::Captured {
            error!("{panic}\n{trace}");
        } else {
            error!("{panic}");
        }
        scope.stop();
    }));
}
