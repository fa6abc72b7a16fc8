//! Warns of flags that were given, and that the command has no use for.
//!
//! They are not refused, because scripts, aliases and kubeconfigs pass them. A tunnel's own settings, which a saved
//! tunnel can have too, are checked as its spec is made.

use std::collections::BTreeSet;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use tracing::warn;

use super::commands::Command;
use crate::aws::net::is_loopback;
use crate::cli::commands::doctor::DoctorArgs;
use crate::cli::commands::eks::EksCommand;
use crate::cli::commands::exec::ExecArgs;
use crate::cli::commands::terraform::TerraformCommand;
use crate::cli::flags::GlobalArgs;
use crate::tunnel::Via;
use crate::tunnel::settings::{ListenArgs, SessionArgs};

const ACCOUNT_AND_ROLE: &[&str] =
    &["account", "role-arn", "external-id", "role-session-name", "source-identity"];
const WAY_TO_AWS: &[&str] = &["region", "endpoint-url", "ca-bundle"];
const NO_TARGET: &str = "without --target";

/// The long names of the flags on the command line that have not been warned of.
#[derive(Debug, Clone, Default)]
pub struct GivenFlags(BTreeSet<String>);

impl GivenFlags {
    pub(super) fn of(mut command: &clap::Command, mut matches: &ArgMatches) -> Self {
        // The innermost command has the global flags too.
        while let Some((name, inner)) = matches.subcommand() {
            command = command.find_subcommand(name).expect("it has just been parsed");
            matches = inner;
        }
        let mut given = BTreeSet::new();
        for flag in command.get_arguments() {
            if matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine) {
                given.extend(flag.get_long().map(String::from));
            }
        }
        Self(given)
    }

    pub fn warn_of_unused(mut self, command: &Command, global: &GlobalArgs) {
        self.check_own_flags(command);
        self.check_identity(command);
        self.check_endpoint(command, global);
        self.check_output(command);
        self.unused(
            &["cli-connect-timeout", "cli-read-timeout"],
            "here, where each step has its own time limit",
        );
        self.unused(&["cli-error-format"], "here, where errors are always plain text");
        if global.quiet {
            self.unused(&["verbose", "debug"], "with --quiet");
        }
    }

    fn check_own_flags(&mut self, command: &Command) {
        match command {
            Command::Forward(args) => {
                self.check_bind(&args.tunnel.listen);
                if !args.tunnel.login.rds_login {
                    self.unused(&["rds-user", "rds-engine"], "without --rds-login");
                }
            }
            Command::Exec(args) => self.check_exec(args),
            Command::Doctor(args) => self.check_doctor(args),
            Command::Stdio(args) if args.key.push_key.is_none() => {
                self.unused(&["user"], "without --push-key")
            }
            Command::Shell(args) if args.document.is_some() => {
                self.unused(&["tty"], "with --document, which decides whether there is a pty");
            }
            Command::Up(args) if args.list => {
                self.unused(&[&["idle-timeout"], ACCOUNT_AND_ROLE, WAY_TO_AWS].concat(), "with --list");
            }
            Command::Stop(args) if args.all => {
                self.unused(&["config"], "with --all, which stops the tunnels of every file");
            }
            Command::Eks(EksCommand::GetToken(args)) if args.tunnel.session.node.target.is_none() => {
                self.session_flags_unused();
            }
            Command::Eks(EksCommand::UpdateKubeconfig(args)) if args.target.is_none() => {
                self.session_flags_unused();
                self.unused(&["local-port", "tunnel-role-arn", "idle-timeout"], NO_TARGET);
            }
            _ => {}
        }
    }

    fn check_exec(&mut self, ExecArgs { saved, tunnel, export_credentials, .. }: &ExecArgs) {
        if !saved.is_empty() {
            return;
        }
        if tunnel.login.rds_user.is_none() {
            self.unused(&["rds-engine"], "without --rds-user");
        }
        if tunnel.listen.has_destination() {
            self.check_bind(&tunnel.listen);
        } else if *export_credentials && tunnel.session.node.target.is_none() {
            self.session_flags_unused();
            self.unused(&["bind", "allow-from", "route", "max-sessions", "sessions", "json"], NO_TARGET);
        }
    }

    fn check_bind(&mut self, listen: &ListenArgs) {
        let is_used = listen.port.is_some()
            || listen.rds.is_some()
            || listen.forwards.iter().any(|forward| forward.bind.is_none())
            || listen.proxy.as_ref().is_some_and(|proxy| proxy.bind.is_none());
        if listen.has_destination() && !is_used {
            self.unused(&["bind"], "here, where each -L and -D has an address of its own");
        }
    }

    fn check_doctor(&mut self, args: &DoctorArgs) {
        self.unused(&["linger", "no-keepalive"], "on `doctor`, which carries no connection");
        if args.saved.is_some() {
            return self.unused(&["remote-host"], "with --tunnel");
        }
        if args.session.node.target.is_none() && args.rds.is_none() {
            // That one still chooses which API is checked.
            self.0.remove("via");
            self.session_flags_unused();
        }
        if args.port.is_none() && args.rds.is_none() {
            self.unused(&["timeout"], "without --port");
        }
    }

    fn check_identity(&mut self, command: &Command) {
        let all = [&["profile"], ACCOUNT_AND_ROLE, WAY_TO_AWS].concat();
        if matches!(command, Command::Env(_)) {
            self.0.remove("account");
        }
        match command {
            Command::Status(_) | Command::Logs(_) | Command::Env(_) | Command::Stop(_) => {
                self.unused(&all, "on this command, which covers the tunnels of every profile and region");
            }
            Command::Trust(_)
            | Command::Completions(_)
            | Command::Connector(_)
            | Command::Plugin(_)
            | Command::Terraform(TerraformCommand::Install(_)) => {
                self.unused(&all, "on this command, which doesn't call AWS");
            }
            Command::Login(args) if args.start_url.is_some() => self.unused(ACCOUNT_AND_ROLE, "on a login"),
            Command::Login(_) | Command::Logout(_) => {
                self.unused(&[ACCOUNT_AND_ROLE, &["region"]].concat(), "on a login")
            }
            _ => {}
        }
    }

    fn check_endpoint(&mut self, command: &Command, global: &GlobalArgs) {
        let uses_sessions =
            |args: &SessionArgs| !matches!(args.transport.resolve(), Ok(Via::InstanceConnect(_)));
        let calls_it = match command {
            Command::Forward(args) => uses_sessions(&args.tunnel.session),
            Command::Exec(args) => uses_sessions(&args.tunnel.session),
            Command::Stdio(args) => uses_sessions(&args.session),
            Command::Doctor(args) => uses_sessions(&args.session),
            Command::Eks(EksCommand::GetToken(args)) => {
                args.tunnel.session.node.target.is_some() && uses_sessions(&args.tunnel.session)
            }
            Command::Login(_) | Command::Logout(_) | Command::Rds(_) => false,
            _ => true,
        };
        // One on loopback is taken for an emulator of every service.
        let url = global.identity.endpoint_url.as_deref().and_then(|url| url::Url::parse(url).ok());
        let is_emulator = url.is_some_and(|url| url.host_str().is_some_and(is_loopback));
        if !calls_it && !is_emulator {
            self.unused(&["endpoint-url"], "here, where Systems Manager is not called");
        }
    }

    fn check_output(&mut self, command: &Command) {
        // The AWS CLI's own commands of these names make no more use of it than ours do.
        if !matches!(command, Command::Eks(_) | Command::Rds(_) | Command::Login(_) | Command::Logout(_)) {
            self.unused(&["output"], "on this command; those that can print JSON take --json");
        }
    }

    /// Warns of each flag of a session that was given, for a command with no target.
    fn session_flags_unused(&mut self) {
        let group = SessionArgs::augment_args(clap::Command::default());
        let flags: Vec<_> = group.get_arguments().filter_map(clap::Arg::get_long).collect();
        self.unused(&flags, NO_TARGET);
    }

    /// Warns of each of `flags` that was given. `circumstance` ends the sentence.
    fn unused(&mut self, flags: &[&str], circumstance: &str) {
        for &flag in flags {
            if self.0.remove(flag) {
                warn!("--{flag} has no effect {circumstance}");
            }
        }
    }
}
