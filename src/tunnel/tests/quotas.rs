//! Living within the quotas of StartSession, ResumeSession and TerminateSession.

use tokio::time::Instant;
use tracing::Level;

use super::rig::measure::{assert_took, assert_within, pass};
use super::rig::{Fault, Operation, log, run};
use crate::base::failure::Kind;
use crate::tunnel::Sessions;

/// Checks that a second's calls went at once, and each of the rest at its turn.
#[track_caller]
fn assert_paced(gaps: &[f64], per_second: usize) {
    let interval = 1.02 / per_second as f64;
    let mut since_first = 0.0;
    for (gap, number) in gaps.iter().zip(2_usize..) {
        since_first += gap;
        let turn = number.saturating_sub(per_second) as f64 * interval;
        assert_within(since_first, turn - 0.001..turn + 0.04);
    }
}

#[test]
fn sixteen_sessions_start_three_a_second_and_are_all_ended_within_two() {
    run(async |rig| {
        rig.session_spec().sessions = Sessions::Exactly(16);
        rig.forward().await;
        assert_eq!(rig.open_sessions(), 16);
        assert_eq!(rig.calls(Operation::Start), 16);
        assert_paced(&rig.gaps_between(Operation::Start), 3);

        let start = Instant::now();
        rig.stop().await.unwrap();
        assert_took(start, 1.7..1.9);
        assert_eq!(rig.calls(Operation::Terminate), 16);
        assert_paced(&rig.gaps_between(Operation::Terminate), 6);
        assert_eq!(rig.open_sessions(), 0);
        log::assert_silent_at(Level::INFO);
    });
}

#[test]
fn connections_survive_when_more_links_are_cut_than_may_be_resumed_at_once() {
    run(async |rig| {
        rig.session_spec().sessions = Sessions::Exactly(8);
        let port = rig.forward().await;
        let mut connections = Vec::new();
        while connections.len() < 8 {
            connections.push(rig.connect(&port).await);
        }
        rig.each_session(|session| session.cut());
        for ends in &connections {
            ends.converse().await;
        }
        assert_eq!(rig.calls(Operation::Resume), 8);
        assert_paced(&rig.gaps_between(Operation::Resume), 6);

        // This time a colleague has used the quota.
        pass(10.0).await;
        rig.set_fault(Operation::Resume, Some(Fault::Fail(Kind::Throttled)));
        rig.each_session(|session| session.cut());
        pass(1.0).await;
        rig.set_fault(Operation::Resume, None);
        for ends in &connections {
            ends.converse().await;
        }
        assert_eq!(rig.dials(), [1; 8]);
    });
}

#[test]
fn a_session_that_the_agent_has_ended_needs_no_warning_when_the_call_stays_throttled() {
    run(async |rig| {
        rig.forward().await;
        rig.set_fault(Operation::Terminate, Some(Fault::Fail(Kind::Throttled)));
        let start = Instant::now();
        rig.stop().await.unwrap();
        assert_took(start, 1.8..1.9);
        assert!(rig.world.lock().sessions[0].agent.was_told_to_terminate);
        assert_eq!(rig.open_sessions(), 0);
        log::assert_silent_at(Level::INFO);
    });
}

#[test]
fn a_session_is_ended_by_the_call_although_a_colleague_has_used_the_quota() {
    run(async |rig| {
        rig.forward().await;
        rig.set_fault(Operation::Terminate, Some(Fault::Fail(Kind::Throttled)));
        let relent = async {
            rig.wait_for_calls(Operation::Terminate, 2).await;
            rig.set_fault(Operation::Terminate, None);
        };
        let start = Instant::now();
        let (stopped, ()) = tokio::join!(rig.stop(), relent);
        stopped.unwrap();
        assert_took(start, 0.34..0.5);
        assert_eq!(rig.calls(Operation::Terminate), 3);
        log::assert_silent_at(Level::INFO);
    });
}
