//! Real websockets that close, break and go silent, and AWS's own answers to ResumeSession.

use std::thread;

use harness::ends::{Destination, Tunnel, Via};
use harness::{Forward, Rig, assert_echoes, random_bytes};
use ssm_sim::{
    ACCESS_KEY, Action, Control, Fault, Key, Outcome, ResumeAfterEnd, SECRET_KEY, TARGET, View, servers,
};

/// The simulator takes only the latest URL and token, so a further link shows that both were used.
#[track_caller]
fn wait_for_link(rig: &Rig, number: u32) {
    let view = rig.sim.wait_for("a new link", |view| view.sessions[0].connections >= number);
    assert!(view.sessions[0].resumes >= number - 1);
    assert_eq!(view.count(Action::StartSession), 1);
}

fn failed_resumes(view: &View) -> usize {
    let resumes = view.calls.iter().filter(|call| call.action == Action::ResumeSession);
    resumes.filter(|call| matches!(call.outcome, Outcome::Error(_))).count()
}

#[test]
fn an_echo_carries_on_through_a_cut_and_an_hourly_close() {
    let rig = Rig::start();
    let echo = servers::echo();
    let forward = rig.forward(&format!("--port {} --sessions 1", echo.port()));
    let connection = forward.connect();
    for (break_link, link) in [Control::cut, Control::hourly_close].into_iter().zip(2..) {
        let sent = rig.sim.sessions()[0].from_client.bytes;
        thread::scope(|scope| {
            scope.spawn(|| assert_echoes(&connection, &random_bytes(link.into(), 100_000)));
            rig.sim.wait_for("a part of it", |view| view.sessions[0].from_client.bytes > sent + 30_000);
            break_link(&rig.sim.all_sessions());
            wait_for_link(&rig, link);
        });
    }
    assert_echoes(&connection, b"afterwards");
    assert!(!forward.process.stderr().contains("warning"), "{}", forward.process.stderr());
}

#[test]
#[cfg(unix)]
fn waking_checks_the_link_and_replaces_one_that_died_meanwhile() {
    use harness::Signal;

    let Tunnel { rig, ends, process, .. } = &Tunnel::open(Via::Forward, "");
    process.signal(Signal::SIGSTOP);
    rig.sim.all_sessions().silence();
    rig.sim.wait_for("the gateway to give up", |view| !view.sessions[0].connected);
    process.signal(Signal::SIGCONT);
    wait_for_link(rig, 2);
    ends.converse();
    // Routine pings would take five minutes to reach this number.
    rig.sim.wait_for("a ping for each waking", |view| {
        process.signal(Signal::SIGCONT);
        view.sessions[0].pings >= 20
    });
}

#[test]
fn resuming_outlasts_an_internal_error_throttling_and_a_gateway_that_refuses() {
    let Tunnel { rig, ends, .. } = &Tunnel::open(Via::Stdio, "");
    let faults = [
        (Action::ResumeSession, Fault::Fail(500, "InternalServerError")),
        (Action::ResumeSession, Fault::Throttle(u32::MAX)),
        (Action::OpenDataChannel, Fault::Deny),
    ];
    for ((action, fault), link) in faults.into_iter().zip(2..) {
        let earlier = rig.sim.view().count(action);
        rig.sim.fault(action, fault);
        rig.sim.all_sessions().cut();
        rig.sim.wait_for("a second attempt", |view| view.count(action) >= earlier + 2);
        rig.sim.clear_fault(action);
        wait_for_link(rig, link);
        ends.converse();
    }
}

#[test]
fn a_denied_resume_makes_stdio_exit_7() {
    let Tunnel { rig, process, .. } = &mut Tunnel::open(Via::Stdio, "");
    rig.sim.fault(Action::ResumeSession, Fault::Deny);
    rig.sim.all_sessions().cut();
    process.wait().exits(7, &["permission for ssm:ResumeSession"]);
    assert!(rig.sim.view().all_ended());
}

#[test]
fn expired_credentials_are_mentioned_once_and_renewed_ones_are_picked_up() {
    let (rig, destination) = (Rig::start(), Destination::start());
    let save = |key: &str, secret: &str| {
        let profile = format!("[work]\naws_access_key_id = {key}\naws_secret_access_key = {secret}\n");
        std::fs::rename(rig.write(".aws/new", profile), rig.home().join(".aws/credentials")).unwrap();
    };
    save(ACCESS_KEY, SECRET_KEY);
    let port = destination.port();
    let mut command =
        rig.tunnel(&format!("forward --profile work --target {TARGET} --local-port 0 --port {port}"));
    let mut forward =
        Forward::start(command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY"));
    let ends = destination.connect_through(forward.port());

    rig.sim.expire_key(ACCESS_KEY);
    ends.converse();
    rig.sim.all_sessions().hourly_close();
    rig.sim.wait_for("several refusals", |view| failed_resumes(view) >= 3);
    rig.sim.add_key(Key::user("tester", "AKIDRENEWED", "renewed"));
    save("AKIDRENEWED", "renewed");
    wait_for_link(&rig, 2);
    ends.converse();

    for action in [Action::ResumeSession, Action::OpenDataChannel] {
        let call = rig.sim.view().last(action);
        assert_eq!((call.access_key.as_str(), call.outcome), ("AKIDRENEWED", Outcome::Ok));
    }
    let stderr = forward.process.stop().exits(0, &["have expired"]).stderr;
    assert_eq!(stderr.matches("new keys to the profile work").count(), 1, "{stderr}");
}

#[test]
fn a_session_that_is_in_no_valid_state_after_the_gateway_closed_its_link_is_over() {
    let Tunnel { rig, process, .. } = &mut Tunnel::open(Via::Stdio, "");
    rig.sim.set(|settings| settings.resume_after_end = ResumeAfterEnd::NotInAValidState);
    rig.sim.fault(Action::ResumeSession, Fault::Hold);
    rig.sim.all_sessions().hourly_close();
    rig.sim.all_sessions().end("");
    rig.sim.clear_fault(Action::ResumeSession);
    process.wait().exits(7, &["AWS says that it has ended"]);
    assert!(rig.sim.view().count(Action::ResumeSession) < 10);
}

#[test]
fn each_other_answer_for_a_session_that_ended_while_disconnected_makes_stdio_exit_7() {
    for answer in [ResumeAfterEnd::EmptyToken, ResumeAfterEnd::DoesNotExist] {
        let Tunnel { rig, process, .. } = &mut Tunnel::open(Via::Stdio, "");
        rig.sim.set(|settings| settings.resume_after_end = answer);
        rig.sim.fault(Action::ResumeSession, Fault::Hold);
        rig.sim.all_sessions().cut();
        rig.sim.all_sessions().end("");
        rig.sim.clear_fault(Action::ResumeSession);
        process.wait().exits(7, &["it ended while the connection to AWS was down"]);
    }
}
