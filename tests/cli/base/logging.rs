//! Stderr that is stuck, slow or flooded.

use std::process::{Command, Stdio};

use harness::{
    FullPipe, Process, Rig, Run, Signal, assert_echoes, assert_reset, connect, eventually, random_bytes,
};
use serde_json::{Value, json};
use ssm_sim::{ACCESS_KEY, Action, Endpoint, Fault, SECRET_KEY, TARGET, Target, View, servers};

fn start(command: &mut Command, stderr: &FullPipe) -> Process {
    let process =
        Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.writer()));
    // Otherwise `command` would hold the pipe open.
    command.stderr(Stdio::null());
    process
}

fn forward(rig: &Rig, port: u16, arguments: &str) -> Command {
    rig.tunnel(&format!("forward --target {TARGET} --local-port 0 --json --port {port} {arguments}"))
}

fn local_port(process: &mut Process) -> u16 {
    let report: Value = serde_json::from_str(&process.stdout_line()).unwrap();
    serde_json::from_value(report["local_port"].clone()).unwrap()
}

/// How often the line with `text` was logged: the times that it was shown, and those that were only counted.
fn shown_and_left_out(stderr: &str, text: &str) -> (usize, usize) {
    let count = |line: &str| line.split_once("left out ")?.1.split(' ').next()?.parse::<usize>().ok();
    let counts: Vec<_> = stderr.lines().filter(|line| line.contains(text)).map(count).collect();
    (counts.iter().filter(|count| count.is_none()).count(), counts.iter().flatten().sum())
}

#[test]
fn a_stuck_stderr_stops_neither_the_tunnel_nor_a_signal() {
    for verbosity in ["", "-vv"] {
        let (rig, echo, stderr) = (Rig::start(), servers::echo(), FullPipe::open());
        let mut process = start(&mut forward(&rig, echo.port(), verbosity), &stderr);
        let connection = connect(local_port(&mut process));
        rig.sim.all_sessions().cut();
        assert_echoes(&connection, &random_bytes(1, 100_000));
        process.stop().succeeds();
        assert!(rig.sim.view().all_ended());
    }
}

