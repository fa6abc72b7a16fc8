//! Takes a forward's connections from its listener, within the limits on descriptors and on clients that wait.

use std::fmt::Display;
use std::io::ErrorKind::{ConnectionAborted, ConnectionReset, NotConnected};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::address::LocalAddress;
use super::connection::Connection;
use super::descriptors::{self, Descriptors};
use super::listener::{BACKLOG, Listener};
use crate::base::backoff::ACCEPT_PAUSE;
use crate::base::failure::{Failure, Kind};

/// How long the kernel's queue must give nothing to count as empty, once we are stopping.
const QUEUE_EMPTY_AFTER: Duration = Duration::from_millis(2);

/// How many connections may wait for a stream. Others wait in the kernel, and are refused if no permit comes free soon.
pub const MAX_WAITING: usize = 1024;
const PERMIT_TIMEOUT: Duration = Duration::from_secs(1);

/// A listener, with the count of its connections that wait for a stream.
pub struct Acceptor {
    listener: Listener,
    descriptors_each: u32,
    wait_permits: Arc<Semaphore>,
    is_refusing: bool,
    has_warned: AtomicBool,
    /// How many more connections may be taken once we are stopping: those that the kernel had queued.
    left_when_stopping: u32,
}

/// A connection, with what it holds.
pub struct AcceptedConnection {
    pub connection: Box<dyn Connection>,
    /// Its permit to wait for a stream, unless too many are waiting.
    pub wait_permit: Option<OwnedSemaphorePermit>,
    pub descriptors: Option<Descriptors>,
}

/// The failure of a connection that gets no permit.
pub fn too_many_waiting(destination: &impl Display) -> Failure {
    Kind::Lost.because(format!("{MAX_WAITING} others are waiting to reach {destination}"))
}

impl Acceptor {
    pub fn new(listener: Listener, descriptors_each: u32) -> Self {
        let wait_permits = Arc::new(Semaphore::new(MAX_WAITING));
        Self {
            listener,
            descriptors_each,
            wait_permits,
            is_refusing: false,
            has_warned: AtomicBool::new(false),
            left_when_stopping: 2 * BACKLOG,
        }
    }

    /// Returns `None` after `stop`, once the clients that had already connected are all taken. They may have written
    /// their input and left.
    pub async fn next(&mut self, stop: &CancellationToken) -> Option<AcceptedConnection> {
        let connection = match stop.run_until_cancelled(self.accept()).await {
            Some(connection) => connection,
            None => {
                self.left_when_stopping = self.left_when_stopping.checked_sub(1)?;
                timeout(QUEUE_EMPTY_AFTER, self.accept()).await.ok()?
            }
        };
        let descriptors =
            descriptors::acquire(self.descriptors_each, || self.warn_of_wait("too many open files")).await;
        let permits = self.wait_permits.clone();
        let wait_permit = if self.is_refusing {
            permits.try_acquire_owned().ok()
        } else {
            timeout(PERMIT_TIMEOUT, permits.acquire_owned()).await.ok().and_then(Result::ok)
        };
        self.is_refusing = wait_permit.is_none();
        Some(AcceptedConnection { connection, wait_permit, descriptors })
    }

    async fn accept(&self) -> Box<dyn Connection> {
        loop {
            match self.listener.accept().await {
                Ok(connection) => return connection,
                // The client left while it was queued, which each system reports in its own way.
                Err(error) if matches!(error.kind(), ConnectionAborted | ConnectionReset | NotConnected) => {}
                Err(error) => {
                    self.warn_of_wait(error);
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    fn warn_of_wait(&self, why: impl Display) {
        if !self.has_warned.swap(true, Ordering::Relaxed) {
            warn!(
                "new connections {} have to wait: {why}\nhint: raise `ulimit -n`",
                match self.listener.address() {
                    LocalAddress::Transparent => "to other hosts".into(),
                    address => format!("to {address}"),
                }
            );
        }
    }
}
