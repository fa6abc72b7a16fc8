//! A client that is waiting for its stream, and may leave before it has one.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::input::ClientInput;
use super::verdict::Interruption;
use crate::base::failure::Kind;
use crate::base::os::{ClientReader, Presence};
use crate::tunnel::local::connection::ClientKind;
use crate::tunnel::local::half_close::{FIRST_CHECK, MAX_CHECK_INTERVAL};
use crate::tunnel::route::NOT_DIALLED;

/// How many clients that ended their input without sending a byte may wait for a session, and for how long. They have
/// usually left, though one may expect a greeting, and MySQL bans an address that dials it and hangs up too often.
const MAX_EMPTY_WAITERS: usize = 4;
const EMPTY_WAIT: Duration = Duration::from_secs(2);

thread_local! {
    /// One thread carries all of a process's connections.
    static EMPTY_WAIT_PERMITS: Arc<Semaphore> = Arc::new(Semaphore::new(MAX_EMPTY_WAITERS));
}

/// Reads the start of a client's input, and returns if it is no longer worth opening a stream for.
pub async fn watch(input: &mut ClientInput<impl ClientReader>, client: ClientKind) -> Interruption {
    input.read_start().await;
    // The end of stdin is never a client that has left.
    if client == ClientKind::Stdio {
        return pending().await;
    }
    if input.has_failed() {
        return Interruption::ReadFailed;
    }
    if input.summary().total > 0 {
        return pending().await;
    }
    // A session that is open gives a stream within this time.
    sleep(FIRST_CHECK).await;
    while input.presence() == Presence::Reading {
        sleep(MAX_CHECK_INTERVAL).await;
    }
    if let Ok(_permit) = EMPTY_WAIT_PERMITS.with(Arc::clone).try_acquire_owned() {
        sleep(EMPTY_WAIT).await;
    }
    Interruption::NoStream(Kind::Lost.because(NOT_DIALLED))
}
