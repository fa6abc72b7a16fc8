//! A script on the stdin of `shell`, and other input that is typed into a pty.

use std::fs;
use std::time::Duration;

use harness::shell::shell;
use harness::{Rig, Run, eventually};
use ssm_sim::Document;

#[test]
fn a_script_returns_its_status_through_the_default_document_alone() {
    let rig = Rig::start();
    let others = vec![Document::InteractiveCommand, Document::NonInteractiveCommand];
    rig.sim.set(|settings| settings.denied_documents = others);
    for (script, code) in [("exit 7\n", 7), ("false", 1), ("trap : EXIT\nexec sh -c 'exit 3'\n", 3), ("", 0)]
    {
        shell(&rig, "").feed(script).exits(code, &[]);
    }
    let finished = shell(&rig, "").feed("echo $((6 * 7)) >&2\nprintf '\\377\\n'").succeeds();
    assert_eq!(finished.stderr, "42\n");
    assert_eq!(finished.stdout, b"\xff\n");
    assert!(rig.sim.view().all_ended());
}

#[test]
fn a_long_line_arrives_whole() {
    let rig = Rig::start();
    let file = rig.home().join("line");
    for length in [3999, 4000, 4001, 10_000] {
        let line = "x".repeat(length);
        shell(&rig, r#"-t -- sh -c 'cat >"$0"'"#).arg(&file).feed(format!("{line}\nnext\n")).succeeds();
        assert!(fs::read_to_string(&file).unwrap() == format!("{line}\nnext\n"));
    }
    let line = "x\t\x03\x04\x15\x7f!é".repeat(1200);
    shell(&rig, "").feed(format!("printf %s '{line}' >{}\n", file.display())).succeeds();
    assert!(fs::read_to_string(&file).unwrap() == line);
}

#[test]
fn a_script_whose_session_ends_is_not_success() {
    let rig = Rig::start();
    let mut process = shell(&rig, "").start();
    let mut stdin = process.take_stdin();
    std::io::Write::write_all(&mut stdin, b"echo begun; sleep 600\n").unwrap();
    process.stdout_line();
    rig.sim.all_sessions().end("");
    process.wait().exits(255, &["may be incomplete"]);
}

#[test]
fn no_command_of_a_script_sees_a_terminal_to_ask_on() {
    let rig = Rig::start();
    let script = "test -t 0 || test -t 1 || (: </dev/tty) 2>&- || echo none\nexit 3\n";
    assert_eq!(shell(&rig, "").feed(script).exits(3, &[]).text(), "none\n");
}

#[test]
fn carriage_returns_stay_unless_the_script_was_saved_on_windows() {
    let rig = Rig::start();
    assert_eq!(shell(&rig, "").feed("cat <<E\nx\r\ny\rz\nE\n").succeeds().text(), "x\r\ny\rz\n");
    assert_eq!(shell(&rig, "").feed("cat <<E\r\nx\r\nE\r\nexit 3\r\n").exits(3, &[]).text(), "x\n");
}

#[test]
fn a_script_that_is_cut_inside_a_command_does_not_run_that() {
    let rig = Rig::start();
    let file = rig.write("file", "old");
    let mut process = shell(&rig, "").start();
    let mut stdin = process.take_stdin();
    let script = format!("echo begun\ncat >{} <<E\nnew\n", file.display());
    std::io::Write::write_all(&mut stdin, script.as_bytes()).unwrap();
    process.stdout_line();
    process.stop().exits(143, &[]);
    eventually("the shell to end", || rig.sim.processes().is_empty().then_some(()));
    assert_eq!(fs::read_to_string(file).unwrap(), "old");
}

#[test]
fn the_target_prints_a_script_for_the_sessions_log() {
    let rig = Rig::start();
    let sent = |script: &str| {
        assert_eq!(shell(&rig, "").feed(script).succeeds().text(), "");
        rig.sim.sessions().last().unwrap().from_agent.bytes
    };
    assert!(sent(&format!("# {}\n", "x".repeat(5000))) > sent("") + 4500);
}

#[test]
fn a_command_that_reads_stdin_gets_the_next_lines_as_under_ssh() {
    let rig = Rig::start();
    let script = format!(
        "read -r line\nwhole line\n{}[[ $line ]] && echo $line\ncat\nthe rest",
        ": step\n".repeat(3000)
    );
    let finished = shell(&rig, "").feed(script).succeeds();
    assert_eq!(finished.text(), "whole line\nthe rest");
    assert_eq!(finished.stderr, "");
}

#[test]
fn a_byte_order_mark_does_not_spoil_the_first_line() {
    let finished = shell(&Rig::start(), "").feed("\u{feff}set -e\r\nfalse\r\necho went on\r\n").exits(1, &[]);
    assert_eq!(finished.text(), "");
}

#[test]
fn a_job_survives_a_script_that_exits_long_before_its_end() {
    let rig = Rig::start();
    // The target logs the empty lines before it learns of the end, which at this pace takes it seconds.
    rig.sim.set(|settings| settings.agent_pace = Duration::from_millis(15));
    let script = format!("nohup sleep 600 >/dev/null 2>&1 & echo $!\nexit\n{}", "\n".repeat(80_000));
    let job = shell(&rig, "").feed(script).succeeds().text();
    eventually("every shell to end", || rig.sim.processes().iter().all(|name| name == "sleep").then_some(()));
    let status = fs::read_to_string(format!("/proc/{}/stat", job.trim())).unwrap();
    assert!(!status.contains(") Z "));
}
