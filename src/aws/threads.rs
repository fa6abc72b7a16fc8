//! Work that is kept off the thread that carries bytes, because it uses a home folder that may be slow.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::{OnceCell, RwLock, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{info, warn};

use crate::base::failure::{Failure, Kind};
use crate::base::os::StopRequests;
use crate::base::report;

/// A main thread's stack, which a long chain of roles needs.
const STACK_SIZE: usize = 8 << 20;
/// How long an exit waits for the threads to drop their work.
const FINISH_TIME: Duration = Duration::from_secs(2);
/// How long an exit waits for the refresh of a login, and when it says so.
const REFRESH_TIME: Duration = Duration::from_secs(15);
const MENTION_REFRESH_AFTER: Duration = Duration::from_millis(500);

static THREADS: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);
static REFRESHES: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);
static EXITING: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
/// Shared by all [`uninterrupted`] work, and taken whole by a thread that is about to drop its own.
static INTERRUPTION: RwLock<()> = RwLock::const_new(());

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
            Err(error) => {
                let _ = sender.send(Err(cannot_start(error)));
                return;
            }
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

/// Keeps [`on_own_thread`] and an exit from dropping the refresh of a login halfway, when its token is spent.
pub async fn uninterrupted<T>(refresh: impl Future<Output = T>) -> T {
    let _shared = INTERRUPTION.read().await;
    // The command's own watch may end first, and on Windows a further Ctrl-C would then end the process.
    let _stops = StopRequests::watch();
    REFRESHES.track_future(refresh).await
}

/// Ends the renewals of credentials that are under way, and so kills any `credential_process`. Call it before an exit.
pub async fn finish_renewals() {
    static FINISHED: OnceCell<()> = OnceCell::const_new();
    let finish = async || {
        EXITING.cancel();
        THREADS.close();
        finish_refreshes().await;
        let _ = timeout(FINISH_TIME, THREADS.wait()).await;
    };
    FINISHED.get_or_init(finish).await;
}

/// Waits for the refreshes of logins that are under way.
async fn finish_refreshes() {
    REFRESHES.close();
    if timeout(MENTION_REFRESH_AFTER, REFRESHES.wait()).await.is_ok() {
        return;
    }
    info!(
        "Waiting up to {} s for the refresh of your login, so that it is not lost.",
        REFRESH_TIME.as_secs()
    );
    if timeout(REFRESH_TIME, REFRESHES.wait()).await.is_err() {
        warn!("the refresh of your login did not finish, so you may have to log in again");
    }
}
