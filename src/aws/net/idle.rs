//! Connections that wait for their next use: one that a call has finished with, or one that is opened ahead of need.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::io::AsyncReadExt;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::{Io, Server};
use crate::base::failure::Failure;

/// How long a connection is kept. One that has waited longer may have died with the network, and would cost a timeout.
const KEPT_FOR: Duration = Duration::from_secs(4);
const MAX_IDLE: usize = 32;

type DialOutcome = Result<Box<dyn Io>, Failure>;

/// The idle connections to all servers, oldest first.
#[derive(Clone, Default)]
pub struct IdleConnections(Arc<Mutex<Vec<IdleConnection>>>);

/// What a connection is for. The two are kept apart even on one server, so that a call never takes a session's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    Calls,
    WebSocket,
}

/// A handle to the task that holds one connection. Dropping it closes the connection.
struct IdleConnection {
    server: Server,
    purpose: Purpose,
    has_been_used: bool,
    claim: oneshot::Sender<oneshot::Sender<DialOutcome>>,
}

impl IdleConnections {
    /// Starts to connect, for whoever next needs such a connection.
    pub fn open(
        &self,
        server: Server,
        purpose: Purpose,
        dial: impl Future<Output = DialOutcome> + Send + 'static,
    ) {
        let (claim, claimed) = oneshot::channel();
        tokio::spawn(async move { hold(dial.await, claimed).await });
        self.lock().push(IdleConnection { server, purpose, has_been_used: false, claim });
    }

    /// Keeps a connection on which a call has ended.
    pub fn keep(&self, server: Server, io: Box<dyn Io>) {
        let (claim, claimed) = oneshot::channel();
        tokio::spawn(hold(Ok(io), claimed));
        self.lock().push(IdleConnection { server, purpose: Purpose::Calls, has_been_used: true, claim });
    }

    /// Whether a call could be made at once.
    pub fn is_connected_to(&self, server: &Server) -> bool {
        self.lock().iter().any(|idle| idle.has_been_used && idle.server == *server)
    }

    /// Takes a connection that is ready, or else the newest, and waits for it. `None` means that the caller must dial.
    pub async fn take(&self, server: &Server, purpose: Purpose) -> Option<DialOutcome> {
        let chosen = self.remove_best(server, purpose)?;
        let (sender, dialled) = oneshot::channel();
        chosen.claim.send(sender).ok()?;
        dialled.await.ok()
    }

    fn remove_best(&self, server: &Server, purpose: Purpose) -> Option<IdleConnection> {
        let mut all = self.lock();
        let fits = |idle: &IdleConnection| idle.server == *server && idle.purpose == purpose;
        let ready = all.iter().rposition(|idle| fits(idle) && idle.has_been_used);
        let index = ready.or(all.iter().rposition(fits))?;
        Some(all.remove(index))
    }

    /// Closes those that calls have finished with.
    pub fn drop_used(&self) {
        self.lock().retain(|idle| !idle.has_been_used);
    }

    /// Locks the list, and first drops those that have closed or are too many.
    fn lock(&self) -> MutexGuard<'_, Vec<IdleConnection>> {
        let mut all = self.0.lock();
        all.retain(|idle| !idle.claim.is_closed());
        let excess = all.len().saturating_sub(MAX_IDLE);
        all.drain(..excess);
        all
    }
}

impl fmt::Debug for IdleConnections {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IdleConnections").finish_non_exhaustive()
    }
}

/// Holds a connection until it is claimed, grows old, or is closed. A failure goes only to one who has been waiting.
async fn hold(dialled: DialOutcome, mut claimed: oneshot::Receiver<oneshot::Sender<DialOutcome>>) {
    let mut io = match dialled {
        Ok(io) => io,
        Err(failure) => {
            if let Ok(claimant) = claimed.try_recv() {
                let _ = claimant.send(Err(failure));
            }
            return;
        }
    };
    let claimant = tokio::select! {
        biased;
        // A server has nothing to say before a request but goodbye.
        _ = io.read_u8() => return,
        claimant = timeout(KEPT_FOR, claimed) => claimant,
    };
    if let Ok(Ok(claimant)) = claimant {
        let _ = claimant.send(Ok(io));
    }
}
