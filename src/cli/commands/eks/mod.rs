//! `ssm-tunnel eks`

mod get_token;
mod update_kubeconfig;

use std::time::Duration;

use anyhow::Result;
use clap::Subcommand;

use crate::base::os::ExitCode;
use crate::base::parse;
use crate::base::scope::Scope;
use crate::cli::flags::OutputFormat;
use crate::cli::stopping::OnStop;
use crate::tunnel::settings::IdentityArgs;
use get_token::GetTokenArgs;
use update_kubeconfig::UpdateKubeconfigArgs;

/// Log in to EKS clusters
#[derive(Debug, Subcommand)]
#[command(after_help = "\
Examples:
  ssm-tunnel eks update-kubeconfig --name prod
  ssm-tunnel eks get-token --cluster-name prod")]
pub enum EksCommand {
    GetToken(GetTokenArgs),
    UpdateKubeconfig(UpdateKubeconfigArgs),
}

pub async fn run(
    command: EksCommand,
    identity: IdentityArgs,
    format: Option<OutputFormat>,
    scope: &Scope,
) -> Result<ExitCode> {
    match command {
        EksCommand::GetToken(args) => {
            let on_stop = if args.tunnel.local_port.is_some() { OnStop::Reraise } else { OnStop::Fail };
            on_stop.run(scope, get_token::run(args, identity, format.unwrap_or_default(), scope)).await
        }
        EksCommand::UpdateKubeconfig(args) => {
            OnStop::Reraise.run(scope, update_kubeconfig::run(args, identity)).await
        }
    }
}

fn idle_timeout(text: &str) -> Result<Duration, String> {
    match parse::duration(text)? {
        Duration::ZERO => Err("the tunnel would stop before kubectl could use it".into()),
        time => Ok(time),
    }
}
