//! Counts of what the world has seen, and bounds on the paused clock. All times are in seconds.

use std::ops::Range;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Operation, Rig};

/// The longest pauses between the tries of a call that a client is waiting on. Jitter takes up to half of each.
pub const BACKOFF: [f64; 6] = [0.25, 0.5, 1.0, 2.0, 3.0, 3.0];

impl Rig {
    pub fn calls(&self, operation: Operation) -> usize {
        self.world.lock().count_calls(operation)
    }

    pub async fn wait_for_calls(&self, operation: Operation, count: usize) {
        self.wait_until(|world| world.count_calls(operation) >= count).await;
    }

    /// The times between one call and the next.
    pub fn gaps_between(&self, operation: Operation) -> Vec<f64> {
        let world = self.world.lock();
        let calls: Vec<_> = world.calls.iter().filter(|call| call.operation == operation).collect();
        calls.windows(2).map(|pair| (pair[1].at - pair[0].at).as_secs_f64()).collect()
    }

    /// How often each session has dialled its destination.
    pub fn dials(&self) -> Vec<usize> {
        self.world.lock().sessions.iter().map(|session| session.agent.port.dials).collect()
    }

    pub fn open_sessions(&self) -> usize {
        self.world.lock().open_sessions()
    }
}

/// Lets time pass.
pub async fn pass(seconds: f64) {
    sleep(Duration::from_secs_f64(seconds)).await;
}

#[track_caller]
pub fn assert_took(since: Instant, bounds: Range<f64>) {
    assert_within(since.elapsed().as_secs_f64(), bounds);
}

/// Checks that each gap is a pause of a backoff, and at most `overhead` more.
#[track_caller]
pub fn assert_backs_off(gaps: &[f64], longest_pauses: &[f64], overhead: f64) {
    assert_eq!(gaps.len(), longest_pauses.len(), "the gaps are {gaps:?}");
    for (&gap, longest) in gaps.iter().zip(longest_pauses) {
        assert_within(gap, longest / 2.0..longest + overhead);
    }
}

#[track_caller]
pub fn assert_within(seconds: f64, bounds: Range<f64>) {
    assert!(bounds.contains(&seconds), "{seconds} s is not in {bounds:?}");
}
