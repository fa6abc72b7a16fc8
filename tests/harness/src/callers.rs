//! A process in Terraform's place, for `terraform external` to belong to.

use std::process::Command;

use serde_json::Value;

use crate::{Process, Rig, binary, stand_in};

/// A caller that makes `query` `count` times at once, and then lives until it gets a line of input.
pub fn caller(rig: &Rig, query: &Value, count: usize) -> Command {
    rig.write("query.json", query.to_string());
    let mut command = rig.command(stand_in());
    for _ in 0..count {
        command.args(["from", "query.json", "start"]).arg(binary()).args(["terraform", "external", ";"]);
    }
    command.args(["join", "await-input"]);
    command
}

/// The port in the next answer that a caller gets.
#[track_caller]
pub fn answered_port(caller: &mut Process) -> u16 {
    let answer: Value = serde_json::from_str(&caller.stdout_line()).unwrap();
    answer["local_port"].as_str().unwrap().parse().unwrap()
}
