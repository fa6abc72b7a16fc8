//! A forward outlives its sessions, and sits out a target or an API that isn't ready.

use std::time::Duration;

use tokio::time::Instant;
use tracing::Level;

use super::rig::ends::{Ends, assert_fails, assert_reset, run_for_each_entrance};
use super::rig::measure::{BACKOFF, assert_backs_off, assert_took, assert_within, pass};
use super::rig::{AgentVersion, Fault, HOST, HostBehaviour, NODE, Operation, Rig, log, run};
use crate::base::failure::Kind;
use crate::tunnel::local::connection::ClientKind;

fn set_online(rig: &Rig, is_online: bool) {
    rig.world.change(|world| world.nodes = if is_online { vec![NODE.into()] } else { Vec::new() });
}

fn set_host(rig: &Rig, behaviour: HostBehaviour) {
    rig.world.change(|world| world.surroundings.hosts.insert(HOST.into(), behaviour));
}

/// Ends the sessions once they are too old to count as failed starts, and waits until the tunnel knows.
async fn end_sessions(rig: &Rig, reason: &str) {
    pass(10.0).await;
    rig.each_session(|session| session.end(reason));
    rig.wait_for_log(reason).await;
}

#[test]
fn an_ended_session_resets_its_connections_and_only_the_next_connection_replaces_it() {
    run(async |rig| {
        let port = rig.forward().await;
        let endings = [
            ("Your session timed out due to inactivity", "timed out due to inactivity"),
            ("Maximum duration reached", "Maximum duration reached"),
            ("", "gave no reason"),
        ];
        for (earlier, (reason, told)) in endings.into_iter().enumerate() {
            let mut connections = [rig.connect(&port).await, rig.connect(&port).await];
            for ends in &connections {
                ends.converse().await;
            }
            rig.each_session(|session| session.end(reason));
            for ends in &mut connections {
                ends.assert_lost(told).await;
            }
            pass(600.0).await;
            assert_eq!(rig.calls(Operation::Start), earlier + 1);
        }
        rig.stop().await.unwrap();
        assert_eq!(rig.dials(), [2, 2, 2]);
        assert_eq!(rig.calls(Operation::Resume), 0);
    });
}

#[test]
fn a_session_that_ends_unused_says_why_and_is_replaced_with_no_pause() {
    run(async |rig| {
        let port = rig.forward().await;
        end_sessions(rig, "The target is rebooting").await;
        log::assert_told("ended: The target is rebooting", 1);
        let start = Instant::now();
        let ends = rig.connect(&port).await;
        assert_took(start, 0.08..0.15);
        ends.converse().await;
        assert_eq!(rig.dials(), [0, 1]);
    });
}

const EXPIRED: &str = "it ended while the connection to AWS was down";

fn end_while_disconnected(rig: &Rig) {
    rig.each_session(|session| {
        session.cut();
        session.end("");
    });
}

#[test]
fn a_session_that_ends_while_disconnected_is_a_loss() {
    run_for_each_entrance(async |rig, entrance| {
        let mut ends = rig.open(entrance).await;
        end_while_disconnected(rig);
        ends.assert_lost(EXPIRED).await;
        pass(60.0).await;
        assert_eq!(rig.calls(Operation::Resume), 1);
        assert_eq!(rig.calls(Operation::Start), 1);
    });
}

#[test]
fn a_session_that_ends_while_disconnected_is_replaced() {
    run(async |rig| {
        let port = rig.forward().await;
        end_while_disconnected(rig);
        rig.wait_for_log(EXPIRED).await;
        rig.connect(&port).await.converse().await;
        assert_eq!(rig.dials(), [0, 1]);
    });
}

#[test]
fn connections_are_held_while_the_target_is_away_and_share_one_backoff() {
    run(async |rig| {
        let port = rig.forward().await;
        set_online(rig, false);
        end_sessions(rig, "The target is rebooting").await;
        let clients = [port.connect(), port.connect(), port.connect()];
        rig.wait_for_calls(Operation::Start, 7).await;
        set_online(rig, true);
        for client in clients {
            rig.meet(client).await.converse().await;
        }
        assert_backs_off(&rig.gaps_between(Operation::Start)[1..], &BACKOFF, 0.03);
        assert_eq!(rig.dials(), [0, 3]);
        log::assert_told("is not connected", 1);
    });
}

#[test]
fn a_connection_is_held_for_a_minute_and_then_nothing_more_is_tried() {
    run(async |rig| {
        let port = rig.forward().await;
        set_online(rig, false);
        end_sessions(rig, "The target is rebooting").await;
        let start = Instant::now();
        assert_reset(&port.connect()).await;
        assert_took(start, 60.0..60.1);
        let calls = rig.calls(Operation::Start);
        pass(600.0).await;
        assert_eq!(rig.calls(Operation::Start), calls);
    });
}

#[test]
fn a_replacement_that_is_denied_costs_only_that_connection() {
    run(async |rig| {
        let port = rig.forward().await;
        rig.set_fault(Operation::Start, Some(Fault::Fail(Kind::Denied)));
        end_sessions(rig, "Time is up").await;
        assert_reset(&port.connect()).await;
        log::assert_told("Start failed with Denied", 1);
        rig.set_fault(Operation::Start, None);
        rig.connect(&port).await.converse().await;
        assert_eq!(rig.calls(Operation::Start), 3);
    });
}

