//! A group of tasks that stop together, and that can be waited for while they clean up.
//!
//! An orderly stop has two steps. [`Scope::drain`] waits for the deliveries, which hold input from clients, and then
//! [`Scope::close`] ends everything else.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::info;

use crate::base::failure::{Failure, Kind};
use crate::base::report;

/// How long tasks get to end their sessions. Terraform kills a provider two seconds after asking it to leave.
pub const CLEAN_UP_TIME: Duration = Duration::from_millis(1800);

/// How long a delivery may hold up a stop in all, and with no progress.
pub const DELIVERY_TIME: Duration = Duration::from_secs(5 * 60);
pub const DELIVERY_STALL_TIME: Duration = Duration::from_secs(30);
const MENTION_DELIVERY_AFTER: Duration = Duration::from_millis(500);

/// A handle to a group of tasks.
#[derive(Debug, Clone)]
pub struct Scope {
    stop: CancellationToken,
    drain: CancellationToken,
    tasks: TaskTracker,
    /// The tunnel whose log the tasks write to.
    name: Option<Arc<str>>,
    /// This scope's own, and then those of the scopes around it.
    deliveries: Vec<watch::Sender<Deliveries>>,
}

/// How many deliveries are under way, and what they have lost.
#[derive(Debug, Default)]
struct Deliveries {
    pending: usize,
    /// The first loss of each tunnel, oldest first.
    losses: Vec<Loss>,
    first_loss_while_draining: Option<Failure>,
}

/// Input that was lost with no client left to tell.
#[derive(Debug)]
struct Loss {
    tunnel: Option<Arc<str>>,
    failure: Failure,
    at: SystemTime,
}

/// Counts a delivery as pending until it is dropped. If it is dropped `unfinished`, its input is lost.
struct Pending {
    scope: Scope,
    unfinished: Option<Failure>,
}

impl Default for Scope {
    fn default() -> Self {
        Self {
            stop: CancellationToken::new(),
            drain: CancellationToken::new(),
            tasks: TaskTracker::new(),
            name: None,
            deliveries: vec![watch::Sender::default()],
        }
    }
}

