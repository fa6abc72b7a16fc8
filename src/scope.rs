//! A group of tasks that stop together, and that can be waited for while they clean up.

use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Terraform kills a provider two seconds after asking it to leave, and nobody else likes waiting either.
pub const CLEAN_UP_TIME: Duration = Duration::from_millis(1800);

#[derive(Debug, Clone, Default)]
pub struct Scope {
    stop: CancellationToken,
    tasks: TaskTracker,
}

impl Scope {
    /// Runs a task that is simply dropped when the scope stops.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stop.clone().run_until_cancelled_owned(task));
    }

    /// Runs a task that watches [`Self::stopped`] itself, and then has [`CLEAN_UP_TIME`] to finish.
    pub fn spawn_with_clean_up(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(task);
    }

    /// A scope that can be closed by itself, and that closing this one waits for.
    pub fn child(&self) -> Self {
        let child = Self { stop: self.stop.child_token(), tasks: TaskTracker::new() };
        let watched = child.clone();
        self.spawn_with_clean_up(async move {
            watched.stopped().await;
            watched.close().await;
        });
        child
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
}
