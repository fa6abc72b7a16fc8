//! Shares the process's file descriptors between local connections and the sessions that carry them.
//!
//! A flood of clients may not take them all, or there would be none left to resume with.

use std::sync::LazyLock;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::base::os;

/// The descriptors that are kept for logs, look-ups, credentials and the runtime itself.
const GENERAL_USE: usize = 64;
/// The descriptors that connections get, however many sessions there are.
const LEAST_FOR_CONNECTIONS: usize = 8;

static FREE: LazyLock<Semaphore> = LazyLock::new(|| {
    let limit = os::open_file_limit().min(1 << 20) as usize;
    Semaphore::new(limit - GENERAL_USE.min(limit / 2))
});

/// Descriptors that are set aside until this is dropped.
pub type Descriptors = SemaphorePermit<'static>;

/// Sets aside `count` descriptors for a forward's listeners and sessions, or as many as can be spared.
pub fn reserve(count: usize) -> Option<Descriptors> {
    let spare = FREE.available_permits().saturating_sub(LEAST_FOR_CONNECTIONS);
    FREE.try_acquire_many(count.min(spare) as u32).ok()
}

/// Waits for a connection's descriptors, and calls `on_wait` if they aren't free at once.
pub async fn acquire(count: u32, on_wait: impl FnOnce()) -> Option<Descriptors> {
    if FREE.available_permits() < count as usize {
        on_wait();
    }
    FREE.acquire_many(count).await.ok()
}
