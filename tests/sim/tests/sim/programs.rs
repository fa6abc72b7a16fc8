//! Shells and commands start, stop and hang as they do under AWS's agent.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, str};

use serde_json::{Value, json};
use ssm_sim::message::payload;
use ssm_sim::{Document, Options, Sim, TARGET, User};
use tempfile::TempDir;

use crate::client::{Client, ssm};

/// A simulator whose programs share a home that the test can see.
struct Host {
    sim: Sim,
    home: TempDir,
}

impl Host {
    fn new() -> Self {
        let home = TempDir::new().unwrap();
        let sim = Sim::with(Options { home: Some(home.path().into()), ..Options::default() });
        Self { sim, home }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Runs a script with separate streams and no pty.
    fn piped(&self, script: &str) -> Client {
        fs::write(self.path("script"), script).unwrap();
        let parameters = json!({ "command": ["sh script"], "separateOutputStream": ["true"] });
        Client::shake_hands(&self.sim, &start(&self.sim, Document::NonInteractiveCommand, &parameters))
    }

    /// Waits for a process id to be written to a file.
    fn process(&self, file: &str) -> u32 {
        let read = || fs::read_to_string(self.path(file)).ok()?.trim().parse().ok();
        self.sim.wait_for(file, |_| read().is_some());
        read().unwrap()
    }

    fn wait_for_file(&self, name: &str) {
        self.sim.wait_for(name, |_| self.path(name).exists());
    }

    fn wait_for_death(&self, id: u32) {
        self.sim.wait_for("a process to go", |_| !is_alive(id));
    }

    fn create(&self, name: &str) {
        fs::write(self.path(name), "").unwrap();
    }
}

fn start(sim: &Sim, document: Document, parameters: &Value) -> Value {
    let input = json!({ "Target": TARGET, "DocumentName": document.name(), "Parameters": parameters });
    ssm(sim, "StartSession", &input)
}

fn on_pty(sim: &Sim, command: &str) -> Value {
    start(sim, Document::InteractiveCommand, &json!({ "command": [command] }))
}

fn is_alive(id: u32) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", &id.to_string()]).output().unwrap().stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

#[test]
fn a_command_on_a_pty_starts_with_no_websocket_unless_it_is_encrypted() {
    let host = Host::new();
    host.sim.set(|settings| settings.kms_key = Some("alias/sessions".into()));
    on_pty(&host.sim, ": >encrypted");
    host.sim.set(|settings| settings.kms_key = None);
    on_pty(&host.sim, ": >plain");
    let view = host.sim.wait_for("the plain one to finish", |view| view.sessions[1].is_ended());
    assert_eq!(view.sessions[1].connections, 0);
    assert!(host.path("plain").exists());
    assert!(!host.path("encrypted").exists());
}

#[test]
fn a_pty_outlives_its_session_and_then_only_its_top_process_is_killed() {
    let host = Host::new();
    let script = "sleep 600 & echo $! >plain
        trap '' HUP
        sleep 600 & echo $! >immune
        exec 3<&0
        (cat <&3; : >closed) &
        echo $$ >top
        until [ -e ended ]; do :; done
        : >ran-on
        wait";
    on_pty(&host.sim, script);
    let top = host.process("top");
    let ended = Instant::now();
    host.sim.all_sessions().end("");
    host.create("ended");
    host.wait_for_file("ran-on");
    host.wait_for_file("closed");
    assert!(ended.elapsed() >= Duration::from_secs(3));
    host.wait_for_death(top);
    host.wait_for_death(host.process("plain"));
    assert!(is_alive(host.process("immune")));
}

#[test]
fn the_top_process_can_be_killed_while_its_pty_lingers() {
    let host = Host::new();
    host.sim.set(|settings| settings.kill_before_linger = true);
    host.sim.set(|settings| settings.pty_linger = Duration::from_secs(600));
    let script = "trap '' HUP
        (until [ -e killed ]; do :; done; echo && : >still-open) &
        echo $$ >top
        wait";
    on_pty(&host.sim, script);
    let top = host.process("top");
    host.sim.all_sessions().end("");
    host.wait_for_death(top);
    host.create("killed");
    host.wait_for_file("still-open");
}

#[test]
fn after_ctrl_c_nothing_is_read_until_the_top_process_exits() {
    let host = Host::new();
    let mut client = host.piped(
        "trap 'echo caught; until [ -e go ]; do :; done; exit 9' INT
         sleep 600 &
         echo $$ >top
         wait",
    );
    host.process("top");
    let acknowledged = host.sim.sessions()[0].from_agent.acks;
    client.send(payload::DATA, b"\x03");
    assert_eq!(client.receive().payload, "caught\n");
    // Its acknowledgement is not read, so it comes again.
    assert_eq!(client.peek().payload, "caught\n");
    assert_eq!(host.sim.sessions()[0].from_agent.acks, acknowledged);
    host.create("go");
    assert_eq!(client.receive().payload, "EXIT_CODE: 9");
}

#[test]
fn ctrl_c_reaches_only_the_top_process() {
    let host = Host::new();
    let mut client = host.piped("exec perl -e 'exec q(echo $$ >child; exec sleep 600) unless fork; wait'");
    let child = host.process("child");
    client.send(payload::DATA, b"\x03");
    assert_eq!(client.receive().payload, "EXIT_CODE: -1");
    assert!(is_alive(child));
}

#[test]
fn ending_a_session_with_no_pty_kills_only_the_top_process() {
    let host = Host::new();
    let _client = host.piped("sleep 600 & echo $! >child; echo $$ >top; wait");
    let top = host.process("top");
    host.sim.all_sessions().end("");
    host.wait_for_death(top);
    assert!(is_alive(host.process("child")));
}

#[test]
fn a_separate_stream_that_meets_a_pause_is_never_read_again() {
    let host = Host::new();
    let mut client = host.piped(
        "echo first
         until [ -e paused ]; do :; done
         echo held
         until [ -e resumed ]; do :; done
         echo lost
         echo other >&2",
    );
    assert_eq!(client.receive().payload, "first\n");
    host.sim.wait_for("its acknowledgement", |view| view.sessions[0].unacknowledged == 0);
    host.sim.all_sessions().pause_agent();
    host.create("paused");
    host.sim.wait_for("output to be held", |view| view.sessions[0].unacknowledged == 1);
    client.send(payload::TERMINAL_SIZE, br#"{"cols":80,"rows":24}"#);
    assert_eq!(client.receive().payload, "held\n");
    host.create("resumed");
    assert_eq!(client.receive().payload, "other\n");
    assert_eq!(client.receive().payload, "EXIT_CODE: 0");
}

#[test]
fn dropping_the_simulator_leaves_no_process() {
    let host = Host::new();
    let script = "trap '' HUP
        perl -MPOSIX -e 'exit if fork; setsid; exec q(echo $$ >detached; exec sleep 600)'
        env -i /bin/sh -c 'echo $$ >unmarked; exec sleep 600' &
        echo $$ >top
        wait";
    on_pty(&host.sim, script);
    let ids = ["detached", "unmarked", "top"].map(|file| host.process(file));
    assert!(ids.into_iter().all(is_alive));
    assert_eq!(host.sim.processes().len(), 3);
    drop(host);
    Sim::start().wait_for("them all to go", |_| !ids.into_iter().any(is_alive));
}

#[test]
fn programs_run_as_the_given_user_or_not_at_all() {
    let user = User { uid: 65534, gid: 65533, groups: vec![65532] };
    let sim = Sim::with(Options { user: Some(user), umask: Some(0o027), ..Options::default() });
    let ticket = on_pty(&sim, ": >file && echo $(id -u) $(id -G) $(umask)");
    // SAFETY: it takes nothing, and can't fail.
    if unsafe { nix::libc::geteuid() } == 0 {
        let output = Client::open(&sim, &ticket).unwrap().receive().payload;
        assert_eq!(str::from_utf8(&output).unwrap().trim(), "65534 65533 65532 0027");
    } else {
        let view = sim.wait_for("the failure", |view| view.all_ended());
        assert!(format!("{:?}", view.sessions[0].state).contains("not permitted"));
    }
}

#[test]
fn one_document_can_be_denied() {
    let sim = Sim::start();
    sim.set(|settings| settings.denied_documents = vec![Document::InteractiveCommand]);
    let refusal = on_pty(&sim, "true");
    assert_eq!(refusal["__type"], "AccessDeniedException");
    assert!(refusal.to_string().contains("::document/AWS-StartInteractiveCommand"));
    start(&sim, Document::NonInteractiveCommand, &json!({ "command": ["true"] }));
    assert_eq!(sim.sessions().len(), 1);
}
