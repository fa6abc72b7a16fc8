//! A file for each command. These only wire the other modules together.

mod eks;
mod forward;
mod stdio;

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::aws::{Aws, Role, Settings};
use crate::cli::{self, Cli, Command, EksCommand, GlobalArgs, SessionArgs};
use crate::failure::Kind;
use crate::os;
use crate::protocol::Options;
use crate::scope::Scope;
use crate::session::Launcher;
use crate::tunnel::{Destination, Route};

pub async fn run(cli: Cli, scope: &Scope) -> Result<ExitCode> {
    let settings = settings(cli.global)?;
    match cli.command {
        Command::Forward(args) => until_signal(forward::run(args, settings, scope)).await?,
        Command::Stdio(args) => until_signal(stdio::run(args, settings, scope)).await?,
        Command::Eks(EksCommand::GetToken(args)) => eks::get_token(args, settings).await?,
        Command::Completions(args) => print(cli::completions(args.shell))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// A signal is the usual way to stop a tunnel, so it counts as success.
async fn until_signal(command: impl Future<Output = Result<()>>) -> Result<()> {
    os::until_signal(command).await.context("can't watch for signals")?.unwrap_or(Ok(()))
}

/// Unlike `print!`, this doesn't panic when stdout is closed.
fn print(data: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(data.as_ref()).and_then(|()| stdout.flush()).context("can't write to stdout")
}

fn settings(args: GlobalArgs) -> Result<Settings> {
    let GlobalArgs {
        profile, region, role_arn, external_id, role_session_name, endpoint_url, ca_bundle, ..
    } = args;
    let role = |arn| Role { arn, external_id: None, session_name: role_session_name.clone() };
    let mut roles: Vec<_> = role_arn.into_iter().map(role).collect();
    match roles.last_mut() {
        Some(last) => last.external_id = external_id,
        None if external_id.is_some() || role_session_name.is_some() => {
            Err(Kind::Usage.because("--external-id and --role-session-name need a --role-arn"))?;
        }
        None => {}
    }
    Ok(Settings { profile, region, roles, endpoint_url, ca_bundle })
}

impl SessionArgs {
    fn route(&self, destination: Destination) -> Route {
        Route {
            target: self.target.clone(),
            destination,
            document: self.document.clone(),
            reason: self.reason.clone(),
        }
    }

    async fn launcher(&self, settings: Settings, keepalive: bool, scope: &Scope) -> Result<Launcher> {
        let options = Options { linger: self.linger, keepalive };
        Ok(Launcher { aws: Aws::load(settings).await?, options, scope: scope.clone() })
    }
}
