//! `exec`: what the command is given, and how it ends.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use harness::{Rig, Run, Signal, Terminal, assert_echoes, connect, random_bytes};
use nix::sys::signal::killpg;
use nix::unistd::Pid;
use ssm_sim::{Action, Fault, TARGET, servers};

const ROLE: &str = "arn:aws:iam::123456789012:role/deploy";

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
fn the_command_finds_each_tunnel_in_its_environment_and_its_status_is_ours() {
    let rig = Rig::start();
    let [one, two] =
        ["one\n", "two\n"].map(|name| servers::serve(move |mut it| it.write_all(name.as_bytes())));
    rig.sim.map_host("one.internal", one.addr());
    rig.sim.map_host("two.internal", two.addr());
    let script = "for suffix in '' _1 _2; do
            host=SSM_TUNNEL_HOST$suffix port=SSM_TUNNEL_PORT$suffix
            cat </dev/tcp/${!host}/${!port}
        done; cat; exit 42";
    let finished = exec(&rig, "--remote-host one.internal --port 5432 -L 0:two.internal:1", script)
        .feed("stdin")
        .exits(42, &[]);
    assert_eq!((finished.text().as_str(), finished.stderr.as_str()), ("one\none\ntwo\nstdin", ""));
    assert!(rig.sim.sessions().iter().all(|session| session.is_ended() && session.terminate_call));
}

#[test]
fn placeholders_are_replaced_and_all_other_text_is_left_alone() {
    let rig = Rig::start();
    let mut command = exec(&rig, "--port 5432 --bind 0.0.0.0", r#"printf '%s\n' "$SSM_TUNNEL_PORT" "$@""#);
    command.args([
        "bash",
        "{host}:{port}/{port_1}",
        "${port} ${{host}}",
        "{{port}}",
        r#"{"p":{port}}"#,
        "{other} {port_2} {",
    ]);
    let stdout = command.arg(OsStr::from_bytes(b"\xff{host}")).run().succeeds().stdout;
    let port = String::from_utf8_lossy(&stdout).lines().next().unwrap().to_owned();
    assert_ne!(port, "5432", "a free port is the default");
    let text = format!(
        "{port}\n127.0.0.1:{port}/{port}\n${{port}} ${{{{host}}}}\n{{port}}\n{{\"p\":{port}}}\n{{other}} {{port_2}} {{\n"
    );
    assert_eq!(stdout, [text.as_bytes(), b"\xff127.0.0.1\n"].concat());
}

#[test]
fn what_the_command_wrote_before_it_exited_is_delivered() {
    let rig = Rig::start();
    let (sender, received) = std::sync::mpsc::channel();
    let sink = servers::serve(move |mut stream| {
        let mut data = Vec::new();
        let _ = stream.read_to_end(&mut data);
        sender.send(data).map_err(std::io::Error::other)
    });
    for len in [1, 1_000_000] {
        let data = random_bytes(1, len);
        let arguments = format!("--port {} --linger 300ms", sink.port());
        exec(&rig, &arguments, "cat >/dev/tcp/{host}/{port}").feed(data.clone()).succeeds();
        assert!(received.recv_timeout(harness::PATIENCE).unwrap() == data);
    }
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

#[test]
fn our_own_failures_are_255_and_the_command_does_not_run() {
    let rig = Rig::start();
    for (arguments, complaint) in [
        (format!("--target {TARGET} --port 1 -- no-such-program"), "can't run no-such-program"),
        (format!("--target {TARGET} --port 99999 -- echo ran"), "not a port"),
        (format!("--target {TARGET} -- echo ran"), "nothing to forward"),
        ("--port 1 -- echo ran".into(), "--target"),
        ("--target i-0000000000000000f --port 1 -- echo ran".into(), "not connected"),
    ] {
        assert_eq!(rig.tunnel(&format!("exec {arguments}")).run().exits(255, &[complaint]).text(), "");
    }
    assert!(rig.sim.view().all_ended());
}

#[test]
fn exported_credentials_are_the_roles_and_need_no_target() {
    let rig = Rig::start();
    let mut command =
        rig.tunnel(&format!("exec --role-arn {ROLE} --export-credentials --region eu-west-1 --"));
    command.args([
        "sh",
        "-c",
        r#"test -z "$AWS_PROFILE" && test "$AWS_DEFAULT_REGION" = eu-west-1 && exec "$@""#,
        "sh",
    ]);
    command.arg(harness::binary()).args(["eks", "get-token", "--cluster-name", "prod"]);
    let credential = command.env("AWS_PROFILE", "default").run().succeeds().json();
    let identity = rig.sim.verify_eks_token(credential["status"]["token"].as_str().unwrap(), "prod").unwrap();
    assert_eq!(identity.role_arn.as_deref(), Some(ROLE));
    assert!(rig.sim.sessions().is_empty());
}

#[test]
fn a_role_that_is_denied_never_leaves_the_command_with_the_callers_keys() {
    let rig = Rig::start();
    rig.sim.fault(Action::AssumeRole, Fault::Deny);
    let finished = rig.tunnel(&format!("exec --role-arn {ROLE} --export-credentials -- echo ran")).run();
    assert_eq!(finished.exits(255, &[ROLE, "sts:AssumeRole"]).text(), "");
}
