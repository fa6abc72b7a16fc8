//! `shell -- CMD`. The simulator's target has this machine's tools, so these tests need Linux's.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use harness::copy::{Direction, Site, filtered_bytes};
use harness::shell::{AWKWARD, script, shell, wait_until_gone};
use harness::{FullPipe, Process, Rig, Run, Signal, Terminal, binary, eventually, random_bytes};
use ssm_sim::{Platform, TARGET, Target, servers};

#[test]
fn any_bytes_go_in_and_come_out_on_the_right_stream() {
    let rig = Rig::start();
    let input = [random_bytes(1, 200_000), filtered_bytes()].concat();
    let errors = rig.home().join("errors");
    let mut command = script(&rig, "tee /dev/stderr; exit 7");
    command.stdin(File::open(rig.write("input", &input)).unwrap()).stdout(Stdio::piped());
    let finished = Process::spawn(command.stderr(File::create(&errors).unwrap())).wait().exits(7, &[]);
    assert!(finished.stdout == input && fs::read(errors).unwrap() == input);
    assert!(rig.sim.view().all_ended());
}

#[test]
fn the_command_gets_its_arguments_and_no_terminal() {
    let rig = Rig::start();
    let expected: String = AWKWARD.iter().map(|word| format!("[{word}]")).collect();
    assert_eq!(shell(&rig, "-- printf [%s]").args(AWKWARD).run().succeeds().text(), expected);
    let finished =
        script(&rig, "test -t 0 || test -t 1 || test -t 2 || (: </dev/tty) 2>&- || echo $LANG$LC_ALL").run();
    assert_eq!((&*finished.text(), &*finished.stderr), ("C.UTF-8\n", ""));
    assert!(!rig.sim.sessions()[1].terminate_call);
}

#[test]
fn every_status_comes_back() {
    let rig = Rig::start();
    shell(&rig, "-- take").run().exits(127, &["take", "not found"]);
    script(&rig, "kill -9 $$").run().exits(137, &[]);
    assert_eq!(script(&rig, "(sleep 0.1; echo late) & exit 3").run().exits(3, &[]).text(), "late\n");
}

#[test]
fn a_reply_comes_before_the_input_ends() {
    let rig = Rig::start();
    let mut process = shell(&rig, "-- cat").start();
    let mut stdin = process.take_stdin();
    for line in ["one", "two"] {
        writeln!(stdin, "{line}").unwrap();
        assert_eq!(process.stdout_line(), line);
    }
    drop(stdin);
    process.wait().succeeds();
}

#[test]
fn a_command_may_leave_before_its_input_ends() {
    let rig = Rig::start();
    let mut process = shell(&rig, "-- head -n 1").start();
    let mut stdin = process.take_stdin();
    std::thread::spawn(move || while stdin.write_all(&b"y\n".repeat(1000)).is_ok() {});
    assert_eq!(process.wait().succeeds().text(), "y\n");
    assert!(rig.sim.view().all_ended());
}

