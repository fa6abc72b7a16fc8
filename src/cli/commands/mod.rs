//! A file for each command, which only wires the other modules together.

pub mod completions;
pub mod cp;
pub mod doctor;
pub mod eks;
pub mod exec;
pub mod forward;
pub mod login;
pub mod logs;
mod picker;
pub mod plugin;
pub mod rds;
pub mod shell;
pub mod ssh_config;
pub mod status;
pub mod stdio;
pub mod stop;
pub mod targets;
pub mod terraform;
pub mod trust;
pub mod up;

use std::ops::ControlFlow;

use anyhow::{Context, Result, anyhow};
use clap::Subcommand;
use futures_util::TryFutureExt;
use serde::Serialize;
use serde_json::json;

use crate::aws;
use crate::base::os::{ExitCode, StopRequest, StopRequests};
use crate::base::report::{self, print};
use crate::base::scope::Scope;
use crate::cli::flags::DefaultPort;
use crate::cli::{Cli, display};
use completions::CompletionsArgs;
pub use completions::complete_if_asked;
use cp::CpArgs;
use doctor::DoctorArgs;
use eks::EksCommand;
use exec::ExecArgs;
use forward::ForwardArgs;
use login::{LoginArgs, LogoutArgs};
use logs::LogsArgs;
use plugin::PluginCommand;
use rds::RdsCommand;
use shell::ShellArgs;
use ssh_config::SshConfigArgs;
use status::StatusArgs;
use stdio::StdioArgs;
use stop::StopArgs;
use targets::TargetsArgs;
use terraform::TerraformCommand;
use trust::TrustArgs;
use up::UpArgs;

#[derive(Debug, Subcommand)]
pub enum Command {
    Forward(ForwardArgs),
    #[command(visible_alias = "proxy")]
    Stdio(StdioArgs),
    Exec(ExecArgs),
    Shell(ShellArgs),
    Cp(CpArgs),
    Up(UpArgs),
    Trust(TrustArgs),
    Login(LoginArgs),
    Logout(LogoutArgs),
    Targets(TargetsArgs),
    Status(StatusArgs),
    Logs(LogsArgs),
    Stop(StopArgs),
    #[command(subcommand)]
    Eks(EksCommand),
    #[command(subcommand)]
    Rds(RdsCommand),
    #[command(subcommand)]
    Terraform(TerraformCommand),
    #[command(subcommand)]
    Plugin(PluginCommand),
    SshConfig(SshConfigArgs),
    Doctor(DoctorArgs),
    Completions(CompletionsArgs),
}

pub async fn run(Cli { mut command, global, given }: Cli, scope: &Scope) -> Result<ExitCode> {
    use {EksCommand::*, TerraformCommand::External};

    if let Some(is_on) = global.aws_cli.wants_colours() {
        display::choose_colours(is_on);
    }
    // A command with saved tunnels takes the flags instead, since the file may complete them.
    let settings = global.settings();
    match &mut command {
        Command::Cp(args) => args.gather_target()?,
        Command::Forward(args) => args.tunnel.listen.claim_addresses(DefaultPort::SameAsRemote),
        Command::Exec(args) => args.tunnel.listen.claim_addresses(DefaultPort::Free),
        _ => {}
    }
    if let ControlFlow::Break(status) = picker::fill_in(&mut command, &global).await? {
        return Ok(status.into());
    }
    given.warn_of_unused(&command, &global);
    match command {
        Command::Forward(args) if args.detach => {
            reraise_signal_if_stopped(scope, forward::in_the_background(args, settings?, scope)).await
        }
        Command::Forward(args) => {
            serve_until_stopped(scope, forward::in_the_foreground(args, settings?, scope)).await
        }
        Command::Up(args) if args.list => up::list(args, global).await.map(success),
        Command::Up(args) if args.detach => {
            reraise_signal_if_stopped(scope, up::in_the_background(args, global, scope)).await
        }
        Command::Up(args) => serve_until_stopped(scope, up::in_the_foreground(args, global, scope)).await,
        Command::Stdio(args) => run_until_stopped(scope, stdio::run(args, settings?, scope)).await,
        Command::Exec(args) => exec::run(args, global, scope).await,
        Command::Shell(args) => shell::run(args, settings?, scope).await,
        Command::Cp(args) => cp::run(args, settings?, scope).await,
        Command::Doctor(args) => fail_if_stopped(scope, doctor::run(args, global, scope)).await,
        Command::Eks(GetToken(args)) if args.tunnel.local_port.is_some() => {
            reraise_signal_if_stopped(scope, eks::get_token(args, global, scope)).await
        }
        Command::Eks(GetToken(args)) => fail_if_stopped(scope, eks::get_token(args, global, scope)).await,
        Command::Eks(UpdateKubeconfig(args)) => {
            reraise_signal_if_stopped(scope, eks::update_kubeconfig(args, settings?).map_ok(success)).await
        }
        Command::Terraform(External) => {
            reraise_signal_if_stopped(scope, terraform::external(settings?, scope)).await
        }
        Command::Terraform(TerraformCommand::Install(args)) => {
            print(crate::integrations::terraform::install(&args.dir, args.from.as_deref())?).map(success)
        }
        Command::Plugin(PluginCommand::Install(args)) => {
            crate::integrations::plugin::install(args.dir, args.force).map(success)
        }
        Command::Login(args) => fail_if_stopped(scope, login::log_in(args, settings?)).await,
        Command::Logout(args) => login::log_out(args, settings?).await.map(success),
        Command::Targets(args) => {
            reraise_signal_if_stopped(scope, targets::run(args, settings?).map_ok(success)).await
        }
        Command::Status(args) => status::run(args).await.map(success),
        Command::Logs(args) => logs::run(args).await.map(success),
        Command::Trust(args) => trust::run(args).map(success),
        Command::Stop(args) => stop::run(args).await.map(success),
        Command::Rds(RdsCommand::Token(args)) => {
            reraise_signal_if_stopped(scope, rds::token(args, global).map_ok(success)).await
        }
        Command::SshConfig(args) => ssh_config::run(args, settings?).map(success),
        Command::Completions(args) => print(completions::script(args.shell)).map(success),
    }
}

