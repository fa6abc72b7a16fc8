//! Links that close, break, go silent and lose messages, under connections that must not notice.

use std::time::Duration;

use tokio::time::Instant;
use tracing::Level;

use super::rig::ends::{Ends, Entrance, assert_receives, flood, long_bytes, run_for_each_entrance};
use super::rig::measure::{BACKOFF, assert_backs_off, assert_took, assert_within, pass};
use super::rig::{Fault, HostedSession, Impairment, Operation, Rig, log, random_bytes, run};
use crate::base::failure::Kind;
use crate::tunnel::Sessions;

/// A way to lose a link.
type Break = fn(&mut HostedSession);

const BREAKS: [Break; 3] = [HostedSession::close_link, HostedSession::cut, HostedSession::silence_link];

/// Waits until the first session has its link with this number. The gateway takes only the latest token.
async fn wait_for_link(rig: &Rig, number: usize) {
    rig.wait_until(|world| world.sessions[0].links.len() >= number && world.sessions[0].seems_connected())
        .await;
    assert_eq!(rig.world.lock().sessions[0].links.len(), number);
    assert_eq!(rig.calls(Operation::Start), 1);
}

/// Has the agent send `data` while there is no link to carry it.
async fn lose_in_an_outage(rig: &Rig, ends: &Ends, break_link: Break, data: &[u8]) {
    rig.set_fault(Operation::Resume, Some(Fault::Hang));
    rig.each_session(break_link);
    ends.server.send(data).await.unwrap();
    pass(1.0).await;
    rig.set_fault(Operation::Resume, None);
    wait_for_link(rig, 2).await;
}

#[test]
fn an_idle_link_that_is_closed_or_cut_is_resumed_at_once_and_only_a_cut_is_mentioned() {
    let cases: [(Break, usize); 2] = [(HostedSession::close_link, 0), (HostedSession::cut, 1)];
    for (break_link, mentions) in cases {
        run_for_each_entrance(async |rig, entrance| {
            rig.session_spec().no_keepalive = true;
            let ends = rig.open(entrance).await;
            pass(20.0).await;
            let start = Instant::now();
            rig.each_session(break_link);
            wait_for_link(rig, 2).await;
            assert_took(start, 0.04..0.05);
            ends.converse().await;
            assert_eq!(rig.calls(Operation::Resume), 1);
            log::assert_told("Resumed", mentions);
            log::assert_silent_at(Level::WARN);
        });
    }
}

/// AWS answers as it does for a session that has ended, until its gateway notices the silence after 30 s.
#[test]
fn an_idle_link_that_goes_silent_is_resumed_once_the_gateway_has_noticed_too() {
    run_for_each_entrance(async |rig, entrance| {
        rig.session_spec().no_keepalive = true;
        let ends = rig.open(entrance).await;
        pass(20.0).await;
        let start = Instant::now();
        rig.each_session(HostedSession::silence_link);
        rig.wait_for_log("it went silent").await;
        assert_took(start, 8.0..23.1);
        wait_for_link(rig, 2).await;
        assert_took(start, 30.0..33.1);
        assert!(rig.calls(Operation::Resume) > 4);
        ends.converse().await;
        log::assert_silent_at(Level::WARN);
    });
}

#[test]
fn an_upload_carries_on() {
    for break_link in BREAKS {
        run_for_each_entrance(async |rig, entrance| {
            let data = random_bytes(3, 120_000);
            let ends = rig.open(entrance).await;
            ends.client.send(&data).await.unwrap();
            assert_receives(&ends.server, &data[..30_000]).await;
            rig.each_session(break_link);
            assert_receives(&ends.server, &data[30_000..]).await;
            wait_for_link(rig, 2).await;
            ends.converse().await;
        });
    }
}

#[test]
fn a_gap_in_a_download_mends_at_the_agents_ten_messages_a_second() {
    for break_link in BREAKS {
        run_for_each_entrance(async |rig, entrance| {
            let data = random_bytes(4, 120_000);
            let ends = rig.open(entrance).await;
            lose_in_an_outage(rig, &ends, break_link, &data[..20_000]).await;
            let start = Instant::now();
            ends.server.send(&data[20_000..]).await.unwrap();
            assert_receives(&ends.client, &data).await;
            assert_took(start, 1.8..2.5);
        });
    }
}

