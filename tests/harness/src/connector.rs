//! A connector on the simulator's target, whose own ports are this machine's.

use std::process::Command;

use serde_json::Value;

use crate::{Process, Run, binary};

/// A running `ssm-tunnel connector`.
pub struct Connector {
    pub process: Process,
    pub port: u16,
}

impl Connector {
    /// Starts one on a free port, with an `--allow` for each of the `rules`.
    #[track_caller]
    pub fn start(rules: &str) -> Self {
        Self::once_listening(Self::command(rules, 0).start())
    }

    /// The command for one. It has no home and no credentials.
    pub fn command(rules: &str, port: u16) -> Command {
        let mut command = Command::new(binary());
        command.env_clear().env("AWS_EC2_METADATA_DISABLED", "true");
        command.args(["connector", "--port", &port.to_string()]);
        command.args(rules.split_whitespace().flat_map(|rule| ["--allow", rule]));
        command
    }

    #[track_caller]
    pub fn once_listening(process: Process) -> Self {
        process.wait_for_stderr(" for tunnels to ");
        let stderr = process.stderr();
        let (address, _) = stderr.split_once(" for tunnels to ").unwrap();
        let (_, port) = address.rsplit_once(':').unwrap();
        Self { process, port: port.parse().unwrap() }
    }

    /// The flags with which a tunnel uses it.
    pub fn flags(&self) -> String {
        format!("--via connector --connector-port {}", self.port)
    }

    /// Waits for the next line of its log.
    #[track_caller]
    pub fn next_entry(&mut self) -> Value {
        serde_json::from_str(&self.process.stdout_line()).unwrap()
    }
}
