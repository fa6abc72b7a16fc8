//! A command that does nothing, from its start to its exit.

use std::process::Stdio;
use std::time::{Duration, Instant};

use ssm_sim::TARGET;

use crate::contender::Contender;
use crate::measures::{Measure, ROUND_TRIP_MS, lower};

pub const MEASURES: &[Measure] = &[lower("Command: `shell -- true`", "s", 7, run_true)];

fn run_true(contender: Contender) -> f64 {
    let rig = contender.rig(ROUND_TRIP_MS);
    rig.sim.set(|settings| settings.pty_delay = Duration::from_secs(1));
    let arguments = match contender {
        Contender::Aws => format!(
            "ssm start-session --target {TARGET} --document-name AWS-StartInteractiveCommand --parameters command=true"
        ),
        Contender::Ours(_) => format!("shell {TARGET} -- true"),
    };
    let mut command = contender.command(&rig, &arguments);
    let start = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    // AWS's plugin fails at the end of its input.
    let _stdin = child.stdin.take();
    assert!(child.wait().unwrap().success());
    start.elapsed().as_secs_f64()
}
