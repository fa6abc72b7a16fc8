//! Links that close, break, go silent and lose messages, under connections that must not notice.

use std::io::{Read, Write};
use std::thread;
use std::time::Duration;

use harness::ends::{Destination, Ends, Tunnel, Via, assert_receives};
use harness::{Forward, Rig, assert_echoes, assert_reset, random_bytes};
use ssm_sim::{
    ACCESS_KEY, Action, Control, Fault, Key, Loss, Outcome, ResumeAfterEnd, SECRET_KEY, TARGET, View, servers,
};

type Break = fn(&Control);

/// Runs each named function as a test of its own for each way to lose the link.
macro_rules! for_each_break {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn hourly_close() {
                super::$test(super::Control::hourly_close);
            }

            #[test]
            fn cut() {
                super::$test(super::Control::cut);
            }

            #[test]
            fn silence() {
                super::$test(super::Control::silence);
            }
        }
    )*};
}

for_each_break!(
    an_idle_link_is_resumed,
    an_upload_carries_on,
    a_gap_in_a_download_mends,
    a_gap_too_large_resets
);

/// Side by side, since these tests mostly wait.
fn via_both(test: impl Fn(Via) + Sync) {
    thread::scope(|scope| {
        scope.spawn(|| test(Via::Stdio));
        test(Via::Forward);
    });
}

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

/// Has the agent send `data` while there is no link to carry it.
fn lose_in_an_outage(rig: &Rig, ends: &Ends, break_link: Break, data: &[u8]) {
    rig.sim.fault(Action::ResumeSession, Fault::Hold);
    break_link(&rig.sim.all_sessions());
    let sent = rig.sim.sessions()[0].from_agent.bytes + data.len() as u64;
    (&ends.server).write_all(data).unwrap();
    rig.sim.wait_for("the agent to send into the void", |view| view.sessions[0].from_agent.bytes >= sent);
    rig.sim.clear_fault(Action::ResumeSession);
    wait_for_link(rig, 2);
}

fn an_idle_link_is_resumed(break_link: Break) {
    via_both(|via| {
        let Tunnel { rig, ends, process, .. } = &Tunnel::open(via, "--no-keepalive");
        // After this ping, the client expects nothing more.
        rig.sim.wait_for("the link to fall idle", |view| view.sessions[0].pings > 0);
        break_link(&rig.sim.all_sessions());
        wait_for_link(rig, 2);
        ends.converse();
        assert!(!process.stderr().contains("warning"), "{}", process.stderr());
    });
}

fn an_upload_carries_on(break_link: Break) {
    via_both(|via| {
        let Tunnel { rig, ends, .. } = &Tunnel::open(via, "");
        let data = random_bytes(3, 600_000);
        thread::scope(|scope| {
            scope.spawn(|| (&ends.client).write_all(&data));
            assert_receives(&ends.server, &data[..100_000]);
            break_link(&rig.sim.all_sessions());
            assert_receives(&ends.server, &data[100_000..]);
        });
        wait_for_link(rig, 2);
        ends.converse();
    });
}

fn a_gap_in_a_download_mends(break_link: Break) {
    via_both(|via| {
        let Tunnel { rig, ends, .. } = &Tunnel::open(via, "");
        let data = random_bytes(4, 1_000_000);
        ends.download(&data[..200_000]);
        lose_in_an_outage(rig, ends, break_link, &data[200_000..220_000]);
        thread::scope(|scope| {
            scope.spawn(|| (&ends.server).write_all(&data[220_000..]));
            assert_receives(&ends.client, &data[200_000..]);
        });
        assert!(rig.sim.sessions()[0].from_agent.resends >= 10);
    });
}

/// Loses what the agent would take over six minutes to resend, and downloads without end behind it.
/// Returns what was lost.
fn open_a_huge_gap(rig: &Rig, ends: &Ends, break_link: Break) -> Vec<u8> {
    rig.sim.set(|settings| settings.agent_pace = Duration::ZERO);
    ends.download(&random_bytes(5, 200_000));
    let lost = random_bytes(6, 4 << 20);
    lose_in_an_outage(rig, ends, break_link, &lost);
    let mut server = ends.server.try_clone().unwrap();
    thread::spawn(move || while server.write_all(&[0; 1 << 16]).is_ok() {});
    lost
}

#[test]
fn a_gap_too_large_makes_stdio_exit_7() {
    let Tunnel { rig, ends, process, .. } = &mut Tunnel::open(Via::Stdio, "");
    let (lost, mut received) = (open_a_huge_gap(rig, ends, Control::cut), Vec::new());
    ends.client.read_to_end(&mut received).unwrap();
    assert!(lost.starts_with(&received));
    process.wait().exits(7, &["128 MiB of data piled up"]);
}

fn a_gap_too_large_resets(break_link: Break) {
    let (rig, destination) = (Rig::start(), Destination::start());
    let forward = rig.forward(&format!("--port {} --sessions 1", destination.port()));
    let ends = destination.connect_through(forward.port());
    let lost = open_a_huge_gap(&rig, &ends, break_link);
    assert!(lost.starts_with(&assert_reset(&ends.client)));
    forward.process.wait_for_stderr("128 MiB of data piled up");
    destination.connect_through(forward.port()).converse();
    let view = rig.sim.wait_for("the first session to end", |view| view.sessions[0].is_ended());
    assert_eq!(view.sessions.len(), 2);
}