#[test]
fn a_gap_with_too_much_behind_it_resets_its_connections_and_the_session_is_replaced() {
    run(async |rig| {
        rig.session_spec().sessions = Sessions::Exactly(1);
        let port = rig.forward().await;
        let mut ends = rig.connect(&port).await;
        let lost = random_bytes(6, 200_000);
        lose_in_an_outage(rig, &ends, HostedSession::cut, &lost).await;
        rig.each_session(|session| session.agent.message_size = 1 << 16);
        flood(&ends.server);
        let received = ends.assert_lost("128 MiB of data piled up").await;
        assert!(lost.starts_with(&received));
        rig.connect(&port).await.converse().await;
        assert_eq!(rig.dials(), [1, 1]);
        assert!(rig.world.lock().sessions[0].has_ended());
    });
}

#[test]
fn both_directions_carry_on_through_three_cuts() {
    run(async |rig| {
        let data = long_bytes(400_000);
        let ends = rig.open(Entrance::Forward).await;
        let cut_thrice = async {
            for cut in 1..=3 {
                rig.wait_until(|world| world.sessions[0].agent.port.input_bytes >= cut * 100_000).await;
                rig.each_session(HostedSession::cut);
                wait_for_link(rig, cut + 1).await;
            }
        };
        tokio::join!(ends.upload(&data), ends.download(&data), cut_thrice);
    });
}

#[test]
fn loss_duplicates_and_reordering_both_ways_change_nothing() {
    run_for_each_entrance(async |rig, entrance| {
        let ends = rig.open(entrance).await;
        let impairment = Impairment { loss: 0.05, duplication: 0.05, jitter: Duration::from_millis(5) };
        rig.world.change(|world| {
            world.surroundings.to_agent = impairment;
            world.surroundings.to_client = impairment;
        });
        let input = random_bytes(8, 150_000);
        let output = random_bytes(9, 150_000);
        tokio::join!(ends.upload(&input), ends.download(&output));
        assert_eq!(rig.calls(Operation::Resume), 0);
    });
}

#[test]
fn waking_tests_the_link_and_gives_up_a_dead_one_in_a_second() {
    run_for_each_entrance(async |rig, entrance| {
        let ends = rig.open(entrance).await;
        pass(3.0).await;
        let pings = rig.world.lock().sessions[0].links[0].pings;
        rig.wake_machine();
        pass(2.0).await;
        assert_eq!(rig.world.lock().sessions[0].links[0].pings, pings + 1);
        assert_eq!(rig.calls(Operation::Resume), 0);

        let start = Instant::now();
        rig.each_session(HostedSession::silence_link);
        rig.wake_machine();
        rig.wait_for_log("it went silent").await;
        assert_took(start, 1.0..1.2);
        ends.converse().await;
        wait_for_link(rig, 2).await;
    });
}

/// Cuts the link, lets seven attempts meet `fault`, and checks that the connection carries on after the eighth.
async fn resume_through(rig: &mut Rig, entrance: Entrance, operation: Operation, fault: Fault) {
    let ends = rig.open(entrance).await;
    let earlier = rig.calls(operation);
    rig.set_fault(operation, Some(fault));
    rig.each_session(HostedSession::cut);
    ends.client.send(b"meanwhile").await.unwrap();
    rig.wait_for_calls(operation, earlier + 7).await;
    rig.set_fault(operation, None);
    assert_receives(&ends.server, b"meanwhile").await;
    ends.converse().await;
    wait_for_link(rig, 2).await;
}