#[test]
fn a_slow_reader_and_a_cut_link_lose_nothing() {
    let rig = Rig::start();
    rig.sim.set(|settings| settings.round_trip = Duration::from_millis(10));
    let (input, go) = (random_bytes(1, 300_000), rig.home().join("go"));
    let mut process = script(&rig, r#"until [ -e "$0" ]; do sleep 0.02; done; cat"#).arg(&go).start();
    let (mut stdin, written) = (process.take_stdin(), input.clone());
    std::thread::spawn(move || stdin.write_all(&written));
    rig.sim.wait_for("input to back up", |view| view.sessions.iter().any(|it| it.from_client.bytes > 65_536));
    rig.sim.all_sessions().cut();
    fs::write(go, "").unwrap();
    assert!(process.wait().succeeds().stdout == input);
}

#[test]
fn input_that_is_cut_short_never_looks_whole_to_the_command() {
    type End = fn(&Rig, &Process);
    let endings: [(End, _); 2] =
        [(|rig, _| rig.sim.all_sessions().end(""), 255), (|_, process| process.signal(Signal::SIGINT), 130)];
    for (end, code) in endings {
        let rig = Rig::start();
        let committed = rig.home().join("committed");
        let mut process = script(&rig, r#"read -r line; echo $$; cat; : >"$0""#).arg(&committed).start();
        let mut stdin = process.take_stdin();
        writeln!(stdin, "begin").unwrap();
        let id = process.stdout_line();
        end(&rig, &process);
        process.wait().exits(code, &[]);
        wait_until_gone(&id);
        assert!(!committed.exists());
    }
}

#[test]
fn input_that_cannot_be_read_is_not_success() {
    let rig = Rig::start();
    let mut command = shell(&rig, "-- cat");
    command.stdin(File::open(Path::new("/")).unwrap()).stderr(Stdio::piped());
    Process::spawn(&mut command).wait().exits(255, &["can't read stdin"]);
}

#[test]
fn a_command_that_is_not_reading_ends_with_its_session() {
    let rig = Rig::start();
    let mut process = script(&rig, "echo $$; exec sleep 600").start();
    let (id, mut stdin) = (process.stdout_line(), process.take_stdin());
    std::thread::spawn(move || stdin.write_all(&[0; 1 << 20]));
    rig.sim.wait_for("input to back up", |view| view.sessions[0].from_client.bytes > 140_000);
    process.stop().exits(143, &[]);
    wait_until_gone(&id);
}

#[test]
fn a_closed_stdout_ends_it_quietly() {
    let rig = Rig::start();
    let mut process = shell(&rig, "-- yes").start();
    drop(process.take_stdout());
    assert_eq!(process.wait().exits(141, &[]).stderr, "");
    assert!(rig.sim.view().all_ended());
}

#[test]
fn a_failure_of_the_targets_tools_is_not_success() {
    let site = Site::new(Direction::Up);
    site.uninstall("setsid");
    assert_eq!(shell(&site.rig, "-- cat").feed("whole").succeeds().text(), "whole");
    site.wrap("base64", r#"[ -e "$flags/checked" ] && exit 1; : >"$flags/checked""#);
    shell(&site.rig, "-i -- cat").feed("lost").exits(255, &["may not have finished"]);
    site.uninstall("base64");
    shell(&site.rig, "-i -- cat").run().exits(255, &[TARGET, "base64 is not installed"]);
    site.rig.sim.add_target(Target::new(TARGET).platform(Platform::Windows));
    shell(&site.rig, "-i -- cat").run().exits(255, &["runs Windows"]);
}

#[test]
fn an_old_dd_of_the_rust_coreutils_is_refused_or_passed_over() {
    let site = Site::new(Direction::Up);
    for version in ["dd 0.0.17", "dd (uutils coreutils) 0.2.2"] {
        site.wrap("dd", &format!("echo '{version}'; exit"));
        shell(&site.rig, "-- cat").feed("input").exits(255, &["uutils coreutils before 0.6.0"]);
    }
    site.install("gnudd", Path::new("/bin/dd"));
    assert_eq!(shell(&site.rig, "-- cat").feed("input").succeeds().text(), "input");
    site.uninstall("gnudd");
    site.wrap("dd", r#"[ "$1" != --version ] || { echo 'dd (uutils coreutils) 0.8.0'; exit; }"#);
    assert_eq!(shell(&site.rig, "-- cat").feed("input").succeeds().text(), "input");
}

#[test]
fn with_n_stdin_is_left_for_the_next_reader() {
    let rig = Rig::start();
    let mut caller = rig.command("sh");
    caller.args(["-c", r#""$0" shell "$1" -n -- wc -c; cat"#]).arg(binary()).arg(TARGET);
    assert_eq!(caller.feed("kept").succeeds().text(), "0\nkept");
}

#[test]
fn a_command_that_signals_its_own_group_loses_no_output() {
    let input = random_bytes(1, 100_000);
    let finished = script(&Rig::start(), "trap 'kill 0' EXIT; cat").feed(&*input).exits(143, &[]);
    assert!(finished.stdout == input);
    assert_eq!(finished.stderr, "");
}

#[test]
fn a_nohup_job_survives_a_normal_end() {
    let rig = Rig::start();
    let job =
        r#"nohup sh -c 'until [ -e "$0/go" ]; do sleep 0.02; done; : >"$0/done"' "$0" >/dev/null 2>&1 &"#;
    // Our stdin stays open, as a terminal does.
    shell(&rig, "-i -- sh -c").arg(job).arg(rig.home()).start().wait().succeeds();
    assert!(rig.sim.view().all_ended());
    rig.write("go", "");
    eventually("the job to finish", || rig.home().join("done").exists().then_some(()));
}

#[test]
fn input_goes_on_while_nobody_reads_the_output() {
    let rig = Rig::start();
    let input = random_bytes(1, 1 << 20);
    let mut process = shell(&rig, "-- cat").start();
    let mut stdin = process.take_stdin();
    let written = input.clone();
    let writer = std::thread::spawn(move || stdin.write_all(&written));
    eventually("the input to be taken", || writer.is_finished().then_some(()));
    assert!(process.wait().succeeds().stdout == input);
}

#[test]
fn non_blocking_streams_are_waited_on() {
    let rig = Rig::start();
    let echo = servers::echo();
    rig.sim.map_target_port(22, echo.addr());
    for mut command in [shell(&rig, "-i -- cat"), rig.tunnel(&format!("stdio --target {TARGET}"))] {
        let (mut ours, theirs) = UnixStream::pair().unwrap();
        theirs.set_nonblocking(true).unwrap();
        let stdout = FullPipe::open().non_blocking();
        command.stdin(OwnedFd::from(theirs)).stdout(stdout.writer()).stderr(Stdio::piped());
        let earlier = rig.sim.sessions().len();
        let _process = Process::spawn(&mut command);
        drop(command);
        rig.sim.wait_for("the session", |view| view.sessions.len() > earlier);
        // The echo is more than one write, so some of it meets the full pipe before all of it has been sent.
        let text = "x".repeat(100_000);
        writeln!(ours, "{text}end").unwrap();
        rig.sim.wait_for("the echo", |view| view.sessions[earlier].from_agent.bytes > 100_000);
        assert!(stdout.read_until("end") == text);
    }
}

#[test]
fn a_job_in_the_background_leaves_the_terminal_alone() {
    let rig = Rig::start();
    let terminal = Terminal::open();
    terminal.type_in("kept\r");
    let mut caller = rig.command("bash");
    let line = r#"set -m; "$0" shell "$1" -i -- echo ran & wait $!; read -r word; echo "$word $?!""#;
    let mut process = terminal.start(caller.args(["-c", line]).arg(binary()).arg(TARGET));
    assert!(terminal.expect("kept 0!").contains("ran\r\n"));
    process.wait().succeeds();
}