impl Scope {
    /// Runs a task that is simply dropped when the scope stops. It is not polled again first, since it would take the end
    /// of its fellow tasks for a failure.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        // Unboxed, each layer of `async fn` around the task would keep room for another copy of it.
        let task = Box::pin(task);
        let stop = self.stop.clone();
        self.spawn_with_clean_up(async move {
            tokio::select! {
                biased;
                () = stop.cancelled() => {}
                () = task => {}
            }
        });
    }

    /// Runs a task that watches [`Self::stopped`] itself, and then has [`CLEAN_UP_TIME`] to finish.
    pub fn spawn_with_clean_up(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(report::for_tunnel(self.name.clone(), task));
    }

    /// Runs a task that carries input to `destination`. It must watch [`Self::draining`], and then return once that
    /// input is delivered.
    pub fn spawn_delivery(&self, destination: String, task: impl Future<Output = ()> + Send + 'static) {
        let unfinished =
            Kind::Lost.because(format!("stopped before all input was known to have reached {destination}"));
        let pending = Pending { scope: self.clone(), unfinished: Some(unfinished) };
        self.update(|deliveries| deliveries.pending += 1);
        self.spawn(async move {
            let mut pending = pending;
            let overdue = async {
                pending.scope.drain.cancelled().await;
                sleep(MENTION_DELIVERY_AFTER).await;
                info!("{}. A signal cuts that short.", waiting_for_delivery(&destination));
                sleep(DELIVERY_TIME).await;
            };
            tokio::select! {
                biased;
                () = task => pending.unfinished = None,
                () = overdue => {}
            }
        });
    }

    /// A scope that can be drained and closed by itself, and that this one waits for.
    pub fn child(&self) -> Self {
        let child = Self {
            stop: self.stop.child_token(),
            drain: self.drain.child_token(),
            tasks: TaskTracker::new(),
            name: self.name.clone(),
            deliveries: [&[watch::Sender::default()], &self.deliveries[..]].concat(),
        };
        let watched = child.clone();
        self.spawn_with_clean_up(async move {
            watched.stopped().await;
            watched.close().await;
        });
        child
    }

    /// Puts what its tasks report down to a tunnel.
    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Records that input was lost, and that its client may not know.
    pub fn record_loss(&self, loss: &Failure) {
        self.update(|deliveries| {
            if deliveries.losses.iter().all(|earlier| earlier.tunnel != self.name) {
                let tunnel = self.name.clone();
                deliveries.losses.push(Loss { tunnel, failure: loss.clone(), at: SystemTime::now() });
            }
            if self.drain.is_cancelled() {
                deliveries.first_loss_while_draining.get_or_insert_with(|| loss.clone());
            }
        });
    }

    /// The first loss of input in this scope, at any time.
    pub fn first_loss(&self) -> Option<Failure> {
        self.deliveries[0].borrow().losses.first().map(|loss| loss.failure.clone())
    }

    /// The [first loss](Self::first_loss) with its time, as the error of a tunnel that may have run for long since.
    pub fn dated_first_loss(&self) -> Option<Failure> {
        let deliveries = self.deliveries[0].borrow();
        let Loss { failure, at, .. } = deliveries.losses.first()?;
        let time = humantime::format_rfc3339_seconds(*at);
        let dated = Kind::Lost.because(format!("earlier, at {time}: {}", failure.message));
        Some(dated.hint("check that the destination has all that clients have sent since then"))
    }

    /// Forgets what this scope's tunnel has lost, here and in the scopes around it, once another process reports that.
    pub fn forget_losses(&self) {
        self.update(|deliveries| deliveries.losses.retain(|loss| loss.tunnel != self.name));
    }

    /// The token that tells deliveries to finish. Cancelling it begins a [drain](Self::drain).
    pub fn draining(&self) -> &CancellationToken {
        &self.drain
    }

    /// Waits for the deliveries, and fails if any input was lost meanwhile. `skip` stops the waiting.
    pub async fn drain(&self, skip: impl Future) -> Result<(), Failure> {
        self.drain.cancel();
        let mut deliveries = self.deliveries[0].subscribe();
        tokio::select! {
            biased;
            Ok(done) = deliveries.wait_for(|it| it.pending == 0) => {
                done.first_loss_while_draining.clone().map_or(Ok(()), Err)
            }
            _ = skip => Err(Kind::Lost.because("stopped before all input was known to be delivered")),
        }
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    pub async fn stopped(&self) {
        self.stop.cancelled().await;
    }

    /// Stops every task and waits for them.
    pub async fn close(&self) {
        self.stop();
        self.tasks.close();
        // A moment longer than the tasks give themselves, so that they get to say what they left undone.
        let _ = tokio::time::timeout(CLEAN_UP_TIME + Duration::from_millis(50), self.tasks.wait()).await;
    }

    fn update(&self, change: impl Fn(&mut Deliveries)) {
        for deliveries in &self.deliveries {
            deliveries.send_modify(&change);
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if let Some(loss) = &self.unfinished
            && self.scope.drain.is_cancelled()
        {
            self.scope.record_loss(loss);
        }
        self.scope.update(|deliveries| deliveries.pending -= 1);
    }
}

/// Returns some time after a stop, or after it is first awaited if that is later.
pub async fn after_stop(stop: &CancellationToken, time: Duration) {
    stop.cancelled().await;
    sleep(time).await;
}

/// The line that says what a stop is waiting for, and for how long.
pub fn waiting_for_delivery(destination: &str) -> String {
    let minutes = DELIVERY_TIME.as_secs() / 60;
    let seconds = DELIVERY_STALL_TIME.as_secs();
    format!(
        "Delivering the last input to {destination}, for up to {minutes} minutes, or {seconds} s with no progress"
    )
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_stopped_task_never_sees_its_fellows_go() {
        let scope = Scope::default();
        let (held, released) = oneshot::channel::<()>();
        let (report, reported) = oneshot::channel();
        scope.spawn(async move {
            let _ = released.await;
            let _ = report.send(());
        });
        tokio::task::yield_now().await;

        scope.stop();
        drop(held);
        assert!(reported.await.is_err());
    }
}
