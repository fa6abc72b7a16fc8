//! Work that is kept off the thread that carries bytes, because it uses a home folder that may be slow.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::{RwLock, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::failure::{Failure, Kind};
use crate::report;

/// A main thread's stack, which a long chain of roles needs.
const STACK_SIZE: usize = 8 << 20;
/// How long an exit waits for work that must not be interrupted.
const FINISH_TIME: Duration = Duration::from_secs(2);

static THREADS: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);
static EXITING: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
/// Shared by all [`uninterrupted`] work, and taken whole by a thread that is about to drop its own.
static INTERRUPTION: RwLock<()> = RwLock::const_new(());

/// Runs a function that blocks.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(output) => output,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}

/// Runs async work that also blocks, as the SDK's providers do, on a thread and a runtime of its own.
///
/// The work is dropped when this future is, or when the process exits. Its connections die with it.
pub async fn on_own_thread<T: Send + 'static>(
    work: impl AsyncFnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let cannot_start = |error| Kind::Other.because(format!("can't start a thread: {error}"));
    let (sender, outcome) = oneshot::channel();
    let unwanted = EXITING.child_token();
    let _unwanted_on_drop = unwanted.clone().drop_guard();
    let running = THREADS.token();
    let tunnel = report::current_tunnel();
    let run = move || {
        let _running = running;
        let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => runtime,
            Err(error) => return drop(sender.send(Err(cannot_start(error)))),
        };
        let interrupted = async {
            unwanted.cancelled().await;
            INTERRUPTION.write().await
        };
        let outcome = runtime.block_on(report::for_tunnel(tunnel, async {
            tokio::select! {
                outcome = Box::pin(work()) => Some(outcome),
                _ = interrupted => None,
            }
        }));
        // A prompt may still be waiting for its answer.
        runtime.shutdown_background();
        if let Some(outcome) = outcome {
            let _ = sender.send(outcome);
        }
    };
    std::thread::Builder::new().stack_size(STACK_SIZE).spawn(run).map_err(cannot_start)?;
    outcome.await.unwrap_or_else(|_| Err(Kind::Other.because("it was interrupted")))
}

/// Keeps [`on_own_thread`] from dropping `work` halfway, as would lose a login whose refresh token is spent.
pub async fn uninterrupted<T>(work: impl Future<Output = T>) -> T {
    let _shared = INTERRUPTION.read().await;
    work.await
}

/// Ends the renewals of credentials that are under way, and so kills any `credential_process`. Call it before an exit.
pub async fn finish_renewals() {
    EXITING.cancel();
    THREADS.close();
    let _ = timeout(FINISH_TIME, THREADS.wait()).await;
}
