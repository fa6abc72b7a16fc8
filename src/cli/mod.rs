//! The command line, which is also the source of `man/` and `completions/`.

mod aws_cli;
mod background;
pub mod commands;
mod cp;
pub mod diagnosis;
pub mod display;
mod doctor;
mod eks;
#[cfg(test)]
mod generated;
mod login;
mod rds;
pub mod saved;
mod shell;
mod spec;
mod ssh;
mod targets;
mod terraform;
mod tunnel;
mod unused;
mod up;
pub mod values;

use std::path::PathBuf;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;
use clap_complete::env::Shells;

use aws_cli::AwsCliArgs;
pub use aws_cli::OutputFormat;
pub use background::{LogsArgs, StatusArgs, StopArgs};
pub use cp::CpArgs;
pub use doctor::DoctorArgs;
pub use eks::{ClusterTunnelArgs, EksCommand, GetTokenArgs, UpdateKubeconfigArgs};
pub use login::{LoginArgs, LogoutArgs};
pub use rds::{RdsCommand, RdsTokenArgs};
pub use shell::{PluginCommand, ShellArgs};
pub use spec::DefaultPort;
pub use ssh::SshConfigArgs;
pub use targets::TargetsArgs;
pub use terraform::TerraformCommand;
pub use tunnel::{ExecArgs, ForwardArgs, IdleArgs, SessionArgs, StdioArgs, TargetArgs, TunnelArgs};
use unused::GivenFlags;
pub use up::{TrustArgs, UpArgs};

/// The variable by which a completion script asks for candidates.
pub const COMPLETION_VARIABLE: &str = "SSM_TUNNEL_COMPLETE";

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

    #[arg(skip)]
    pub given: GivenFlags,
}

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

#[derive(Debug, Clone, Default, PartialEq, Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalArgs {
    /// The AWS profile to use
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,

    /// Whether `--profile` was given as empty, which sets a saved tunnel's profile aside.
    #[arg(skip)]
    pub drops_profile: bool,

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

    /// Who is behind each --role-arn, for AWS's audit log
    #[arg(long, global = true, value_name = "NAME")]
    pub source_identity: Option<String>,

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

    #[command(flatten)]
    pub aws_cli: AwsCliArgs,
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
    pub shell: Shell,
}

/// Parses this process's arguments. As in the AWS CLI, the last of a repeated global flag counts, and an empty profile
/// or region is none: scripts pass variables that may not be set.
pub fn parse() -> Result<Cli, clap::Error> {
    let last_counts = |flag: Arg| match flag.get_action() {
        ArgAction::Set | ArgAction::SetTrue if flag.is_global_set() => {
            let id = flag.get_id().clone();
            flag.overrides_with(id)
        }
        _ => flag,
    };
    let grammar = || Cli::command().mut_args(last_counts);
    let mut command = grammar();
    let mut matches = command.try_get_matches_from_mut(std::env::args_os());
    let has_bare_words =
        matches.as_ref().is_err_and(is_stray_word) && subcommand().as_deref() == Some("shell");
    if has_bare_words {
        command = shell::with_bare_words(grammar());
        matches = command.try_get_matches_from_mut(std::env::args_os());
    }
    let matches = matches.map_err(with_target_tip)?;
    let mut cli = Cli::from_arg_matches(&matches).map_err(|error| error.format(&mut command))?;
    if let Command::Shell(args) = &mut cli.command {
        args.is_line = has_bare_words;
        if let Some(target) = args.positional_target.take() {
            args.node.target = Some(target);
        }
    }
    cli.given = GivenFlags::of(&command, &matches);
    let global = &mut cli.global;
    global.drops_profile = global.profile.take_if(|name| name.is_empty()).is_some();
    global.region.take_if(|name| name.is_empty());
    global.verbose = global.verbose.max(global.aws_cli.debug.into());
    Ok(cli)
}

fn is_stray_word(error: &clap::Error) -> bool {
    let Some(ContextValue::String(word)) = error.get(ContextKind::InvalidArg) else { return false };
    error.kind() == ErrorKind::UnknownArgument && !word.starts_with('-')
}

/// Adds a tip to the error for a stray word that may be a target, since `shell` takes one that way.
fn with_target_tip(mut error: clap::Error) -> clap::Error {
    if let (ErrorKind::UnknownArgument, Some(ContextValue::String(word))) =
        (error.kind(), error.get(ContextKind::InvalidArg))
        && !word.starts_with('-')
        && !std::env::args_os().any(|it| it.as_encoded_bytes().starts_with(b"--target"))
        && matches!(subcommand().as_deref(), Some("forward" | "stdio" | "doctor"))
    {
        let tip = format!("if that is the target, write '--target {word}'");
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

/// A shell's completion script. It runs this binary for each word, so that it can offer the user's own names.
pub fn completions(shell: Shell) -> Vec<u8> {
    const PROGRAM: &str = "ssm-tunnel";
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let completer =
        shells.completer(&shell.to_string()).expect("the library completes in each of its shells");
    completer
        .write_registration(COMPLETION_VARIABLE, PROGRAM, PROGRAM, PROGRAM, &mut script)
        .expect("it is in memory");
    if shell == Shell::Zsh {
        // From a file in `fpath`, the script is first run by the very Tab that it has to answer.
        script.extend(b"[[ $funcstack[1] != _ssm-tunnel ]] || $_comps[ssm-tunnel]\n");
    }
    script
}

/// Whether the command line, even if it is wrong, is for a command that exits with another program's status.
pub fn runs_a_program() -> bool {
    matches!(subcommand().as_deref(), Some("exec" | "shell"))
}

/// The command that the command line names, even if the rest is wrong.
fn subcommand() -> Option<String> {
    let matches = Cli::command().args_override_self(true).ignore_errors(true).try_get_matches();
    matches.ok()?.subcommand_name().map(Into::into)
}
