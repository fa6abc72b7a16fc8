//! Several sessions behind one port.

use std::time::Duration;

use tokio::time::Instant;

use super::rig::ends::Ends;
use super::rig::measure::{assert_took, pass};
use super::rig::{Fault, LocalPort, Operation, Rig, log, run};
use crate::base::failure::Kind;
use crate::tunnel::Sessions;
use crate::tunnel::local::connection::ClientKind;

/// More than the time from the call that starts a session to the end of its handshake.
const OPENING_TIME: f64 = 0.1;

async fn start_download(rig: &Rig, port: &LocalPort) -> Ends {
    let ends = rig.connect(port).await;
    ends.start_long_download();
    ends
}

#[test]
fn each_saturated_session_brings_a_spare_up_to_four() {
    run(async |rig| {
        let port = rig.forward().await;
        let light_use = rig.connect(&port).await;
        light_use.converse().await;
        pass(10.0).await;
        assert_eq!(rig.calls(Operation::Start), 1);

        let mut downloads = Vec::new();
        for sessions in 2..=4 {
            downloads.push(start_download(rig, &port).await);
            let start = Instant::now();
            rig.wait_for_calls(Operation::Start, sessions).await;
            assert_took(start, 0.15..0.55);
            pass(OPENING_TIME).await;
        }
        downloads.push(start_download(rig, &port).await);
        assert_eq!(rig.dials(), [2, 1, 1, 1]);
        pass(0.55).await;
        rig.connect(&port).await.converse().await;
        assert_eq!(rig.calls(Operation::Start), 4);
    });
}

#[test]
fn a_query_on_the_spare_does_not_wait_behind_a_download() {
    run(async |rig| {
        let port = rig.forward().await;
        let _download = start_download(rig, &port).await;
        rig.wait_for_calls(Operation::Start, 2).await;
        pass(OPENING_TIME).await;
        let start = Instant::now();
        rig.connect(&port).await.converse().await;
        assert_took(start, 0.03..0.1);
        assert_eq!(rig.dials(), [1, 1]);
    });
}

#[test]
fn a_spare_that_hangs_or_is_denied_holds_nothing_up() {
    for fault in [Fault::Hang, Fault::Fail(Kind::Denied)] {
        run(async |rig| {
            let port = rig.forward().await;
            rig.set_fault(Operation::Start, Some(fault));
            let _download = start_download(rig, &port).await;
            rig.wait_for_calls(Operation::Start, 2).await;
            let start = Instant::now();
            let query = rig.connect(&port).await;
            assert_took(start, 0.01..0.02);
            query.converse().await;
            assert_eq!(rig.dials(), [2]);
            assert_eq!(rig.calls(Operation::Start), 2);
            rig.set_fault(Operation::Start, None);
            rig.stop().await.unwrap();
            assert_eq!(rig.open_sessions(), 0);
        });
    }
}

#[test]
fn a_fixed_number_open_in_parallel_before_ready_and_share_connections_evenly() {
    run(async |rig| {
        rig.session_spec().sessions = Sessions::Exactly(5);
        rig.set_fault(Operation::Start, Some(Fault::Hang));
        let port = rig.serve(ClientKind::Tcp);
        let answer_all_at_once = async {
            rig.wait_for_calls(Operation::Start, 5).await;
            rig.set_fault(Operation::Start, None);
        };
        let (ready, ()) = tokio::join!(port.forward.ready(Duration::ZERO), answer_all_at_once);
        ready.unwrap();
        assert_eq!(rig.open_sessions(), 5);
        let mut connections = Vec::new();
        while connections.len() < 15 {
            let ends = rig.connect(&port).await;
            ends.converse().await;
            connections.push(ends);
        }
        assert_eq!(rig.dials(), [3; 5]);

        pass(10.0).await;
        rig.each_session(|session| session.end("rebooted"));
        for ends in &mut connections {
            ends.assert_lost("rebooted").await;
        }
        rig.connect(&port).await.converse().await;
        pass(1.0).await;
        assert_eq!(rig.open_sessions(), 5);
        assert_eq!(rig.calls(Operation::Start), 10);
        rig.stop().await.unwrap();
        assert_eq!(rig.open_sessions(), 0);
    });
}

#[test]
fn one_session_gets_no_spare_and_no_advice_however_busy_it_is() {
    run(async |rig| {
        rig.session_spec().sessions = Sessions::Exactly(1);
        let port = rig.forward().await;
        let _downloads = [start_download(rig, &port).await, start_download(rig, &port).await];
        pass(1.0).await;
        assert_eq!(rig.calls(Operation::Start), 1);
        log::assert_told("--sessions", 0);
    });
}

#[test]
fn some_of_a_fixed_number_failing_is_a_warning_and_they_are_tried_again() {
    run(async |rig| {
        rig.session_spec().sessions = Sessions::Exactly(5);
        let port = rig.serve(ClientKind::Tcp);
        // The quota lets three go at once.
        let fail_the_rest = async {
            rig.wait_for_calls(Operation::Start, 3).await;
            rig.set_fault(Operation::Start, Some(Fault::Fail(Kind::Unreachable)));
        };
        let (ready, ()) = tokio::join!(port.forward.ready(Duration::ZERO), fail_the_rest);
        ready.unwrap();
        log::assert_told("only 3 of 5 sessions", 1);

        let start = Instant::now();
        rig.set_fault(Operation::Start, None);
        let ends = rig.connect(&port).await;
        ends.converse().await;
        rig.wait_until(|world| world.open_sessions() == 5).await;
        assert_took(start, 2.0..4.1);
        assert_eq!(rig.calls(Operation::Start), 7);
    });
}

#[test]
fn connections_that_crowd_a_session_are_told_of_sessions_once() {
    run(async |rig| {
        let port = rig.forward().await;
        let _downloads = [start_download(rig, &port).await, start_download(rig, &port).await];
        pass(1.0).await;
        log::assert_told("`--sessions 8` would spread them.", 1);
    });
}
