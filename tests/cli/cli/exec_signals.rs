//! `exec` and signals, which must reach the command once and leave the tunnel up.

use std::process::Command;

use harness::{Rig, Run, Signal, Terminal, assert_echoes, connect};
use nix::sys::signal::killpg;
use nix::unistd::Pid;
use ssm_sim::{TARGET, servers};

/// Says `ready PORT`, then names each signal that it gets, and exits on SIGUSR1 or SIGTERM. It is for `sh`,
/// because bash can lose a SIGINT that comes while it is handling another.
const LISTENER: &str = r#"exec sh -c '
    for name in INT HUP; do trap "echo got $name" $name; done
    trap "echo finished; exit 3" USR1
    trap "exit 4" TERM
    echo "ready $SSM_TUNNEL_PORT"
    while :; do sleep 0.02; done'"#;

fn exec(rig: &Rig, arguments: &str, script: &str) -> Command {
    let mut command = rig.tunnel(&format!("exec --target {TARGET} {arguments} -- bash -c"));
    command.arg(script);
    command
}

#[test]
fn with_no_terminal_each_signal_arrives_once_and_the_tunnel_stays() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let mut process = Terminal::start_without(&mut exec(&rig, &format!("--port {}", echo.port()), LISTENER));
    let port = process.stdout_line()["ready ".len()..].parse().unwrap();
    for signal in [Signal::SIGINT, Signal::SIGHUP] {
        process.signal(signal);
        assert_eq!(process.stdout_line(), format!("got {}", &signal.as_str()[3..]));
        killpg(Pid::from_raw(process.id() as i32), signal).unwrap();
        assert_eq!(process.stdout_line(), format!("got {}", &signal.as_str()[3..]));
    }
    assert_echoes(&connect(port), b"still up");
    assert_eq!(process.stop().exits(4, &[]).text(), "");
    assert!(rig.sim.view().all_ended());
}

#[test]
fn on_a_terminal_ctrl_c_arrives_once_and_the_tunnel_stays() {
    let (rig, echo, terminal) = (Rig::start(), servers::echo(), Terminal::open());
    let mut process = terminal.start(&mut exec(&rig, &format!("--port {}", echo.port()), LISTENER));
    terminal.expect("ready ");
    let port = terminal.expect("\r\n").parse().unwrap();
    for _ in 0..2 {
        terminal.type_in("\x03");
        terminal.expect("got INT");
        assert_echoes(&connect(port), b"still up");
    }
    process.signal(Signal::SIGINT);
    terminal.expect("got INT");
    process.signal(Signal::SIGUSR1);
    assert_eq!(terminal.expect("finished").trim(), "");
    process.wait().exits(3, &[]);
}

#[test]
fn a_command_killed_by_a_signal_gives_the_shells_status() {
    exec(&Rig::start(), "--port 1", "kill -KILL $$").run().exits(137, &[]);
}