#[test]
fn four_mebibytes_echo_through_three_cuts() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let forward = rig.forward(&format!("--port {} --sessions 1", echo.port()));
    let connection = forward.connect();
    thread::scope(|scope| {
        scope.spawn(|| assert_echoes(&connection, &random_bytes(7, 4 << 20)));
        for cut in 1..=3 {
            rig.sim
                .wait_for("another mebibyte", |view| view.sessions[0].from_client.bytes >> 20 >= cut.into());
            rig.sim.all_sessions().cut();
            wait_for_link(&rig, cut + 1);
        }
    });
}

#[test]
fn loss_duplicates_and_reordering_both_ways_change_nothing() {
    via_both(|via| {
        let Tunnel { rig, ends, .. } = &Tunnel::open(via, "");
        let loss = Loss { loss: 0.02, duplicate: 0.05, reorder: 0.1, drop_data: 2, drop_acks: 2 };
        rig.sim.set(|settings| (settings.to_agent, settings.to_client) = (loss.clone(), loss));
        thread::scope(|scope| {
            scope.spawn(|| ends.upload(&random_bytes(8, 500_000)));
            ends.download(&random_bytes(9, 500_000));
        });
        let session = &rig.sim.sessions()[0];
        assert!(session.from_client.resends > 2 && session.from_agent.resends > 2, "{session:?}");
    });
}

#[test]
fn acknowledgements_lost_with_a_link_are_repeated_on_the_next() {
    let Tunnel { rig, ends, .. } = &Tunnel::open(Via::Forward, "");
    rig.sim.set(|settings| settings.to_agent.drop_acks = u32::MAX);
    ends.download(&random_bytes(10, 400_000));
    rig.sim.fault(Action::ResumeSession, Fault::Hold);
    rig.sim.all_sessions().cut();
    rig.sim.set(|settings| settings.to_agent.drop_acks = 0);
    let before = rig.sim.sessions().remove(0);
    rig.sim.clear_fault(Action::ResumeSession);
    let view = rig.sim.wait_for("the agent to catch up", |view| view.sessions[0].unacknowledged == 0);
    let resent = view.sessions[0].from_agent.resends - before.from_agent.resends;
    assert!(resent < before.unacknowledged as u64, "the agent had to ask for each one");
}

#[test]
#[cfg(unix)]
fn waking_checks_the_link_and_replaces_one_that_died_meanwhile() {
    use harness::Signal;

    via_both(|via| {
        let Tunnel { rig, ends, process, .. } = &Tunnel::open(via, "");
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
    });
}

#[test]
fn resuming_outlasts_errors_throttling_and_calls_that_hang() {
    via_both(|via| {
        let Tunnel { rig, ends, .. } = &Tunnel::open(via, "");
        let faults = [
            (Action::ResumeSession, Fault::Fail(500, "InternalServerError"), 4),
            (Action::ResumeSession, Fault::Throttle(u32::MAX), 4),
            (Action::ResumeSession, Fault::Hang, 1),
            (Action::OpenDataChannel, Fault::Deny, 2),
        ];
        for ((action, fault, calls), link) in faults.into_iter().zip(2..) {
            let calls = rig.sim.view().count(action) + calls;
            rig.sim.fault(action, fault);
            rig.sim.all_sessions().cut();
            (&ends.client).write_all(b"meanwhile").unwrap();
            rig.sim.wait_for("attempts to fail", |view| view.count(action) >= calls);
            rig.sim.clear_fault(action);
            wait_for_link(rig, link);
            assert_receives(&ends.server, b"meanwhile");
            ends.converse();
        }
    });
}

#[test]
fn a_denied_resume_resets_connections_and_names_the_permission() {
    let (rig, destination) = (Rig::start(), Destination::start());
    rig.sim.fault(Action::ResumeSession, Fault::Deny);
    let forward = rig.forward(&format!("--port {}", destination.port()));
    let ends = destination.connect_through(forward.port());
    rig.sim.all_sessions().hourly_close();
    assert_eq!(assert_reset(&ends.client), b"");
    forward.process.wait_for_stderr("permission for ssm:ResumeSession");
    destination.connect_through(forward.port()).converse();
    let view = rig.sim.wait_for("the first session to end", |view| view.sessions[0].is_ended());
    assert_eq!((view.count(Action::ResumeSession), view.sessions.len()), (1, 2));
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
fn the_same_answer_is_sat_out_while_the_gateway_has_yet_to_notice_a_silent_link() {
    let Tunnel { rig, ends, .. } = &Tunnel::open(Via::Stdio, "");
    rig.sim.set(|settings| {
        settings.resume_after_end = ResumeAfterEnd::NotInAValidState;
        settings.notice_silence_after = Duration::from_secs(12);
    });
    rig.sim.all_sessions().silence();
    ends.converse();
    assert!(failed_resumes(&rig.sim.view()) >= 4);
}
