//! A command that is interrupted, or whose session ends, before its input has.

use std::io::{BufRead, BufReader, Write};

use harness::copy::{Direction, Site};
use harness::shell::{script, wait_until_gone};
use harness::{Process, Rig, Run, Signal};

/// Prints the id of its reader once that has had a line, and makes the file `$0` if its input ends.
const COMMIT: &str = r#"sh -c 'read -r _; echo $$; exec cat' && : >"$0""#;

/// Cuts the input of a script in each way at once, and checks that it commits nothing. `$1` is [`COMMIT`].
fn assert_never_commits(line: &str) {
    std::thread::scope(|scope| {
        scope.spawn(|| assert_cut_commits_nothing(line, 130, |_, process| process.signal(Signal::SIGINT)));
        scope.spawn(|| assert_cut_commits_nothing(line, 143, |_, process| process.signal(Signal::SIGTERM)));
        scope.spawn(|| assert_cut_commits_nothing(line, 255, |rig, _| rig.sim.all_sessions().end("")));
    });
}

fn assert_cut_commits_nothing(line: &str, code: i32, cut: fn(&Rig, &Process)) {
    let rig = Rig::start();
    let committed = rig.home().join("committed");
    let mut command = harness::shell::shell(&rig, "-i -- sh -c");
    let mut process = command.arg(line).arg(&committed).arg(format!("echo $$; {COMMIT}")).start();
    let mut stdin = process.take_stdin();
    writeln!(stdin, "begin").unwrap();
    let shell = process.stdout_line();
    let reader = process.stdout_line();
    cut(&rig, &process);
    process.wait().exits(code, &[]);
    wait_until_gone(&reader);
    wait_until_gone(&shell);
    assert!(!committed.exists(), "after exit code {code}");
}

#[test]
fn a_command_in_another_group_commits_nothing() {
    assert_never_commits(r#"timeout 300 sh -c "$1" "$0""#);
}

#[test]
fn a_later_part_of_a_pipeline_commits_nothing() {
    assert_never_commits(r#"cat | timeout 300 sh -c "$1" "$0""#);
}

#[test]
fn a_background_job_which_ignores_ctrl_c_sees_no_inner_pipe_end() {
    assert_never_commits(r#"mkfifo pipe; sh -c "$1" "$0" <pipe & cat >pipe; wait"#);
}

#[test]
fn a_pipe_that_is_read_on_another_descriptor_does_not_end() {
    let reader = r#"echo $$; sh -c 'exec 5<pipe; read -r _ <&5; echo $$; exec cat /dev/fd/5' && : >"$0""#;
    assert_never_commits(&format!("mkfifo pipe; {{ {reader}; }} & cat >pipe; wait"));
}

#[test]
fn a_shell_that_waits_for_output_runs_its_trap_if_no_input_was_cut() {
    let rig = Rig::start();
    let line = "trap 'echo tidied; exit 1' INT; exec 6>&1; x=$(echo begun >&6; exec sleep 600)";
    let mut process = script(&rig, line).start();
    let _stdin = process.take_stdin();
    process.stdout_line();
    process.signal(Signal::SIGINT);
    assert_eq!(process.wait().exits(130, &[]).text(), "tidied\n");
}

#[test]
fn a_trap_finishes_although_ctrl_c_has_ended_the_reader_of_its_output() {
    let rig = Rig::start();
    let tidied = rig.home().join("tidied");
    let trap = r#"echo tidying; until [ -e "$0.go" ]; do seq 2000; sleep 0.05; done; : >"$0"; exit 1"#;
    let line = format!("trap '{trap}' INT; echo begun; while :; do sleep 0.02; done");
    let mut process = script(&rig, &line).arg(&tidied).start();
    let mut lines = BufReader::new(process.take_stdout()).lines();
    lines.next();
    process.signal(Signal::SIGINT);
    lines.next();
    drop(lines);
    let sent = rig.sim.sessions()[0].from_agent.bytes;
    rig.sim.wait_for("output that nobody reads", |view| view.sessions[0].from_agent.bytes > sent + 60_000);
    rig.write("tidied.go", "");
    process.wait().exits(130, &[]);
    assert!(tidied.exists());
}

#[test]
fn a_reader_that_has_left_the_session_and_its_parent_commits_nothing() {
    assert_never_commits(r#"setsid -f sh -c "$1" "$0""#);
}

#[test]
fn a_reader_that_ignores_signals_commits_nothing_and_is_killed() {
    let site = Site::new(Direction::Up);
    // The target counts the reader's ten seconds with `sleep`.
    site.wrap("sleep", "set -- 0.2");
    let committed = site.destination("committed");
    let mut process = script(&site.rig, &format!("trap '' HUP INT TERM; {COMMIT}")).arg(&committed).start();
    let mut stdin = process.take_stdin();
    writeln!(stdin, "begin").unwrap();
    let reader = process.stdout_line();
    process.stop().exits(143, &[]);
    wait_until_gone(&reader);
    assert!(!committed.exists());
}

#[test]
fn ctrl_c_reaches_all_of_a_command_whose_input_is_backed_up() {
    let rig = Rig::start();
    let inner = "trap 'echo interrupted; exit 1' INT; echo $$; while :; do sleep 0.02; done";
    let mut process = script(&rig, r#"sh -c "$0" && echo went on"#).arg(inner).start();
    let id = process.stdout_line();
    let mut stdin = process.take_stdin();
    std::thread::spawn(move || stdin.write_all(&vec![0; 8 << 20]));
    rig.sim.wait_for("input to back up", |view| view.sessions[0].from_client.bytes > 256 << 10);
    process.signal(Signal::SIGINT);
    assert_eq!(process.wait().exits(130, &[]).text(), "interrupted\n");
    wait_until_gone(&id);
}
