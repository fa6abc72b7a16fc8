//! `ssm-tunnel eks`

mod get_token;
mod update_kubeconfig;

use std::time::Duration;

use clap::Subcommand;

use crate::base::parse;
pub use get_token::{GetTokenArgs, get_token};
pub use update_kubeconfig::{UpdateKubeconfigArgs, update_kubeconfig};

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

fn idle_timeout(text: &str) -> Result<Duration, String> {
    match parse::duration(text)? {
        Duration::ZERO => Err("the tunnel would stop before kubectl could use it".into()),
        time => Ok(time),
    }
}
