//! Living within the quotas of StartSession, ResumeSession and TerminateSession, which the simulator enforces.

use std::thread;

use harness::named::start;
use harness::proxy::proxy;
use harness::{Rig, Run, assert_echoes, socks};
use ssm_sim::{Action, Fault, TARGET, View};

const EIGHT: &str = "--remote-host db.internal --port 5432 --sessions 8";

fn running(rig: &Rig) -> usize {
    rig.sim.sessions().iter().filter(|session| session.is_running()).count()
}

#[track_caller]
fn assert_says_only_that_it_forwards(stderr: &str) {
    assert!(stderr.lines().all(|line| line.starts_with("Forwarding ")), "{stderr}");
}

#[test]
fn sixteen_sessions_are_all_open_at_ready_and_all_ended_at_exit() {
    let (rig, _echo) = start();
    let mut forward = rig.forward("--remote-host db.internal --port 5432 --sessions 16");
    assert_eq!(running(&rig), 16);
    // On a busy machine calls bunch up, so a few may be throttled. With no pacing, dozens would.
    assert!(rig.sim.view().throttled(Action::StartSession) < 8);
    assert_says_only_that_it_forwards(&forward.process.stop().succeeds().stderr);
    rig.sim.wait_for("their end", View::all_ended);
}

#[test]
fn colleagues_who_start_together_each_get_all_their_sessions() {
    let (rig, _echo) = start();
    let forwards = thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| rig.forward(EIGHT))).map(|starting| starting.join().unwrap())
    });
    assert_eq!(running(&rig), 16);
    assert!(rig.sim.view().throttled(Action::StartSession) > 0);
    for forward in forwards {
        assert!(!forward.process.stderr().contains("warning"), "{}", forward.process.stderr());
    }
}

#[test]
fn brief_throttling_goes_unmentioned_by_every_command() {
    let (rig, _echo) = start();
    let destination = format!("--target {TARGET} --remote-host db.internal --port 5432");
    for command in [
        format!("exec {destination} -- stand-in"),
        format!("stdio {destination} --linger 0"),
        format!("doctor {destination}"),
    ] {
        rig.sim.fault(Action::StartSession, Fault::Throttle(2));
        let finished = rig.tunnel(&command).run().succeeds();
        let said = finished.text() + &finished.stderr;
        assert!(!said.to_lowercase().contains("throttl"), "{command}: {said}");
    }
    assert!(rig.sim.view().throttled(Action::StartSession) >= 6);
}

#[test]
fn long_throttling_is_mentioned_once_and_sat_out() {
    let (rig, _echo) = start();
    rig.sim.fault(Action::StartSession, Fault::Throttle(u32::MAX));
    let mut process = rig.tunnel(&format!("forward --target {TARGET} --local-port 0 --json {EIGHT}")).start();
    process.wait_for_stderr("Waiting: ");
    rig.sim.clear_fault(Action::StartSession);
    process.stdout_line();
    assert_eq!(running(&rig), 8);
    assert_eq!(process.stop().succeeds().stderr.matches("Waiting: ").count(), 1);
}

#[test]
fn a_proxy_serves_a_burst_of_new_hosts_quietly() {
    let (rig, echo) = start();
    let mut proxy = proxy(&rig, "");
    let port = proxy.port();
    thread::scope(|scope| {
        for number in 0..16 {
            let host = format!("host-{number}.internal");
            rig.sim.map_host(&host, echo.addr());
            scope.spawn(move || assert_echoes(&socks(port, &host, 80).unwrap(), b"hello"));
        }
    });
    assert_eq!(rig.sim.sessions().len(), 16);
    assert!(rig.sim.view().throttled(Action::StartSession) < 8);
    assert_says_only_that_it_forwards(&proxy.process.stop().succeeds().stderr);
    rig.sim.wait_for("their end", View::all_ended);
}

#[test]
fn connections_survive_when_more_links_are_cut_than_may_be_resumed_at_once() {
    let (rig, _echo) = start();
    let forward = rig.forward(EIGHT);
    let connections: Vec<_> = (0..8).map(|_| forward.connect()).collect();
    for connection in &connections {
        assert_echoes(connection, b"before");
    }
    rig.sim.exhaust_quota(Action::ResumeSession);
    rig.sim.all_sessions().cut();
    for connection in &connections {
        assert_echoes(connection, b"after");
    }
    assert_eq!(rig.sim.sessions().len(), 8);
}

#[test]
fn the_number_of_sessions_is_from_1_to_16() {
    let rig = Rig::start();
    for count in ["0", "17", "many"] {
        rig.tunnel(&format!("forward --target {TARGET} --port 1 --sessions {count}"))
            .run()
            .exits(2, &["1 to 16"]);
    }
}
