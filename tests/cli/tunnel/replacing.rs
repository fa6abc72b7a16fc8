//! A forward outlives its sessions, and sits out a target that isn't ready.

use std::io::Write;
use std::time::Duration;

use harness::{Forward, Rig, Run, assert_echoes, assert_reset};
use ssm_sim::{Action, Fault, TARGET, Target, servers};

#[test]
fn a_session_that_times_out_resets_its_connections_and_the_next_connection_replaces_it() {
    let rig = Rig::start();
    let echo = servers::echo();
    let mut forward = rig.forward(&format!("--port {} --no-keepalive", echo.port()));
    let connection = forward.connect();
    assert_echoes(&connection, b"hello");
    rig.sim.set(|settings| settings.idle_timeout = Duration::ZERO);
    assert_reset(&connection);
    forward.process.wait_for_stderr("timed out due to inactivity");

    rig.sim.set(|settings| settings.idle_timeout = Duration::MAX);
    assert_echoes(&forward.connect(), b"and again");
    forward.process.stop().succeeds();
    assert_eq!(rig.sim.view().count(Action::StartSession), 2);
}

#[test]
fn wait_sits_out_a_target_that_is_still_booting() {
    let (rig, echo) = (Rig::start(), servers::echo());
    rig.sim.add_target(Target::new(TARGET).offline());
    let common = format!("--target {TARGET} --port {} --wait 5m", echo.port());
    let mut forward = rig.tunnel(&format!("forward {common} --local-port 0 --json")).start();
    let mut stdio = rig.tunnel(&format!("stdio {common}")).start();
    let mut stdin = stdio.take_stdin();
    stdin.write_all(b"hello\n").unwrap();
    forward.wait_for_stderr("Waiting");
    stdio.wait_for_stderr("Waiting");

    rig.sim.add_target(Target::new(TARGET));
    assert_eq!(stdio.stdout_line(), "hello");
    let report = serde_json::from_str(&forward.stdout_line()).unwrap();
    assert_echoes(&Forward { process: forward, report }.connect(), b"hello");
}

#[test]
fn wait_runs_out_with_exit_4_and_does_not_sit_out_a_denial() {
    let rig = Rig::start();
    rig.sim.add_target(Target::new(TARGET).offline());
    let run = |wait| rig.tunnel(&format!("forward --target {TARGET} --port 80 --json --wait {wait}")).run();
    assert_eq!(run("1s").exits(4, &[TARGET, "is not connected"]).text(), "");

    rig.sim.fault(Action::StartSession, Fault::Deny);
    run("1h").exits(3, &["ssm:StartSession"]);
}