#[test]
fn a_stuck_stderr_does_not_stop_a_failure_from_exiting() {
    let (rig, stderr) = (Rig::start(), FullPipe::open());
    rig.sim.add_target(Target::new(TARGET).offline());
    let failures = [("", 4), ("--no-such-flag", 2)];
    for (mut process, code) in
        failures.map(|(flag, code)| (start(&mut forward(&rig, 80, flag), &stderr), code))
    {
        process.wait().exits(code, &[]);
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be made to panic")]
fn a_stuck_stderr_does_not_stop_a_panic_from_ending_the_session() {
    let (rig, echo, stderr) = (Rig::start(), servers::echo(), FullPipe::open());
    start(forward(&rig, echo.port(), "-q").env("SSM_TUNNEL_TEST_PANIC", "1"), &stderr).wait().exits(1, &[]);
    rig.sim.wait_for("the session to end", View::all_ended);
}

#[test]
fn dropped_lines_are_counted_and_verbose_ones_go_first() {
    let (rig, echo, stderr) = (Rig::start(), servers::echo(), FullPipe::open());
    let mut process = start(&mut forward(&rig, echo.port(), "-vv"), &stderr);
    let connection = connect(local_port(&mut process));
    assert_echoes(&connection, &random_bytes(1, 3_000_000));
    rig.sim.all_sessions().end("An administrator ended it.");
    assert_reset(&connection);

    let before = stderr.read_until("warning: reset a connection");
    let dropped =
        |line: &str| line.strip_prefix("warning: dropped ")?.split(' ').next()?.parse::<usize>().ok();
    let (dropped, shown) = (before.lines().filter_map(dropped).sum::<usize>(), before.lines().count());
    assert!(before.len() < 300_000, "{} bytes were queued", before.len());
    // At least one line is logged for each kilobyte, each way.
    assert!(dropped > 0 && dropped + shown > 5800, "{dropped} dropped and {shown} shown");
}

#[test]
fn a_slow_reader_gets_the_final_error() {
    let (rig, stderr) = (Rig::start(), FullPipe::open());
    rig.sim.fault(Action::StartSession, Fault::Deny);
    let mut process = start(&mut forward(&rig, 80, ""), &stderr);
    stderr.read_slowly_until(|| !process.is_running());
    process.wait().exits(3, &[]);
    assert!(stderr.read_until("ssm:StartSession").starts_with("error: "));
}

#[test]
fn a_slow_reader_gets_what_was_queued_before_a_second_ctrl_c() {
    let (rig, echo, stderr) = (Rig::start(), servers::echo(), FullPipe::open());
    rig.sim.fault(Action::TerminateSession, Fault::Hang);
    let mut process = start(&mut forward(&rig, echo.port(), ""), &stderr);
    let port = local_port(&mut process);
    process.signal(Signal::SIGINT);
    rig.sim.wait_for("the clean-up", |view| view.count(Action::TerminateSession) > 0);
    process.signal(Signal::SIGINT);
    stderr.read_slowly_until(|| !process.is_running());
    stderr.read_until(&format!("Forwarding 127.0.0.1:{port}"));
}

#[test]
#[cfg(unix)]
fn a_stderr_that_refuses_to_block_loses_nothing() {
    let (rig, echo, stderr) = (Rig::start(), servers::echo(), FullPipe::open().non_blocking());
    let mut process = start(&mut forward(&rig, echo.port(), ""), &stderr);
    let port = local_port(&mut process);
    assert_echoes(&connect(port), b"hello");
    stderr.read_until(&format!("Forwarding 127.0.0.1:{port}"));
}

#[test]
fn a_slow_reader_gets_its_lines_before_a_tunnel_detaches() {
    let (rig, echo, stderr) = (Rig::start(), servers::echo(), FullPipe::open());
    let mut process = start(&mut forward(&rig, echo.port(), "--detach"), &stderr);
    stderr.read_slowly_until(|| !process.is_running());
    process.wait().succeeds();
    assert!(stderr.read_until("Running in the background").starts_with("Forwarding "));
    assert_eq!(std::fs::read(rig.status()[0]["log"].as_str().unwrap()).unwrap(), b"");
}

#[test]
fn a_tunnel_that_detaches_from_a_stuck_stderr_writes_its_log() {
    let (rig, closed, stderr) = (Rig::start(), servers::closed_port(), FullPipe::open());
    let mut process = start(&mut forward(&rig, closed.port(), "--detach"), &stderr);
    let port = local_port(&mut process);
    process.wait().succeeds();
    assert_reset(&connect(port));
    let path = rig.status()[0]["log"].as_str().unwrap().to_owned();
    eventually("the warning", || std::fs::read_to_string(&path).unwrap().contains("refused").then_some(()));
}

#[test]
fn another_program_starts_only_once_our_lines_are_written() {
    let rig = Rig::start();
    let keys = json!({ "Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY });
    rig.write("keys.json", keys.to_string());
    rig.write(
        ".aws/config",
        "[profile helper]\ncredential_process = stand-in touch started print-file keys.json\n",
    );
    for arguments in ["-- stand-in touch started", "--profile helper -- true"] {
        let (stderr, started) = (FullPipe::open(), rig.home().join("started"));
        let mut process =
            start(&mut rig.tunnel(&format!("exec -v --export-credentials {arguments}")), &stderr);
        stderr.read_slowly_until(|| started.exists());
        process.kill();
        process.wait();
        stderr.read_until("getting credentials");
        std::fs::remove_file(started).unwrap();
    }
}

#[test]
#[cfg(target_os = "linux")] // On macOS, no process can exit until its terminal has taken its output.
fn a_prompt_on_a_stopped_terminal_does_not_hold_up_a_signal() {
    let (rig, terminal) = (Rig::start(), harness::Terminal::open());
    let role = "role_arn = arn:aws:iam::123456789012:role/admin\nmfa_serial = phone-1234";
    let keys = json!({ "Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY });
    rig.write("keys.sh", format!("echo '{keys}'"));
    rig.write(
        ".aws/config",
        format!(
            "[profile base]\ncredential_process = sh keys.sh\n[profile first]\nsource_profile = base\n\
             role_arn = arn:aws:iam::123456789012:role/first\n[profile admin]\nsource_profile = first\n{role}\n"
        ),
    );
    terminal.stop_output();
    let mut process = terminal.start_piped(&mut forward(&rig, 80, "--profile admin"));
    // The first role is cached just before the prompt.
    eventually("the first role", || rig.home().join(".aws/cli/cache").exists().then_some(()));
    process.stop().succeeds();
}

#[test]
fn a_warning_that_repeats_is_counted_at_exit() {
    let (rig, closed) = (Rig::start(), servers::closed_port());
    let mut forward = rig.forward(&format!("--port {} -q", closed.port()));
    let connections: Vec<_> = (0..100).map(|_| forward.connect()).collect();
    for connection in &connections {
        assert_reset(connection);
    }
    let stderr = forward.process.stop().succeeds().stderr;
    let (shown, left_out) = shown_and_left_out(&stderr, "reset a connection");
    assert!(shown < 10 && shown + left_out == 100, "{stderr}");
}

#[test]
fn a_status_line_that_repeats_is_counted() {
    let rig = Rig::start();
    let sink = servers::serve(|mut stream| std::io::copy(&mut stream, &mut std::io::sink()).map(drop));
    let mut forward = rig.forward(&format!("--port {} --linger 50ms", sink.port()));
    let connections: Vec<_> = (0..100).map(|_| forward.connect()).collect();
    for mut connection in &connections {
        std::io::Write::write_all(&mut connection, b"hello").unwrap();
        connection.shutdown(std::net::Shutdown::Write).unwrap();
    }
    for connection in connections {
        assert_eq!(std::io::read_to_string(connection).unwrap(), "");
    }
    let stderr = forward.process.stop().succeeds().stderr;
    let (shown, left_out) = shown_and_left_out(&stderr, "--linger");
    assert!(shown < 30 && shown + left_out == 100, "{stderr}");
}

#[test]
fn the_lines_that_announce_many_forwards_are_all_shown() {
    let rig = Rig::start();
    // Instance Connect opens nothing until a client comes, where sixty sessions would wait for AWS's quota.
    rig.sim.add_endpoint(Endpoint::new("eice-1"));
    let forwards: Vec<_> = (1..=60).map(|port| format!("-L 0:localhost:{port}")).collect();
    let arguments = format!("forward --target {TARGET} --via instance-connect --json {}", forwards.join(" "));
    let mut process = rig.tunnel(&arguments).start();
    process.stdout_line();
    assert_eq!(process.stop().succeeds().stderr.matches("Forwarding ").count(), 60);
}

#[test]
fn a_stuck_stdout_stops_neither_the_tunnel_nor_a_signal() {
    let (rig, echo, stdout, port) = (Rig::start(), servers::echo(), FullPipe::open(), harness::free_port());
    let mut command =
        rig.tunnel(&format!("forward --target {TARGET} --json --port {} --local-port {port}", echo.port()));
    let mut process = Process::spawn(command.stdout(stdout.writer()).stderr(Stdio::piped()));
    process.wait_for_stderr("Forwarding");
    assert_echoes(&connect(port), b"hello");
    process.stop().succeeds();
    assert!(rig.sim.view().all_ended());
}
