//! A file for each command, which only wires the other modules together. `options`, `picker`
//! and `plan` are steps that several commands share.

mod doctor;
mod eks;
mod exec;
mod forward;
mod options;
mod picker;
mod plan;
mod rds;
mod shell;
mod ssh_config;
mod status;
mod stdio;
mod stop;
mod targets;
mod terraform;
mod up;

use std::ops::ControlFlow;
use std::process::{ExitCode, Termination};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;

use crate::cli::{self, Cli, Command, EksCommand, PluginCommand, RdsCommand, TerraformCommand};
use crate::os::{Attached, StopRequest, StopRequests};
use crate::report::print;
use crate::scope::Scope;

/// Whether [`run`] must be given a process that can detach.
pub fn may_detach(command: &Command) -> bool {
    match command {
        Command::Forward(args) => args.detach,
        Command::Up(args) => args.detach,
        Command::Eks(EksCommand::GetToken(args)) => args.tunnel.session.node.target.is_some(),
        Command::Terraform(TerraformCommand::External) => true,
        _ => false,
    }
}

pub async fn run(mut cli: Cli, attached: Option<Attached>, scope: &Scope) -> Result<ExitCode> {
    let wants_text = cli.global.output.as_deref() == Some("text");
    let settings = cli.global.settings()?;
    if let ControlFlow::Break(status) = picker::fill_in(&mut cli.command, &settings).await? {
        return Ok(status.into());
    }
    match cli.command {
        Command::Forward(args) => match attached {
            Some(attached) => {
                fail_if_stopped(scope, forward::in_the_background(args, settings, attached, scope)).await?
            }
            None => return run_until_stopped(scope, forward::in_the_foreground(args, settings, scope)).await,
        },
        Command::Stdio(args) => return run_until_stopped(scope, stdio::run(args, settings, scope)).await,
        Command::Exec(args) => return exec::run(args, settings, scope).await,
        Command::Shell(args) => return shell::run(args, settings, scope).await,
        Command::Up(args) => return up::run(args, attached, scope).await,
        Command::Targets(args) => targets::run(args, settings).await?,
        Command::Status(args) => status::run(args).await?,
        Command::Stop(args) => stop::run(args).await?,
        Command::Eks(EksCommand::GetToken(args)) => {
            fail_if_stopped(scope, eks::get_token(args, wants_text, settings, attached, scope)).await?
        }
        Command::Eks(EksCommand::UpdateKubeconfig(args)) => eks::update_kubeconfig(args, settings).await?,
        Command::Rds(RdsCommand::Token(args)) => rds::token(args, settings).await?,
        Command::Terraform(TerraformCommand::Install(args)) => terraform::install(args)?,
        Command::Terraform(TerraformCommand::External) => {
            return run_until_stopped(
                scope,
                terraform::external(settings, attached.context("can't detach")?, scope),
            )
            .await;
        }
        Command::Plugin(PluginCommand::Install(args)) => crate::plugin::install(args.dir, args.force)?,
        Command::SshConfig(args) => ssh_config::run(args, settings)?,
        Command::Doctor(args) => fail_if_stopped(scope, doctor::run(args, settings, scope)).await?,
        Command::Completions(args) => print(cli::completions(args.shell))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs a command whose usual end is a request to stop, which therefore counts as success.
async fn run_until_stopped(
    scope: &Scope,
    command: impl Future<Output = Result<impl Termination>>,
) -> Result<ExitCode> {
    Ok(match run_and_drain(scope, command).await? {
        Ok(output) => output.report(),
        Err(stop) if stop.is_routine() => ExitCode::SUCCESS,
        Err(stop) => stop.exit_code().into(),
    })
}

/// Runs a command whose caller takes success to mean that there is a token, or a tunnel in the background.
async fn fail_if_stopped<T>(scope: &Scope, command: impl Future<Output = Result<T>>) -> Result<T> {
    run_and_drain(scope, command).await?.ok().context("stopped by a signal")
}

/// Runs a command until it ends or is asked to stop, and then delivers its clients' input. A further request skips that.
async fn run_and_drain<T>(
    scope: &Scope,
    command: impl Future<Output = Result<T>>,
) -> Result<Result<T, StopRequest>> {
    let mut stops = StopRequests::watch().context("can't watch for signals")?;
    let outcome = tokio::select! {
        output = command => output.map(Ok),
        stop = stops.next() => Ok(Err(stop)),
    };
    let drained = scope.drain(stops.next()).await;
    exit_on_interrupt(stops);
    outcome.and_then(|outcome| Ok(drained.map(|()| outcome)?))
}

/// Makes Ctrl-C exit from now on, without waiting for any clean-up.
fn exit_on_interrupt(mut stops: StopRequests) {
    tokio::spawn(async move {
        while stops.next().await != StopRequest::INTERRUPT {}
        crate::report::finish();
        std::process::exit(StopRequest::INTERRUPT.exit_code().into());
    });
}

/// One line for each value. JSON lets the control characters from 0x7f up stand as they are, and terminals obey
/// some of those, so they are escaped too.
fn print_json_lines(values: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
    let escape = |it: char| if it.is_control() { format!("\\u{:04x}", u32::from(it)) } else { it.into() };
    let line = |value| json!(value).to_string().chars().map(escape).collect::<String>() + "\n";
    print(values.into_iter().map(line).collect::<String>())
}
