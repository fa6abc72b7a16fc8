//! A file for each command. These only wire the other modules together.

mod doctor;
mod eks;
mod exec;
mod forward;
mod own_command;
mod picker;
mod plugin;
mod rds;
mod shell;
mod ssh_config;
mod status;
mod stdio;
mod stop;
mod table;
mod targets;
mod terraform;
mod up;

use std::io::Write;
use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::aws::targets::Target;
use crate::aws::{Aws, Role, Settings};
use crate::cli::{
    self, Cli, Command, EksCommand, GlobalArgs, PluginCommand, RdsCommand, SessionArgs, TargetArgs,
    TerraformCommand,
};
use crate::failure::Kind;
use crate::os::{self, Attached};
use crate::protocol::Options;
use crate::scope::Scope;
use crate::session::Launcher;
use crate::tunnel::{Destination, Route, Sessions, Via};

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
    let settings = settings(cli.global)?;
    if let ControlFlow::Break(status) = picker::fill_in(&mut cli.command, &settings).await? {
        return Ok(status.into());
    }
    match cli.command {
        Command::Forward(args) if args.detach => {
            unless_signal(forward::run(args, settings, attached, scope)).await?
        }
        Command::Forward(args) => until_signal(forward::run(args, settings, attached, scope)).await?,
        Command::Stdio(args) => until_signal(stdio::run(args, settings, scope)).await?,
        Command::Exec(args) => return exec::run(args, settings, scope).await,
        Command::Shell(args) => return shell::run(args, settings, scope).await,
        Command::Up(args) => return up::run(args, attached, scope).await,
        Command::Targets(args) => targets::run(args, settings).await?,
        Command::Status(args) => status::run(args).await?,
        Command::Stop(args) => stop::run(args).await?,
        Command::Eks(EksCommand::GetToken(args)) => {
            unless_signal(eks::get_token(args, settings, attached, scope)).await?
        }
        Command::Eks(EksCommand::UpdateKubeconfig(args)) => eks::update_kubeconfig(args, settings).await?,
        Command::Rds(RdsCommand::Token(args)) => rds::token(args, settings).await?,
        Command::Terraform(TerraformCommand::Install(args)) => terraform::install(args)?,
        Command::Terraform(TerraformCommand::External) => {
            until_signal(terraform::external(settings, attached.context("can't detach")?, scope)).await?;
        }
        Command::Plugin(PluginCommand::Install(args)) => plugin::install(args)?,
        Command::SshConfig(args) => ssh_config::run(args, settings)?,
        Command::Doctor(args) => unless_signal(doctor::run(args, settings, scope)).await?,
        Command::Completions(args) => print(cli::completions(args.shell))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// A signal is the usual way to stop a tunnel, so it counts as success.
async fn until_signal(command: impl Future<Output = Result<()>>) -> Result<()> {
    os::until_signal(command).await.context("can't watch for signals")?.unwrap_or(Ok(()))
}

/// For a command whose caller takes success to mean that there is a token, or a tunnel in the background.
async fn unless_signal(command: impl Future<Output = Result<()>>) -> Result<()> {
    os::until_signal(command).await.context("can't watch for signals")?.context("stopped by a signal")?
}

/// Unlike `print!`, this doesn't panic when stdout is closed.
fn print(data: impl AsRef<[u8]>) -> Result<()> {
    let _hidden = crate::report::hide_footers();
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(data.as_ref()).and_then(|()| stdout.flush()).context("can't write to stdout")
}

fn settings(args: GlobalArgs) -> Result<Settings> {
    let GlobalArgs {
        profile, region, role_arn, external_id, role_session_name, endpoint_url, ca_bundle, ..
    } = args;
    let role = |arn| Role { session_name: role_session_name.clone(), ..Role::new(arn) };
    let mut roles: Vec<_> = role_arn.into_iter().map(role).collect();
    match roles.last_mut() {
        Some(last) => last.external_id = external_id,
        None if external_id.is_some() || role_session_name.is_some() => {
            Err(Kind::Usage.because("--external-id and --role-session-name need a --role-arn"))?;
        }
        None => {}
    }
    Ok(Settings { profile, region, roles, endpoint_url, ca_bundle, ..Settings::default() })
}

impl TargetArgs {
    fn required(&self) -> Result<Target> {
        let missing = || {
            Kind::Usage.because("there is no target").hint("pass --target; `ssm-tunnel targets` lists them")
        };
        Ok(self.target.clone().ok_or_else(missing)?.or_any(self.any))
    }
}

impl SessionArgs {
    fn route(&self, destination: Destination) -> Result<Route> {
        let via = Via::new(self.via.as_deref(), self.endpoint_id.clone())
            .map_err(|why| Kind::Usage.because(why))?;
        let (document, reason) = (self.document.clone(), self.node.reason.clone());
        Ok(Route {
            target: self.node.required()?,
            destination,
            document,
            reason,
            via,
            sessions: Sessions::AsNeeded,
        })
    }

    fn launcher(&self, aws: Aws, scope: &Scope) -> Launcher {
        let options = Options { linger: self.linger, keepalive: !self.no_keepalive, ..Options::default() };
        Launcher { aws, options, scope: scope.clone() }
    }
}
