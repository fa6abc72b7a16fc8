//! A lost link costs a moment, and a session that is ended ends every connection.

use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::time::Instant;

use super::{Opened, open};
use crate::aws::targets::Target;
use crate::base::failure::Kind;
use crate::tunnel::tests::rig::ends::{assert_reset, long_bytes};
use crate::tunnel::tests::rig::measure::{assert_within, pass};
use crate::tunnel::tests::rig::{Fault, HostedSession, Operation, Rig, Socket, run};

type Mishap = fn(&mut HostedSession);

/// Sends megabytes, has a mishap befall some sessions a second in, and returns the longest wait after that.
async fn longest_stall(rig: &Rig, [from, to]: [&Socket; 2], sessions: usize, mishap: Mishap) -> f64 {
    let data = long_bytes(8_000_000);
    let receive = async {
        let mut received = Vec::new();
        let mut longest = Duration::ZERO;
        while received.len() < data.len() {
            let start = Instant::now();
            assert_ne!(to.handle().read_buf(&mut received).await.unwrap(), 0);
            longest = longest.max(start.elapsed());
        }
        assert!(received == data, "what arrived differs from what was sent");
        longest.as_secs_f64()
    };
    let interfere = async {
        pass(1.0).await;
        rig.world.change(|world| world.sessions[..sessions].iter_mut().for_each(mishap));
    };
    let (sent, longest, ()) = tokio::join!(from.send(&data), receive, interfere);
    sent.unwrap();
    longest
}

#[test]
fn what_a_lost_link_held_goes_over_the_others() {
    for mishap in [HostedSession::cut, HostedSession::close_link, HostedSession::silence_link] {
        for is_download in [true, false] {
            run(async |rig| {
                rig.set_round_trip(70);
                let Opened { ends, .. } = open(rig, 4).await;
                let way =
                    if is_download { [&ends.server, &ends.client] } else { [&ends.client, &ends.server] };
                assert_within(longest_stall(rig, way, 1, mishap).await, 0.0..0.7);
                assert_eq!(rig.calls(Operation::Start), 4);
            });
        }
    }
}

#[test]
fn a_session_stands_in_while_all_are_lost_and_no_longer() {
    let mishaps: [(Mishap, f64); 2] = [(HostedSession::cut, 1.0), (HostedSession::silence_link, 2.0)];
    for (mishap, limit) in mishaps {
        for sessions in [1, 4] {
            run(async |rig| {
                rig.set_round_trip(70);
                let Opened { ends, .. } = open(rig, sessions).await;
                assert_within(
                    longest_stall(rig, [&ends.server, &ends.client], sessions, mishap).await,
                    0.0..limit,
                );
                pass(60.0).await;
                assert_eq!(rig.calls(Operation::Start), sessions + 1);
                assert_eq!(rig.open_sessions(), sessions);
                assert!(rig.world.lock().sessions[sessions].has_ended());
                ends.converse().await;
            });
        }
    }
}

#[test]
fn no_session_stands_in_where_it_would_be_charged_for_or_is_not_needed() {
    run(async |rig| {
        rig.world.change(|world| world.nodes = vec!["mi-0a".into()]);
        rig.spec.target = Target::id("mi-0a".into());
        let Opened { ends, .. } = open(rig, 1).await;
        assert_within(
            longest_stall(rig, [&ends.server, &ends.client], 1, HostedSession::cut).await,
            0.0..15.0,
        );
        assert_eq!(rig.calls(Operation::Start), 1);
    });
    run(async |rig| {
        let Opened { ends, .. } = open(rig, 1).await;
        pass(1.0).await;
        rig.each_session(HostedSession::close_link);
        pass(1.0).await;
        ends.converse().await;
        assert_eq!(rig.calls(Operation::Start), 1);
    });
}

#[test]
fn the_end_of_any_one_session_ends_the_connections_and_the_next_gets_new_sessions() {
    for ended in [0, 2] {
        run(async |rig| {
            let Opened { mut ends, port, .. } = open(rig, 3).await;
            rig.world.change(|world| world.sessions[ended].end("An administrator ended it"));
            ends.assert_lost("An administrator ended it").await;
            assert_reset(&ends.server).await;
            rig.wait_until(|world| world.open_sessions() == 0).await;

            rig.connect(&port).await.converse().await;
            rig.wait_until(|world| world.open_sessions() == 3).await;
        });
    }
}

#[test]
fn a_stand_in_does_not_outlive_a_session_that_was_ended_unseen() {
    run(async |rig| {
        let Opened { mut ends, .. } = open(rig, 1).await;
        rig.set_fault(Operation::Resume, Some(Fault::Fail(Kind::Unreachable)));
        rig.each_session(HostedSession::cut);
        ends.converse().await;
        rig.world.change(|world| world.sessions[0].end("Its time is up"));
        rig.set_fault(Operation::Resume, None);
        ends.assert_lost("it ended while the connection to AWS was down").await;
        rig.wait_until(|world| world.open_sessions() == 0).await;
    });
}

#[test]
fn a_long_outage_is_mentioned_and_costs_few_attempts() {
    run(async |rig| {
        let Opened { ends, .. } = open(rig, 2).await;
        for operation in [Operation::Start, Operation::Resume] {
            rig.set_fault(operation, Some(Fault::Fail(Kind::Unreachable)));
        }
        rig.each_session(HostedSession::cut);
        ends.client.send(b"query").await.unwrap();
        rig.wait_for_log("waiting for the connector on i-0a").await;
        pass(200.0).await;
        assert!(rig.calls(Operation::Start) < 2 + 12, "{}", rig.calls(Operation::Start));
        rig.set_fault(Operation::Resume, None);
        assert_eq!(ends.server.receive(5).await.unwrap(), b"query");
    });
}

#[test]
fn sessions_are_kept_alive_only_while_the_tunnel_is_in_use() {
    let input = |rig: &Rig| -> Vec<usize> {
        rig.world
            .lock()
            .sessions
            .iter()
            .map(|session| session.agent.port.input_bytes + session.agent.port.no_ops)
            .collect()
    };
    let count_active = async |rig: &Rig| {
        let before = input(rig);
        pass(30.0).await;
        input(rig).iter().zip(before).filter(|(after, before)| *after > before).count()
    };
    for no_keepalive in [false, true] {
        run(async |rig| {
            rig.session_spec().no_keepalive = no_keepalive;
            let Opened { ends, .. } = open(rig, 8).await;
            pass(30.0).await;
            assert_eq!(count_active(rig).await, if no_keepalive { 0 } else { 8 });
            // One byte goes over one session, and none of the others may idle out meanwhile.
            ends.client.send(b"x").await.unwrap();
            assert_eq!(count_active(rig).await, 8);
            drop(ends);
            pass(30.0).await;
            assert_eq!(count_active(rig).await, 0);
        });
    }
}
