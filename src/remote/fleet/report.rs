//! How each node has fared, as a line of progress and as a summary.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::Notify;
use tracing::{error, info};

use crate::aws::targets::FleetNode;
use crate::base::failure::{Failure, Kind, OWN_FAILURE};
use crate::base::progress::{LiveLines, span};
use crate::base::report::{Colour, Line};

/// What has become of the command on one node.
#[derive(Clone)]
pub enum Outcome {
    NotStarted,
    /// It is starting or running, or was when it was stopped.
    Unfinished,
    Offline,
    Exited(u8),
    /// It could not be started, or no status came back.
    Failed(Failure),
}

/// The outcome on each node so far.
pub struct Tally<'a> {
    nodes: &'a [FleetNode],
    outcomes: RefCell<Vec<Outcome>>,
    changed: Notify,
}

impl Outcome {
    pub fn status(&self) -> Option<u8> {
        if let Self::Exited(status) = self { Some(*status) } else { None }
    }

    /// Says why there is no status, if there is none.
    pub fn error(&self) -> Option<String> {
        match self {
            Self::Exited(_) => None,
            Self::Failed(failure) => Some(failure.explained()),
            other => other.heading(),
        }
    }

    /// What the summary lists it under, unless it is a success.
    fn heading(&self) -> Option<String> {
        let heading = match self {
            Self::Exited(0) => return None,
            Self::Exited(status) => &format!("exited with {status}"),
            Self::Offline | Self::Failed(Failure { kind: Kind::TargetAbsent, .. }) => "offline",
            Self::Failed(Failure { kind: Kind::Denied, .. }) => "denied",
            Self::Failed(_) => "gave no status",
            Self::Unfinished => "stopped",
            Self::NotStarted => "not started",
        };
        Some(heading.to_owned())
    }
}

impl<'a> Tally<'a> {
    pub fn new(nodes: &'a [FleetNode]) -> Self {
        Self { nodes, outcomes: vec![Outcome::NotStarted; nodes.len()].into(), changed: Notify::new() }
    }

    pub fn record(&self, index: usize, outcome: Outcome) {
        self.outcomes.borrow_mut()[index] = outcome;
        self.changed.notify_one();
    }

    /// Names every node on which the command did not succeed, and returns the highest status.
    pub fn summarise(&self) -> u8 {
        let outcomes = self.outcomes.borrow();
        let mut labels = BTreeMap::<_, Vec<_>>::new();
        for (node, outcome) in self.nodes.iter().zip(outcomes.iter()) {
            if let Some(heading) = outcome.heading() {
                labels.entry(heading).or_default().push(node.label.as_str());
            }
        }
        let total = self.nodes.len();
        let succeeded = total - labels.values().map(Vec::len).sum::<usize>();
        let noun = if total == 1 { "node" } else { "nodes" };
        if labels.is_empty() {
            info!("The command succeeded on {succeeded} of {total} {noun}.");
        } else {
            let lines =
                labels.iter().map(|(heading, labels)| format!("\n  {heading}: {}", labels.join(", ")));
            error!("the command succeeded on {succeeded} of {total} {noun}{}", String::from_iter(lines));
        }
        outcomes.iter().map(|outcome| outcome.status().unwrap_or(OWN_FAILURE)).max().unwrap_or(OWN_FAILURE)
    }

    fn count(&self, is_counted: fn(&Outcome) -> bool) -> usize {
        self.outcomes.borrow().iter().filter(|outcome| is_counted(outcome)).count()
    }
}

impl LiveLines for &Tally<'_> {
    fn lines(&self) -> Vec<Line> {
        let waiting = self.count(|outcome| matches!(outcome, Outcome::NotStarted));
        let running = self.count(|outcome| matches!(outcome, Outcome::Unfinished));
        let succeeded = self.count(|outcome| matches!(outcome, Outcome::Exited(0)));
        let failed = self.nodes.len() - waiting - running - succeeded;
        let mut line = vec![
            span(format!("{succeeded} of {} succeeded", self.nodes.len()), Some(Colour::Green)),
            span(format!(", {running} running, {waiting} waiting"), None),
        ];
        if failed > 0 {
            line.push(span(format!(", {failed} failed"), Some(Colour::Yellow)));
        }
        vec![line]
    }

    fn is_idle(&self) -> bool {
        true
    }

    async fn changed(&self) {
        self.changed.notified().await;
    }

    fn measure(&mut self, _: Duration) {}
}
