//! However a tunnel ends, it leaves no session open, or says that it may have.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::Level;

use super::rig::ends::{Entrance, run_for_each_entrance};
use super::rig::measure::assert_took;
use super::rig::{Fault, Operation, log, run, run_with_seed};
use crate::tunnel::SessionSpec;

/// Terraform kills a provider after two seconds.
#[test]
fn a_stop_waits_under_two_seconds_for_a_terminate_session_that_never_answers() {
    run(async |rig| {
        rig.forward().await;
        rig.set_fault(Operation::Terminate, Some(Fault::Hang));
        let start = Instant::now();
        rig.stop().await.unwrap();
        assert_took(start, 1.8..1.86);
        log::assert_told("can't terminate session 0: AWS did not answer", 1);
        assert_eq!(rig.open_sessions(), 0);
    });
}

#[test]
fn a_stop_waits_under_a_second_for_a_start_session_that_never_answers() {
    run(async |rig| {
        rig.set_fault(Operation::Start, Some(Fault::Hang));
        let _stdio = rig.stdio();
        rig.wait_for_calls(Operation::Start, 1).await;
        let start = Instant::now();
        rig.scope.close().await;
        assert_took(start, 0.9..0.91);
        log::assert_told("may stay open until it times out", 1);
    });
}

#[test]
fn a_stop_while_resuming_ends_the_session() {
    run_for_each_entrance(async |rig, entrance| {
        let _ends = rig.open(entrance).await;
        rig.set_fault(Operation::Resume, Some(Fault::Hang));
        rig.each_session(|session| session.cut());
        rig.wait_for_calls(Operation::Resume, 1).await;
        let start = Instant::now();
        rig.scope.close().await;
        assert_took(start, 0.02..0.03);
        assert_eq!(rig.open_sessions(), 0);
    });
}

/// A session opens in 80 ms, so the stops fall in every step of that, and after it.
#[test]
fn a_stop_at_any_millisecond_of_a_start_leaves_no_session_open() {
    for moment in 0..120 {
        run_with_seed(moment, async |rig| {
            if moment % 2 == 0 {
                rig.session_spec().document = Some(SessionSpec::SSH_DOCUMENT.into());
            }
            let _stdio = rig.stdio();
            sleep(Duration::from_millis(moment)).await;
            rig.scope.close().await;
            assert_eq!(rig.open_sessions(), 0);
            log::assert_silent_at(Level::WARN);
        });
    }
}

#[test]
fn two_hundred_short_runs_leave_no_session_open() {
    for seed in 0..200 {
        run_with_seed(seed, async |rig| {
            rig.spec.linger = Some(Duration::from_millis(20));
            let mut ends = rig.open(Entrance::Ssh).await;
            // As ssh does: it closes the pipe, or hangs up on its proxy.
            if seed % 2 == 0 {
                ends.client.half_close();
                ends.assert_ends_with(b"").await;
            }
            rig.stop().await.unwrap();
            ends.assert_ends_with(b"").await;
            assert_eq!(rig.open_sessions(), 0);
            log::assert_silent_at(Level::INFO);
        });
    }
}
