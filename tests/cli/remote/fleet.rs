//! `shell --all`

use std::io::Read;
use std::process::Command;

use harness::targets::named;
use harness::{Rig, Run, Signal, Terminal, eventually};
use serde_json::{Value, json};
use ssm_sim::{Action, Document, Fault, Target, Task};

/// Has `count` nodes with the tag `Role=web`, which are called `web-1` and so on.
fn start(count: usize) -> Rig {
    let rig = Rig::start();
    for number in 1..=count {
        rig.sim.add_target(named(&format!("i-{number}"), &format!("web-{number}")).tag("Role", "web"));
    }
    rig
}

/// Runs a script on every node. They all share this machine's files, and `$1` is the rig's home.
fn on_all(rig: &Rig, flags: &str, script: &str) -> Command {
    let mut command = rig.tunnel(&format!("shell --all -n tag:Role=web {flags} -- sh -c"));
    command.args([script, "sh"]).arg(rig.home());
    command
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort();
    lines
}

fn objects(text: &str) -> Vec<Value> {
    sorted(text).iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_command_runs_once_on_each_node_whichever_document_is_allowed() {
    for denied in [vec![], vec![Document::InteractiveCommand]] {
        let rig = start(3);
        rig.sim.set(|settings| settings.denied_documents = denied);
        rig.sim.fault(Action::StartSession, Fault::Throttle(2));
        let finished = on_all(&rig, "", r#"echo >>"$1/runs"; echo a; echo e >&2; printf b"#).run();
        let finished = finished.exits(0, &["web-2: e\n", "succeeded on 3 of 3 nodes"]);
        let expected = ["web-1: a", "web-1: b", "web-2: a", "web-2: b", "web-3: a", "web-3: b"];
        assert_eq!(sorted(&finished.text()), expected);
        assert_eq!(std::fs::read(rig.home().join("runs")).unwrap(), b"\n\n\n");
    }
}

#[test]
fn a_node_that_fails_or_is_offline_is_named_and_fails_the_run() {
    let rig = start(2);
    let fails_once = |folder: &str| format!(r#"mkdir "$1/{folder}" 2>/dev/null || exit 0; exit 3"#);
    on_all(&rig, "--parallel 1", &fails_once("a"))
        .run()
        .exits(3, &["1 of 2 nodes\n  exited with 3: web-1\n"]);

    rig.sim.add_target(named("i-3", "asleep").tag("Role", "web").offline());
    rig.sim.add_target(Target::new("i-4").tag("Role", "web").stale());
    on_all(&rig, "", "true").run().exits(255, &["2 of 4 nodes\n  offline: asleep, i-4\n"]);

    let text = on_all(&rig, "--json", r"echo é; printf '\377' >&2; exit 1").run().exits(255, &[]).text();
    let objects = objects(&text);
    assert_eq!(
        objects[0],
        json!({ "id": "i-1", "name": "web-1", "status": 1, "error": null, "stdout": "é\n", "stderr": null, "stderr_base64": "/w==" })
    );
    assert_eq!(
        json!([objects[2]["status"], objects[2]["error"], objects.len()]),
        json!([null, "offline", 4])
    );
}

#[test]
fn lines_come_as_they_are_written_and_ctrl_c_interrupts_every_command() {
    let rig = start(3);
    let script = r#"trap 'echo tidied; exit 0' INT; echo up; while :; do sleep 0.05; done"#;
    let mut process = on_all(&rig, "--parallel 2", script).start();
    let mut lines = [process.stdout_line(), process.stdout_line()];
    lines.sort();
    assert_eq!(lines, ["web-1: up", "web-2: up"]);
    process.signal(Signal::SIGINT);
    let finished = process.wait().exits(130, &["not started: web-3", "stopped: web-1, web-2"]);
    assert_eq!(sorted(&finished.text()), ["web-1: tidied", "web-2: tidied"]);
    assert_eq!(rig.sim.wait_for("the sessions' ends", |view| view.all_ended()).sessions.len(), 2);
}

#[test]
fn a_lost_session_is_told_at_once_and_its_command_is_not_run_again() {
    let rig = start(2);
    let mut process = on_all(&rig, "", r#"echo up; until [ -e "$1/go" ]; do sleep 0.05; done"#).start();
    process.stdout_line();
    process.stdout_line();
    let lost = rig.sim.sessions().into_iter().find(|session| session.target == "i-2").unwrap();
    rig.sim.session(&lost.id).end("it was terminated");
    process.wait_for_stderr("web-2: error: the command on i-2 may not have finished");
    rig.write("go", "");
    process.wait().exits(255, &["gave no status: web-2"]);
    assert_eq!(rig.sim.sessions().len(), 2);
}

#[test]
fn a_reader_that_stalls_loses_no_line_and_one_that_leaves_stops_the_run() {
    let rig = start(3);
    rig.sim.set(|settings| settings.agent_pace = std::time::Duration::ZERO);
    let mut process = on_all(&rig, "", r#"echo >>"$1/begun"; seq 100000"#).start();
    let mut stdout = process.take_stdout();
    eventually("every command", || std::fs::read(rig.home().join("begun")).ok().filter(|it| it.len() == 3));
    let mut text = String::new();
    stdout.read_to_string(&mut text).unwrap();
    process.wait().succeeds();
    for label in ["web-1: ", "web-2: ", "web-3: "] {
        let numbers =
            text.lines().filter_map(|line| line.strip_prefix(label)).map(|it| it.parse::<u32>().unwrap());
        assert!(numbers.eq(1..=100_000));
    }

    let mut process = on_all(&rig, "", "yes").start();
    drop(process.take_stdout());
    process.wait().exits(141, &[]);
}

#[test]
fn every_task_of_a_service_runs_it_in_its_own_container() {
    let rig = Rig::start();
    for id in ["t1", "t2"] {
        rig.sim.add_task(Task::new("prod", "api", id).container("datadog-agent", true));
    }
    let finished = rig.tunnel("shell --all ecs:prod/api").arg("echo hi").run().succeeds();
    assert_eq!(sorted(&finished.text()), ["t1: hi", "t2: hi"]);
    rig.sim.add_task(Task::new("prod", "api", "t3").without_exec());
    rig.tunnel("shell --all ecs:prod/api -- true").run().exits(255, &["offline: t3"]);
}

#[test]
fn nodes_that_share_a_name_go_by_their_ids() {
    let rig = Rig::start();
    ["i-1", "i-2"].into_iter().for_each(|id| rig.sim.add_target(named(id, "web")));
    assert_eq!(
        sorted(&rig.tunnel("shell --all web -- echo hi").run().succeeds().text()),
        ["i-1: hi", "i-2: hi"]
    );
}

#[test]
fn input_a_second_target_and_an_empty_match_are_refused_before_anything_runs() {
    let rig = start(1);
    let mut waiting_for_input = rig.tunnel("shell --all tag:Role=web -- sh").start();
    waiting_for_input.wait().exits(255, &["--all gives the command no input", "-n"]);
    rig.tunnel("shell --all tag:Role=db -- true").run().exits(255, &["nothing called"]);
    rig.tunnel("shell tag:Role=web tag:Env=prod -- true").run().exits(255, &["several tags are written"]);
    rig.tunnel("shell --all web-1 web-2 true").run().exits(255, &["whether web-2 is a second target"]);
    rig.tunnel("shell --all tag:Role=web").run().exits(255, &["<COMMAND>"]);
    assert!(rig.sim.sessions().is_empty());
}

#[test]
fn a_terminal_shows_progress() {
    let rig = start(2);
    let terminal = Terminal::open();
    let mut command = on_all(&rig, "--parallel 1", r#"until [ -e "$1/go" ]; do sleep 0.05; done"#);
    let mut process = terminal.start(command.env("TERM", "xterm"));
    terminal.expect("1 running, 1 waiting");
    rig.write("go", "");
    terminal.expect("succeeded on 2 of 2 nodes");
    process.wait().succeeds();
}

#[test]
fn a_node_that_was_still_waiting_for_the_quota_is_reported_as_not_started() {
    let rig = start(60);
    let mut process = on_all(&rig, "--json", r#"echo >"$1/begun"; sleep 600"#).start();
    eventually("a command", || rig.home().join("begun").metadata().ok());
    process.signal(Signal::SIGINT);
    let nodes = objects(&process.wait().exits(130, &[]).text());
    let calls = rig.sim.calls();
    assert_eq!(nodes.len(), 60);
    for node in nodes {
        let was_asked_for = calls.iter().any(|call| call.parameters["Target"] == node["id"]);
        assert_eq!(node["error"], if was_asked_for { "stopped" } else { "not started" });
    }
}

#[test]
fn output_that_cannot_be_kept_fails_only_its_own_node() {
    let rig = start(2);
    let script = r#"if mkdir "$1/first" 2>/dev/null; then seq 20000; else echo small; fi"#;
    let mut command = on_all(&rig, "--json --parallel 1", script);
    let finished = command.env("TMPDIR", rig.home().join("missing")).run().exits(255, &["1 of 2 nodes"]);
    let nodes = objects(&finished.text());
    assert!(nodes[0]["error"].as_str().unwrap().contains("missing"), "{}", nodes[0]["error"]);
    assert_eq!(
        json!([nodes[0]["status"], nodes[1]["status"], nodes[1]["stdout"]]),
        json!([null, 0, "small\n"])
    );
}
