//! Commands and shells on the target.

#[cfg(unix)]
mod seat;

use std::process::Command;

#[cfg(unix)]
pub use seat::{Seat, settings};
use ssm_sim::TARGET;

use crate::Rig;

/// Words that a shell, a pty or a document's parameters could change.
pub const AWKWARD: &[&str] = &[
    "",
    " ",
    "two words",
    "it's",
    "\"",
    "\\",
    "a\\'b",
    "$HOME",
    "`id`",
    "$(id)",
    "*",
    "~",
    "#x",
    "a;b|c&",
    "a\nb",
    "\t",
    "a\rb",
    "\r",
    "line\r\n",
    "a\u{85}b\u{a0}c\u{2028}",
    "-t",
    "--",
    "é漢🦀",
    "{a,b}",
    "{{ssm:secret}}",
    "'{{ ssm:secret }}'",
    "{{{command}}}",
    "{{.Name}}",
];

pub fn shell(rig: &Rig, arguments: &str) -> Command {
    rig.tunnel(&format!("shell --target {TARGET} {arguments}"))
}

pub fn script(rig: &Rig, script: &str) -> Command {
    let mut command = shell(rig, "-- sh -c");
    command.arg(script);
    command
}

#[cfg(target_os = "linux")]
#[track_caller]
pub fn wait_until_gone(process_id: &str) {
    let is_alive =
        || std::fs::read_to_string(format!("/proc/{process_id}/stat")).is_ok_and(|it| !it.contains(") Z "));
    crate::eventually("the command to end", || (!is_alive()).then_some(()));
}