fn success((): ()) -> ExitCode {
    ExitCode::SUCCESS
}

/// Runs a command whose usual end is a request to stop, which therefore counts as success.
pub async fn run_until_stopped(
    scope: &Scope,
    command: impl Future<Output = Result<impl Into<ExitCode>>>,
) -> Result<ExitCode> {
    Ok(match run_and_drain(scope, command).await? {
        Ok(output) => output.into(),
        Err(stop) if stop.is_routine() => ExitCode::SUCCESS,
        Err(stop) => stop.exit_code().into(),
    })
}

/// Runs tunnels in the foreground. A loss of input at any time is a failure, unless `stop` has reported it.
async fn serve_until_stopped(
    scope: &Scope,
    command: impl Future<Output = Result<impl Into<ExitCode>>>,
) -> Result<ExitCode> {
    let status = run_until_stopped(scope, command).await?;
    match scope.dated_first_loss() {
        Some(loss) if status == ExitCode::SUCCESS => Err(loss.context("not all input was delivered").into()),
        _ => Ok(status),
    }
}

/// Runs a command whose caller takes success to mean that it finished.
async fn fail_if_stopped(scope: &Scope, command: impl Future<Output = Result<()>>) -> Result<ExitCode> {
    run_and_drain(scope, command).await?.map(success).map_err(|stop| anyhow!("{stop}"))
}

/// Runs a command that a request to stop would simply kill, but that may have a tunnel to end or a login to save. The
/// request is returned as the error, for `main` to obey after that.
async fn reraise_signal_if_stopped(
    scope: &Scope,
    command: impl Future<Output = Result<impl Into<ExitCode>>>,
) -> Result<ExitCode> {
    Ok(run_and_drain(scope, command).await??.into())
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

/// Makes Ctrl-C exit from now on, without waiting for any clean-up but that of credentials.
fn exit_on_interrupt(mut stops: StopRequests) {
    tokio::spawn(async move {
        while stops.next().await != StopRequest::INTERRUPT {}
        aws::finish_renewals().await;
        report::finish();
        std::process::exit(StopRequest::INTERRUPT.exit_code().into());
    });
}

/// Prints a line of JSON for each value. JSON lets the control characters from 0x7f up stand as
/// they are, and terminals obey some of those, so they are escaped too.
async fn print_json_lines(values: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
    let escape = |it: char| if it.is_control() { format!("\\u{:04x}", u32::from(it)) } else { it.into() };
    let line = |value| json!(value).to_string().chars().map(escape).collect::<String>() + "\n";
    print_async(values.into_iter().map(line).collect()).await
}

/// Prints on another thread, so that a reader who is stuck holds up neither a tunnel nor a request to stop.
async fn print_async(text: String) -> Result<()> {
    if text.is_empty() { Ok(()) } else { tokio::task::spawn_blocking(|| print(text)).await? }
}
