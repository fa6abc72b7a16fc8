//! `shell --all` on 200 nodes, and what `--account` adds to a start.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use harness::binary;
use ssm_sim::{ACCOUNT, TARGET, Target};

use crate::contender::Contender;
use crate::measures::{ROUND_TRIP_MS, ROUND_TRIPS};
use crate::round_trips::first_reply;
use crate::usage::peak_resident_kib;
use crate::{build, median, with_unit};

pub const WORD: &str = "Fleet";

const NODES: usize = 200;
/// The lines that each node writes in the run with a stalled reader, of 1,000 bytes each.
const LONG_OUTPUT: usize = 1000;
/// This is longer than all of the nodes take to start.
const STALL: Duration = Duration::from_secs(90);

pub fn print_table() {
    let ours = build(binary());
    println!("| `shell --all` on {NODES} nodes | Time | Peak memory |\n|---|--:|--:|");
    let long = format!("yes $(printf %0999d 0) | head -n {LONG_OUTPUT}");
    for (name, command, lines, stall) in [
        ("`echo`", "echo hello", 1, Duration::ZERO),
        ("1 MB from each, to a reader that first stalls for 90 s", &long, LONG_OUTPUT, STALL),
    ] {
        let (seconds, peak_mib) = on_every_node(ours, command, lines, stall);
        println!("| {name} | {} | {} |", with_unit(seconds, "s"), with_unit(peak_mib, "MiB"));
    }

    println!("\n| To the first reply | No flag | `--account` |\n|---|--:|--:|");
    for (name, target) in [("From a name", "bastion"), ("From an id", TARGET)] {
        let measure = |flags: &str| first_reply(ours, &format!("{target} {flags}"), |_| unreachable!());
        let (plain, checked) =
            (0..11).map(|_| (measure(""), measure(&format!("--account {ACCOUNT}")))).unzip();
        let [plain, checked] = [plain, checked].map(|values| with_unit(median(values), ROUND_TRIPS));
        println!("| {name} | {plain} | {checked} |");
    }
}

/// Runs a command that writes `lines` on each node, and returns the seconds and the MiB that it took.
fn on_every_node(ours: Contender, command: &str, lines: usize, stall: Duration) -> (f64, f64) {
    let rig = ours.rig(ROUND_TRIP_MS);
    rig.sim.set(|settings| settings.pty_delay = Duration::from_secs(1));
    for number in 0..NODES {
        let node = Target::new(&format!("i-{number:017x}"));
        rig.sim.add_target(node.tag("Name", &format!("web-{number}")).tag("Role", "web"));
    }
    let start = Instant::now();
    let mut shell = ours.command(&rig, "-q shell --all -n tag:Role=web");
    let mut child = shell.arg(command).stdout(Stdio::piped()).spawn().unwrap();
    let stdout = BufReader::new(child.stdout.take().unwrap());
    let reader = thread::spawn(move || {
        sleep(stall);
        stdout.lines().count()
    });
    let mut peak_kib = 0;
    while child.try_wait().unwrap().is_none() {
        peak_kib = peak_kib.max(peak_resident_kib(child.id()));
        sleep(Duration::from_millis(50));
    }
    assert!(child.wait().unwrap().success());
    assert_eq!(reader.join().unwrap(), NODES * lines);
    (start.elapsed().as_secs_f64(), peak_kib as f64 / 1024.0)
}
