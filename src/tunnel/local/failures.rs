//! Reports what goes wrong for a listener's connections, and remembers the latest of it.

use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::warn;

use super::address::LocalAddress;
use super::relay::Relayed;
use crate::base::failure::{Failure, Kind};
use crate::base::scope::Scope;
use crate::tunnel::traffic::Traffic;

const MAX_RECENT: usize = 10;

/// The failures of the connections to one local address.
pub struct Failures {
    address: LocalAddress,
    traffic: Arc<Traffic>,
    scope: Scope,
    history: Mutex<History>,
}

/// A failure as the user was told of it, and its time.
#[derive(Clone)]
pub struct Incident {
    pub text: String,
    pub at: SystemTime,
}

/// How a local connection is to end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hangup {
    /// Cleanly, which tells its client that nothing is missing.
    Close,
    Reset,
}

#[derive(Default)]
struct History {
    /// The distinct failures, latest first.
    recent: VecDeque<Incident>,
    /// The kind of the latest, and the bytes that had been received by then, until a connection ends well.
    latest: Option<(Kind, u64)>,
    /// The first exchange that the tunnel has broken off since a client last connected.
    unheeded_break: Option<Failure>,
    last_arrival_at: Option<Instant>,
}

impl Incident {
    pub fn now(failure: Failure) -> Self {
        Self { text: failure.explained(), at: SystemTime::now() }
    }
}

impl Failures {
    pub fn new(address: LocalAddress, traffic: Arc<Traffic>, scope: Scope) -> Self {
        Self { address, traffic, scope, history: Mutex::default() }
    }

    pub fn recent(&self) -> Vec<String> {
        self.history.lock().recent.iter().map(|incident| incident.text.clone()).collect()
    }

    pub fn last(&self) -> Option<Incident> {
        self.history.lock().recent.front().cloned()
    }

    /// The kind of the latest failure, unless something has worked since.
    pub fn current_kind(&self) -> Option<Kind> {
        let (kind, received) = self.history.lock().latest?;
        if received == self.traffic.received() { Some(kind) } else { None }
    }

    /// An exchange that the tunnel broke off, with no sign that its client noticed.
    pub fn unheeded_break(&self) -> Option<Failure> {
        self.history.lock().unheeded_break.clone()
    }

    /// Records a new connection, which is taken for another try at whatever was broken off.
    pub fn record_arrival(&self) {
        let mut history = self.history.lock();
        history.unheeded_break = None;
        history.last_arrival_at = Some(Instant::now());
    }

    /// Records how a connection ended, and says why if that is a failure.
    pub fn record(&self, relayed: Relayed) -> Hangup {
        let connection = self.describe_connection();
        match relayed {
            Relayed::Complete => {
                self.history.lock().latest = None;
                return Hangup::Close;
            }
            Relayed::Dropped => {}
            // A Unix socket can't be reset, so its client takes what it got for the whole reply.
            Relayed::Failed(failure) if matches!(self.address, LocalAddress::Socket(_)) => {
                let failure = failure.context(format_args!("cut {connection} short"));
                self.scope.record_loss(&failure);
                self.report(failure);
            }
            Relayed::Failed(failure) => self.report(failure.context(format_args!("reset {connection}"))),
            Relayed::BrokenOff { failure, at } => {
                let failure = failure.context(format_args!("reset {connection}"));
                self.record_break(&failure, at);
                self.report(failure);
            }
            Relayed::InputLost(failure) => {
                let failure = failure.context(format_args!("reset {connection}, and lost input"));
                self.scope.record_loss(&failure);
                self.report(failure);
            }
        }
        Hangup::Reset
    }

    /// Says why a client is being turned away.
    pub fn report_refusal(&self, failure: Failure) {
        self.report(failure.context(format_args!("refused {}", self.describe_connection())));
    }

    /// Says why a client that has no right to the port is turned away, which is no fault in the tunnel.
    pub fn report_stranger(&self, why: &str) {
        warn!("refused {}: {why}", self.describe_connection());
    }

    /// Names a connection. It is worded only if it is shown, which most never are.
    fn describe_connection(&self) -> impl Display {
        fmt::from_fn(|f| match &self.address {
            LocalAddress::Transparent => f.write_str("a connection"),
            address => write!(f, "a connection to {address}"),
        })
    }

    /// Records a break, unless a client has connected since. A pool does so before all of its connections are judged.
    fn record_break(&self, failure: &Failure, at: Instant) {
        let mut history = self.history.lock();
        if history.last_arrival_at <= Some(at) {
            history.unheeded_break.get_or_insert_with(|| failure.clone());
        }
    }

    fn report(&self, failure: Failure) {
        let kind = failure.kind;
        let incident = Incident::now(failure);
        warn!("{}", incident.text);
        let mut history = self.history.lock();
        history.latest = Some((kind, self.traffic.received()));
        history.recent.retain(|earlier| earlier.text != incident.text);
        history.recent.truncate(MAX_RECENT - 1);
        history.recent.push_front(incident);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_new_connection_answers_only_the_breaks_that_came_before_it() {
        let failures = Failures::new(LocalAddress::Transparent, Arc::default(), Scope::default());
        let break_off = |at| failures.record(Relayed::BrokenOff { failure: Kind::Lost.because("lost"), at });
        let lost_at = Instant::now();
        break_off(lost_at);
        assert!(failures.unheeded_break().is_some());

        tokio::time::advance(Duration::from_millis(5)).await;
        failures.record_arrival();
        break_off(lost_at);
        assert!(failures.unheeded_break().is_none());

        break_off(Instant::now());
        assert!(failures.unheeded_break().is_some());
    }
}