#[test]
fn a_database_that_failed_over_is_found_again_and_old_connections_live_on() {
    run(async |rig| {
        let port = rig.forward().await;
        let old = rig.connect(&port).await;
        old.converse().await;
        rig.each_session(|session| session.agent.port.has_stale_address = true);
        for _refusal in 1..=3 {
            assert_reset(&port.connect()).await;
        }
        rig.connect(&port).await.converse().await;
        assert_eq!(rig.dials(), [4, 1]);

        pass(600.0).await;
        old.converse().await;
        let Ends { client, server: _server, .. } = old;
        drop(client);
        let start = Instant::now();
        rig.wait_until(|world| world.sessions[0].has_ended()).await;
        assert_took(start, 2.0..2.5);
    });
}

#[test]
fn constant_refusals_cause_no_storm_of_sessions() {
    run(async |rig| {
        set_host(rig, HostBehaviour::Refuses);
        let port = rig.forward().await;
        while rig.calls(Operation::Start) < 6 {
            assert_reset(&port.connect()).await;
            pass(0.25).await;
        }
        let gaps = rig.gaps_between(Operation::Start);
        assert_within(gaps[0], 0.75..1.2);
        assert_backs_off(&gaps[1..], &[4.0, 8.0, 16.0, 32.0], 0.3);
        rig.stop().await.unwrap();
        assert_eq!(rig.open_sessions(), 0);
    });
}

/// Without smux, a refusal ends the session, so each connection asks for a new one.
#[test]
fn sessions_that_end_as_soon_as_they_start_are_spaced_out() {
    run(async |rig| {
        rig.world.change(|world| world.agent = AgentVersion::WithoutSmux);
        set_host(rig, HostBehaviour::Refuses);
        let port = rig.serve(ClientKind::Tcp);
        for _refusal in BACKOFF {
            assert_reset(&port.connect()).await;
        }
        set_host(rig, HostBehaviour::Accepts);
        rig.connect(&port).await.converse().await;
        assert_backs_off(&rig.gaps_between(Operation::Start), &BACKOFF, 0.15);
    });
}

#[test]
fn keep_alives_go_out_while_a_connection_is_open_or_an_old_agent_needs_them() {
    #[derive(Debug, Clone, Copy, PartialEq)]
    enum Use {
        Never,
        Earlier,
        Now,
    }
    // The agent, whether the user opted out, the use of the session, and the no-ops in a minute.
    for (agent, no_keepalive, usage, expected) in [
        (AgentVersion::Current, false, Use::Never, 0),
        (AgentVersion::Current, false, Use::Earlier, 0),
        (AgentVersion::Current, true, Use::Now, 0),
        (AgentVersion::Current, false, Use::Now, 6),
        (AgentVersion::WithSmuxKeepalive, true, Use::Never, 6),
    ] {
        run(async |rig| {
            rig.world.change(|world| world.agent = agent);
            rig.session_spec().no_keepalive = no_keepalive;
            let port = rig.forward().await;
            let mut connections = Vec::new();
            if usage != Use::Never {
                connections.push(rig.connect(&port).await);
                connections[0].converse().await;
            }
            if usage == Use::Earlier {
                connections.clear();
            }
            // By then, an old agent has been probed for the first no-op, which it ignored.
            pass(15.0).await;
            let before = rig.world.lock().sessions[0].agent.port.no_ops;
            pass(60.0).await;
            let no_ops = rig.world.lock().sessions[0].agent.port.no_ops - before;
            assert_eq!(no_ops, expected, "{agent:?}, {usage:?}");
            assert_eq!(rig.dials(), [usize::from(usage != Use::Never)]);
            assert_eq!(rig.open_sessions(), 1);
        });
    }
}

#[test]
fn a_wait_sits_out_a_target_that_is_still_booting() {
    run_for_each_entrance(async |rig, entrance| {
        rig.spec.start_wait = Duration::from_secs(300);
        set_online(rig, false);
        let world = rig.world.clone();
        let boot = async {
            pass(200.0).await;
            world.change(|world| world.nodes.push(NODE.into()));
        };
        let start = Instant::now();
        tokio::join!(rig.open(entrance), boot);
        assert_took(start, 200.0..203.3);
        log::assert_told("Waiting: ", 1);
    });
}

#[test]
fn a_wait_runs_out_and_does_not_sit_out_a_denial() {
    for (kind, bounds) in [(Kind::TargetAbsent, 300.0..303.1), (Kind::Denied, 0.02..0.03)] {
        run(async |rig| {
            rig.set_fault(Operation::Start, Some(Fault::Fail(kind)));
            let port = rig.serve(ClientKind::Tcp);
            let start = Instant::now();
            assert_fails(port.forward.ready(Duration::from_secs(300)).await, kind, "Start failed");
            assert_took(start, bounds);
        });
    }
}

#[test]
fn brief_throttling_is_sat_out_with_pauses_and_no_word() {
    run(async |rig| {
        rig.set_fault(Operation::Start, Some(Fault::Fail(Kind::Throttled)));
        let port = rig.serve(ClientKind::Tcp);
        let relent = async {
            rig.wait_for_calls(Operation::Start, 4).await;
            rig.set_fault(Operation::Start, None);
        };
        let (ready, ()) = tokio::join!(port.forward.ready(Duration::ZERO), relent);
        ready.unwrap();
        // The quota's next turn comes later than the first pause ends.
        assert_backs_off(&rig.gaps_between(Operation::Start), &[0.35, 0.5, 1.0, 2.0], 0.03);
        rig.connect(&port).await.converse().await;
        assert_eq!(rig.dials(), [1]);
        log::assert_silent_at(Level::INFO);
    });
}
