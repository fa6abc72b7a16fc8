//! A listener whose connections are carried to one destination.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};
use tracing::{debug, warn};

use super::listener::{Connection, Listener, LocalAddress};
use super::pool::Pool;
use super::relay::Relayed;
use super::route::Route;
use crate::failure::Failure;
use crate::os;
use crate::protocol::{End, StreamEnd};
use crate::scope::Scope;
use crate::session::Launcher;

/// How long a connection waits for a target that has gone away to come back.
const HOLD: Duration = Duration::from_secs(60);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// A complaint is not repeated for this long, so that one lost session isn't reported by every connection.
const REPEAT_AFTER: Duration = Duration::from_secs(1);

/// Local connections may not take every file descriptor, or there would be none left to resume with.
static CONNECTION_SLOTS: LazyLock<Semaphore> = LazyLock::new(|| {
    let limit = os::open_file_limit().min(1 << 20) as usize;
    Semaphore::new(limit - (limit / 2).min(128))
});

#[derive(Debug)]
pub struct Forward {
    address: LocalAddress,
    route: Route,
    pool: Pool,
    last_complaint: std::sync::Mutex<Option<(String, Instant)>>,
}

impl Forward {
    /// Accepts connections until the launcher's scope stops. No session starts until one is needed.
    pub fn serve(listener: Listener, route: Route, launcher: Launcher) -> Arc<Self> {
        let (address, scope) = (listener.address().clone(), launcher.scope.clone());
        if address.tcp().is_some_and(|address| !address.ip().is_loopback()) {
            warn!("{address} is open to other machines, and whoever connects to it reaches {route}");
        }
        let pool = Pool::new(route.clone(), launcher);
        let forward = Arc::new(Self { address, route, pool, last_complaint: Default::default() });
        scope.spawn(forward.clone().accept(listener, scope.clone()));
        forward
    }

    pub fn address(&self) -> &LocalAddress {
        &self.address
    }

    pub fn route(&self) -> &Route {
        &self.route
    }

    /// Returns once a session is ready for connections, allowing `wait` for the target to come online.
    pub async fn ready(&self, wait: Duration) -> Result<(), Failure> {
        self.pool.ready(wait).await
    }

    async fn accept(self: Arc<Self>, listener: Listener, scope: Scope) {
        let mut has_warned = false;
        let mut warn_once = |why: &dyn std::fmt::Display| {
            if !std::mem::replace(&mut has_warned, true) {
                warn!("new connections to {} have to wait: {why}\nhint: raise `ulimit -n`", self.address);
            }
        };
        loop {
            if CONNECTION_SLOTS.available_permits() == 0 {
                warn_once(&"too many open files");
            }
            let Ok(slot) = CONNECTION_SLOTS.acquire().await else { return };
            match listener.accept().await {
                Ok(connection) => scope.spawn(self.clone().carry(connection, slot)),
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    warn_once(&error);
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    async fn carry(self: Arc<Self>, mut connection: Connection, _slot: SemaphorePermit<'static>) {
        let stream = match self.pool.open(HOLD).await {
            Ok(stream) => stream,
            Err(failure) => return self.complain(failure),
        };
        debug!("carrying a connection from {} to {}", self.address, self.route);
        match connection.relay(&stream).await {
            Relayed::Ended(StreamEnd::Lost(End::Stopped)) => {}
            Relayed::Ended(end) => match self.route.judge(&end) {
                Ok(()) if matches!(end, StreamEnd::Closed { unsent: 1.. }) => {}
                Ok(()) => connection.close(),
                Err(failure) => self.complain(failure),
            },
            Relayed::ReadFailed(error) | Relayed::WriteFailed(error) => debug!("a client went away: {error}"),
        }
    }

    /// Says why a connection is being reset.
    fn complain(&self, failure: Failure) {
        let text = failure.context(format_args!("reset a connection to {}", self.address)).explained();
        let mut last = self.last_complaint.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if last.as_ref().is_some_and(|(said, at)| *said == text && at.elapsed() < REPEAT_AFTER) {
            return debug!("{text}");
        }
        warn!("{text}");
        *last = Some((text, Instant::now()));
    }
}
