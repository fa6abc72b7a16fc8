//! Keeping work that blocks off the thread that carries bytes.

/// Does work on another thread, so that the one that carries bytes never waits for a disk.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(outcome) => outcome,
        // The runtime is ending, or the work has panicked, which stops the process.
        Err(_) => std::future::pending().await,
    }
}
