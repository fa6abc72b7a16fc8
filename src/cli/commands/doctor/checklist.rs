//! The checks, and the line that each one prints.

use std::fmt::Display;

use anyhow::Result;

use crate::base::failure::Failure;
use crate::base::report::{print, printable};

/// One step on the way to a destination, which prints one line.
#[derive(Clone, Copy)]
pub struct Check {
    name: &'static str,
    /// The advice for a failure that brings no hint of its own.
    fix: &'static str,
}

pub const TRANSPARENT: Check = Check { name: "transparent", fix: "use -D for a proxy" };
pub const CONFIG: Check = Check { name: "config", fix: "correct that setting, or choose another --profile" };
pub const CREDENTIALS: Check =
    Check { name: "credentials", fix: "log in again, or choose another --profile" };
pub const REGION: Check = Check { name: "region", fix: "pass --region" };
pub const PROXY: Check =
    Check { name: "proxy", fix: "check HTTPS_PROXY, NO_PROXY and any endpoint settings" };
pub const API: Check = Check { name: "api", fix: "check the network, the region and any endpoint settings" };
pub const IDENTITY: Check = Check { name: "identity", fix: "check the way to STS" };
pub const DATABASE: Check = Check { name: "database", fix: "check the way to RDS" };
pub const TARGET: Check = Check { name: "target", fix: "check the target, the region and the account" };
pub const ENDPOINT: Check = Check { name: "endpoint", fix: "check the VPC's Instance Connect Endpoint" };
pub const EXEC: Check = Check { name: "exec", fix: "check the task, and the way to ECS" };
pub const SESSION: Check = Check { name: "session", fix: "check the document's name and its parameters" };
pub const WEBSOCKET: Check =
    Check { name: "websocket", fix: "check that the network allows websockets to AWS" };
pub const RESUME: Check = Check { name: "resume", fix: "allow ssm:ResumeSession on your own sessions" };
pub const CONNECTOR: Check = Check { name: "connector", fix: "check the connector on the target" };
pub const DESTINATION: Check = Check { name: "destination", fix: "check the host and the port" };
pub const FIREWALL: Check = Check { name: "firewall", fix: "add that rule" };

impl Check {
    pub fn passed(self, detail: impl Display) -> Result<()> {
        line("ok", self.name, detail)
    }

    /// Prints that the check found no fault, but proved nothing.
    pub fn unsure(self, detail: impl Display) -> Result<()> {
        line("?", self.name, detail)
    }

    /// Prints a fault that a tunnel can start with, and its fix.
    pub fn warned(self, failure: Failure) -> Result<()> {
        self.print_fault("warn", &failure)
    }

    pub fn skipped(self, detail: impl Display) -> Result<()> {
        line("-", self.name, detail)
    }

    /// Passes a success on. A failure is printed with its fix, and becomes an error with the same exit code.
    pub fn require<T>(self, outcome: Result<T, Failure>) -> Result<T> {
        let failure = match outcome {
            Ok(value) => return Ok(value),
            Err(failure) => failure,
        };
        self.print_fault("FAIL", &failure)?;
        Err(failure.kind.because(format!("the {} check failed", self.name)).into())
    }

    fn print_fault(self, mark: &str, failure: &Failure) -> Result<()> {
        line(mark, self.name, failure)?;
        line("", "fix", failure.advice().as_deref().unwrap_or(self.fix))
    }
}

fn line(mark: &str, name: &str, detail: impl Display) -> Result<()> {
    let start = format!("{mark:<6}{name:<13}");
    let detail = printable(&detail.to_string()).replace('\n', &format!("\n{}", " ".repeat(start.len())));
    print(format!("{start}{detail}\n"))
}
