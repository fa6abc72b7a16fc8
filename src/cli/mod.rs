//! The command line, which is also the source of `man/` and `completions/`.

mod background;
mod doctor;
mod eks;
#[cfg(test)]
mod generated;
mod rds;
mod shell;
mod spec;
mod ssh;
mod targets;
mod terraform;
mod tunnel;
mod up;
pub mod values;

use std::path::PathBuf;

use clap::{ArgAction, Args, CommandFactory, Parser, Subcommand};

pub use background::{StatusArgs, StopArgs};
pub use doctor::DoctorArgs;
pub use eks::{ClusterTunnelArgs, EksCommand, GetTokenArgs, UpdateKubeconfigArgs};
pub use rds::{RdsCommand, RdsTokenArgs};
pub use shell::{PluginCommand, ShellArgs};
pub use spec::DefaultPort;
pub use ssh::SshConfigArgs;
pub use targets::TargetsArgs;
pub use terraform::TerraformCommand;
pub use tunnel::{ExecArgs, ForwardArgs, SessionArgs, StdioArgs, TargetArgs, TunnelArgs};
pub use up::UpArgs;

/// Reach private AWS hosts through Session Manager, with no AWS CLI or plugin
#[derive(Debug, Parser)]
#[command(
    name = "ssm-tunnel",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  ssm-tunnel forward --target i-0123456789abcdef0 --remote-host db.internal \\
      --port 5432
  ssh -o ProxyCommand='ssm-tunnel stdio --target %h --port %p' \\
      ec2-user@i-0123456789abcdef0
  ssm-tunnel eks get-token --cluster-name prod"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    #[command(flatten)]
    pub global: GlobalArgs,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    Forward(ForwardArgs),
    #[command(visible_alias = "proxy")]
    Stdio(StdioArgs),
    Exec(ExecArgs),
    Shell(ShellArgs),
    Up(UpArgs),
    Targets(TargetsArgs),
    Status(StatusArgs),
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

#[derive(Debug, Clone, Default, PartialEq, Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalArgs {
    /// The AWS profile to use
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,

    /// The AWS region, such as eu-west-1
    #[arg(long, global = true)]
    pub region: Option<String>,

    /// Assume this role first; repeat it for a chain of roles
    #[arg(long, alias = "role", global = true, value_name = "ARN")]
    pub role_arn: Vec<String>,

    /// The external id for the last --role-arn
    #[arg(long, global = true, value_name = "ID")]
    pub external_id: Option<String>,

    /// The session name for each --role-arn
    #[arg(long, global = true, value_name = "NAME")]
    pub role_session_name: Option<String>,

    /// Call Systems Manager, or for the eks commands EKS, at this URL
    #[arg(long, global = true, value_name = "URL", value_parser = values::endpoint_url)]
    pub endpoint_url: Option<String>,

    /// Trust only the PEM certificates in this file
    #[arg(long, global = true, value_name = "FILE")]
    pub ca_bundle: Option<PathBuf>,

    /// Say more; twice shows every message
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,

    /// Print only warnings and errors
    #[arg(short, long, global = true)]
    pub quiet: bool,

    /// The AWS CLI's output format, which kubeconfigs and scripts pass before or after the subcommand.
    #[arg(long, global = true, hide = true, value_parser = ["json", "text"])]
    pub output: Option<String>,

    /// A switch that is accepted and ignored, for scripts written for the AWS CLI.
    #[arg(long, global = true, hide = true)]
    pub no_cli_pager: bool,
}

/// Print a shell's completion script
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel completions bash \\
      > ~/.local/share/bash-completion/completions/ssm-tunnel
  ssm-tunnel completions fish > ~/.config/fish/completions/ssm-tunnel.fish")]
pub struct CompletionsArgs {
    /// The shell to complete in
    pub shell: clap_complete::Shell,
}

pub fn completions(shell: clap_complete::Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "ssm-tunnel", &mut script);
    script
}

/// Whether the command line, even if it is wrong, is for a command that exits with another program's status.
pub fn runs_a_program() -> bool {
    let matches = Cli::command().ignore_errors(true).try_get_matches();
    matches.is_ok_and(|matches| matches!(matches.subcommand_name(), Some("exec" | "shell")))
}
