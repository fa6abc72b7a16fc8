//! Clients that end their input having sent nothing, while there is no session to carry them.
//!
//! Most have left, and MySQL bans an address that dials it and hangs up too often. But one may await a greeting.

use tokio::time::Instant;

use super::rig::ends::{assert_ends_with, assert_reset};
use super::rig::measure::{assert_took, pass};
use super::rig::{Fault, LocalPort, Operation, Rig, log, run};
use crate::tunnel::local::connection::ClientKind;

/// The calls that can keep a client from its stream: before there is a session, and in an outage.
const HELD_CALLS: [Operation; 2] = [Operation::Start, Operation::Resume];

/// Serves a port on which connections wait until the fault on this call is cleared.
async fn port_that_waits_for(rig: &mut Rig, call: Operation) -> LocalPort {
    if call == Operation::Start {
        rig.set_fault(call, Some(Fault::Hang));
        return rig.serve(ClientKind::Tcp);
    }
    let port = rig.forward().await;
    rig.set_fault(call, Some(Fault::Hang));
    rig.each_session(|session| session.cut());
    rig.wait_for_calls(call, 1).await;
    port
}

/// Has a patient client and 150 empty ones connect, and returns how many of those are dialled once `seconds` are up.
async fn dials_for_a_flood(rig: &mut Rig, call: Operation, seconds: f64) -> usize {
    let port = port_that_waits_for(rig, call).await;
    let patient = port.connect();
    for _round in 1..=50 {
        drop(port.connect());
        port.connect().reset();
        port.connect().hide_presence();
    }
    pass(seconds).await;
    let waiting = port.forward.traffic().connections();
    assert_eq!(waiting.total, 151);
    assert!(waiting.open <= 5, "{} are waiting", waiting.open);

    rig.set_fault(call, None);
    let patient = rig.meet(patient).await;
    patient.converse().await;
    pass(10.0).await;
    rig.stop().await.unwrap();
    rig.dials().iter().sum::<usize>() - 1
}

#[test]
fn at_most_four_of_a_flood_are_dialled_after_a_short_wait() {
    for call in HELD_CALLS {
        run(async |rig| assert_eq!(dials_for_a_flood(rig, call, 1.0).await, 4));
    }
}

#[test]
fn none_of_a_flood_is_dialled_after_two_seconds() {
    for call in HELD_CALLS {
        run(async |rig| assert_eq!(dials_for_a_flood(rig, call, 2.1).await, 0));
    }
}

#[test]
fn a_half_closed_reader_that_waits_for_a_greeting_gets_it() {
    for call in HELD_CALLS {
        run(async |rig| {
            let port = port_that_waits_for(rig, call).await;
            let readers: Vec<_> = (0..6).map(|_| port.connect()).collect();
            for reader in &readers {
                reader.half_close();
            }
            pass(4.0).await;
            rig.set_fault(call, None);
            for reader in &readers {
                rig.accept().await.send(b"hello").await.unwrap();
                assert_ends_with(reader, b"hello").await;
            }
            assert_eq!(rig.dials(), [6]);
        });
    }
}

#[test]
fn a_reader_that_cannot_be_seen_is_reset_after_two_seconds_and_the_user_is_told() {
    for call in HELD_CALLS {
        run(async |rig| {
            let port = port_that_waits_for(rig, call).await;
            let reader = port.connect();
            reader.hide_presence();
            reader.half_close();
            let start = Instant::now();
            assert_reset(&reader).await;
            assert_took(start, 2.0..2.1);
            log::assert_told("it sent nothing, and ended while it was waiting for a session", 1);
        });
    }
}

#[test]
fn a_reader_that_leaves_after_all_is_not_dialled() {
    run(async |rig| {
        let port = port_that_waits_for(rig, Operation::Start).await;
        let reader = port.connect();
        reader.half_close();
        pass(10.0).await;
        drop(reader);
        let start = Instant::now();
        port.forward.traffic().all_closed().await;
        assert_took(start, 2.0..2.6);
        rig.set_fault(Operation::Start, None);
        pass(10.0).await;
        assert_eq!(rig.dials().iter().sum::<usize>(), 0);
    });
}