#[test]
fn resuming_outlasts_errors_and_throttling_with_a_backoff() {
    for (operation, kind) in [
        (Operation::Resume, Kind::Unreachable),
        (Operation::Resume, Kind::Throttled),
        (Operation::OpenLink, Kind::Denied),
    ] {
        run_for_each_entrance(async |rig, entrance| {
            resume_through(rig, entrance, operation, Fault::Fail(kind)).await;
            assert_eq!(rig.calls(Operation::Resume), 8);
            assert_backs_off(&rig.gaps_between(Operation::Resume)[..6], &BACKOFF, 0.05);
        });
    }
}

#[test]
fn resuming_gives_each_call_that_hangs_longer_than_the_last() {
    run_for_each_entrance(async |rig, entrance| {
        resume_through(rig, entrance, Operation::Resume, Fault::Hang).await;
        let gaps = rig.gaps_between(Operation::Resume);
        let limits = [3.0, 6.0, 12.0, 12.0, 12.0, 12.0];
        let pauses: Vec<_> = gaps.iter().zip(limits).map(|(gap, limit)| gap - limit).collect();
        assert_backs_off(&pauses, &BACKOFF, 0.01);
    });
}

#[test]
fn links_that_close_at_once_are_resumed_with_a_backoff_and_one_warning() {
    run(async |rig| {
        let ends = rig.open(Entrance::Forward).await;
        pass(3.0).await;
        for link in 2..=11 {
            rig.each_session(HostedSession::close_link);
            wait_for_link(rig, link).await;
        }
        let gaps = rig.gaps_between(Operation::Resume);
        let (at_once, paused) = gaps.split_at(3);
        assert_within(at_once.iter().sum(), 0.12..0.15);
        assert_backs_off(paused, &BACKOFF, 0.05);
        log::assert_told("keeps losing its connection", 1);
        ends.converse().await;
    });
}

/// Breaks the link while resuming fails, and returns when that was, once the connection is lost for this reason.
async fn fail_to_resume(
    rig: &mut Rig,
    entrance: Entrance,
    break_link: Break,
    kind: Kind,
    why: &str,
) -> Instant {
    let mut ends = rig.open(entrance).await;
    pass(3.0).await;
    let start = Instant::now();
    rig.set_fault(Operation::Resume, Some(Fault::Fail(kind)));
    rig.each_session(break_link);
    assert_eq!(ends.assert_lost(why).await, b"");
    start
}

#[test]
fn a_denied_resume_is_not_repeated_and_its_session_is_ended() {
    run_for_each_entrance(async |rig, entrance| {
        let why = "it could not be resumed: Resume failed with Denied";
        let start = fail_to_resume(rig, entrance, HostedSession::close_link, Kind::Denied, why).await;
        assert_took(start, 0.02..0.05);
        pass(0.1).await;
        assert_eq!(rig.calls(Operation::Resume), 1);
        assert_eq!(rig.open_sessions(), 0);
    });
}

#[test]
fn a_forward_outlives_a_denied_resume() {
    run(async |rig| {
        let port = rig.forward().await;
        let mut ends = rig.connect(&port).await;
        rig.set_fault(Operation::Resume, Some(Fault::Fail(Kind::Denied)));
        rig.each_session(HostedSession::close_link);
        ends.assert_lost("it could not be resumed").await;
        rig.connect(&port).await.converse().await;
        assert_eq!(rig.dials(), [1, 1]);
    });
}

#[test]
fn an_answer_that_may_mean_the_end_is_believed_three_seconds_after_a_close_and_a_minute_after_a_cut() {
    let cases: [(Break, f64); 2] = [(HostedSession::close_link, 3.0), (HostedSession::cut, 60.0)];
    for (break_link, patience) in cases {
        run_for_each_entrance(async |rig, entrance| {
            let start =
                fail_to_resume(rig, entrance, break_link, Kind::Lost, "Resume failed with Lost").await;
            assert_took(start, patience..patience + 3.1);
        });
    }
}

#[test]
fn resuming_is_given_up_after_five_minutes() {
    run_for_each_entrance(async |rig, entrance| {
        let why = "gave up after 5 minutes";
        let start = fail_to_resume(rig, entrance, HostedSession::cut, Kind::Unreachable, why).await;
        assert_took(start, 300.0..303.1);
    });
}
