//! The command line, which is also the source of `man/` and `completions/`.

mod background;
mod doctor;
mod eks;
#[cfg(test)]
mod generated;
mod rds;
mod shell;
mod ssh;
mod targets;
mod terraform;
mod tunnel;
mod up;
mod values;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, Args, CommandFactory, Parser, Subcommand};

pub use background::{StatusArgs, StopArgs};
pub use doctor::DoctorArgs;
pub use eks::{ClusterTunnelArgs, EksCommand, GetTokenArgs, UpdateKubeconfigArgs};
pub use rds::{RdsCommand, RdsTokenArgs};
pub use shell::{PluginCommand, ShellArgs};
pub use ssh::SshConfigArgs;
pub use targets::TargetsArgs;
pub use terraform::{TerraformCommand, TerraformInstallArgs};
pub use tunnel::{ExecArgs, ForwardArgs, SessionArgs, StdioArgs, TargetArgs, TunnelArgs};
pub use up::{SavedArgs, UpArgs};
pub use values::forward_spec;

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

#[derive(Debug, Clone, PartialEq, Eq, Args)]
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

    /// Kubeconfigs and scripts written for the AWS CLI pass this, before or after the subcommand.
    #[arg(long, global = true, hide = true, value_parser = ["json", "text"])]
    pub output: Option<String>,

    /// They may pass this too.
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

/// The subcommand's flags as they were typed, where a flag that was left out differs from its default.
pub struct CommandLine(ArgMatches);

impl CommandLine {
    pub fn of_this_process() -> Self {
        let subcommand = Cli::command().try_get_matches().ok().and_then(|mut all| all.remove_subcommand());
        Self(subcommand.map(|(_, matches)| matches).unwrap_or_default())
    }

    pub fn values(&self, id: &str) -> Option<Vec<OsString>> {
        let values = self.0.try_get_raw(id).ok()??;
        (self.0.value_source(id)? == ValueSource::CommandLine).then(|| values.map(Into::into).collect())
    }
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
