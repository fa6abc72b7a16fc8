//! A script on the stdin of `shell`, and other input that is typed into a pty.

use std::fs;

use harness::{Rig, Run};
use ssm_sim::Document;

use crate::remote_command::shell;

#[test]
fn a_script_returns_its_status_through_the_default_document_alone() {
    let rig = Rig::start();
    let others = vec![Document::InteractiveCommand, Document::NonInteractiveCommand];
    rig.sim.set(|settings| settings.denied_documents = others);
    for (script, code) in [("exit 7\n", 7), ("false", 1), ("trap : EXIT\nexec sh -c 'exit 3'\n", 3), ("", 0)]
    {
        shell(&rig, "").feed(script).exits(code, &[]);
    }
    // The session's log holds only what the pty shows.
    let text = shell(&rig, "").feed("echo $((6 * 7)) >&2\n").succeeds().text();
    assert_eq!(text, "echo $((6 * 7)) >&2\r\n42\r\n");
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
    std::io::Write::write_all(&mut stdin, b"sleep 600\n").unwrap();
    process.stdout_line();
    rig.sim.all_sessions().end("");
    process.wait().exits(255, &["may be incomplete"]);
}
