//! A connector as a transport: any number of connections, to any destination, spread over the same sessions.
//!
//! This file gives each connection a tunnel, and starts one when there is none. `sessions` keeps a tunnel's `link`s,
//! which come from its `source`. The `hub` is the part that the connector itself runs too.

pub(in crate::tunnel) mod hub;
mod link;
mod sessions;
mod source;
mod stream;

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::Shared;
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep_until, timeout};
use uuid::Uuid;

use super::pool::{PoolState, PoolStatus, Wait};
use super::session::{Launcher, Session};
use super::starter::Starter;
use crate::base::backoff::{Backoff, retry};
use crate::base::failure::{Failure, Kind};
use crate::protocol::connector::{MAX_STREAMS, Role, Secret, Subject};
use crate::tunnel::{ConnectorSpec, Destination, TunnelSpec};
use hub::{Hub, HubState, StreamHandle};
use link::{Link, greet};
use sessions::ConnectorSessions;
use source::LinkSource;
pub use stream::ConnectorStream;

/// How long a tunnel must last for the next to be started without a pause.
const STABLE_AFTER: Duration = Duration::from_secs(5);

/// The start of a tunnel, which every connection that waits for one shares.
type Attempt = Shared<oneshot::Receiver<Result<Arc<ConnectorSessions>, Failure>>>;

/// The way through the connector on one target. Its sessions last until one of them ends, or its scope does.
pub struct Connector {
    source: Arc<LinkSource>,
    state: Mutex<State>,
    status: watch::Sender<PoolStatus>,
}

struct State {
    latest: Option<Attempt>,
    not_before: Instant,
    backoff: Backoff,
    waiters: usize,
}

/// Counts a caller as waiting for a tunnel until it is dropped.
struct Waiter<'a>(&'a Connector);

impl Connector {
    /// Makes the way, which asks nothing of AWS until a connection or a session is wanted.
    pub fn new(tunnel: &TunnelSpec, spec: ConnectorSpec, launcher: Launcher) -> Arc<Self> {
        let state = State {
            latest: None,
            not_before: Instant::now(),
            backoff: Backoff::for_waiting_client(),
            waiters: 0,
        };
        let source = Arc::new(LinkSource::new(tunnel, spec, launcher));
        Arc::new(Self { source, state: Mutex::new(state), status: watch::Sender::default() })
    }

    /// Makes the next attempt use a session that the caller has started.
    pub fn adopt(&self, session: Session) {
        self.source.keep(session.into());
    }

    pub fn starter(&self) -> &Starter {
        &self.source.starter
    }

    pub fn status(&self) -> watch::Receiver<PoolStatus> {
        self.status.subscribe()
    }

    /// The most sessions that it has at once: those that were asked for, and a stand-in.
    pub fn most_sessions(&self) -> usize {
        self.source.session_count() + 1
    }

    /// Returns once the connector has answered, and any further sessions have opened or failed.
    pub async fn ready(self: &Arc<Self>, retry_for: Duration) -> Result<(), Failure> {
        self.tunnel(retry_for).await?.opened().await;
        Ok(())
    }

    /// Opens a stream, whose input may be sent before the connector has dialled.
    pub async fn open(
        self: &Arc<Self>,
        destination: &Destination,
        wait: &Wait,
    ) -> Result<ConnectorStream, Failure> {
        let limit = wait.limit.unwrap_or(Duration::MAX);
        let host = destination.host.as_deref().unwrap_or("localhost");
        let open = |state: &mut HubState| match &state.end {
            Some(end) => Some(Err(Kind::Lost.because(format!("the session to the connector ended: {end}")))),
            None => state.multiplexer.streams.open(host, destination.port).map(Ok),
        };
        let opening = async {
            let hub = self.tunnel(wait.retry_for).await?.hub.clone();
            let id = hub.take(Subject::Streams, open).await?;
            Ok(ConnectorStream(StreamHandle { hub, id }))
        };
        let _waiter = Waiter::new(self);
        timeout(limit, opening).await.unwrap_or_else(|_| Err(self.overdue(limit)))
    }

    /// Returns the tunnel, and starts one if there is none.
    async fn tunnel(self: &Arc<Self>, retry_for: Duration) -> Result<Arc<ConnectorSessions>, Failure> {
        let _waiter = Waiter::new(self);
        let attempt = || async {
            self.attempt().await.unwrap_or_else(|_| Err(Kind::Lost.because("the tunnel is closing")))
        };
        retry(retry_for, attempt).await
    }

    /// The attempt that is under way or has given the present tunnel, or else a new one.
    fn attempt(self: &Arc<Self>) -> Attempt {
        let mut state = self.state.lock();
        if let Some(latest) = &state.latest {
            match latest.clone().now_or_never() {
                None => return latest.clone(),
                Some(Ok(Ok(tunnel))) if !tunnel.has_ended() => return latest.clone(),
                Some(_) => {}
            }
        }
        let (reply, attempt) = oneshot::channel();
        self.source.starter.launcher().scope.spawn(self.clone().run(reply));
        state.latest.insert(attempt.shared()).clone()
    }

    /// Starts a tunnel, and runs it to its end.
    async fn run(self: Arc<Self>, reply: oneshot::Sender<Result<Arc<ConnectorSessions>, Failure>>) {
        self.status.send_modify(|status| {
            if status.waiting_because.is_none() {
                status.state = PoolState::Connecting;
            }
        });
        let not_before = self.state.lock().not_before;
        sleep_until(not_before).await;
        let (tunnel, first) = match self.connect().await {
            Ok(connected) => connected,
            Err(failure) => {
                self.on_failed(&failure);
                let _ = reply.send(Err(failure));
                return;
            }
        };
        let _ = reply.send(Ok(tunnel.clone()));
        let start = Instant::now();
        tokio::select! {
            biased;
            never = self.show_links(&tunnel) => never,
            () = tunnel.run(first) => {}
        }
        self.show(PoolState::NoSession);
        let mut state = self.state.lock();
        if start.elapsed() < STABLE_AFTER {
            state.pause();
        } else {
            state.backoff.reset();
        }
    }

    async fn connect(&self) -> Result<(Arc<ConnectorSessions>, Link), Failure> {
        let session = self.source.first_session().await?;
        let secret = Secret(Uuid::new_v4().into_bytes());
        let admitted = match greet(&session, &self.source.route, secret, true).await {
            Ok(admitted) => admitted,
            Err(failure) => {
                self.source.keep(session);
                return Err(failure);
            }
        };
        let hub = Hub::new(Role::Tunnel { keepalive: !self.source.spec.no_keepalive });
        let node = session.node().to_owned();
        let first = Link::new(&hub, session, admitted);
        Ok((Arc::new(ConnectorSessions::new(hub, self.source.clone(), secret, node)), first))
    }

    async fn show_links<T>(&self, tunnel: &ConnectorSessions) -> T {
        loop {
            self.show(PoolState::Ready);
            tunnel.until(|bond| bond.is_cut_off()).await;
            self.show(PoolState::Resuming);
            tunnel.until(|bond| !bond.is_cut_off()).await;
        }
    }

    fn show(&self, state: PoolState) {
        self.status.send_replace(PoolStatus { state, waiting_because: None });
    }

    fn on_failed(&self, failure: &Failure) {
        let mut state = self.state.lock();
        state.pause();
        if state.waiters == 0 {
            return self.show(PoolState::NoSession);
        }
        let state = if failure.kind == Kind::TargetAbsent {
            PoolState::WaitingForTarget
        } else {
            PoolState::Connecting
        };
        self.status.send_replace(PoolStatus { state, waiting_because: Some(failure.clone()) });
    }

    /// Says why a connection has had no stream in all the time that it may wait.
    fn overdue(&self, limit: Duration) -> Failure {
        let status = self.status.borrow();
        match (&status.waiting_because, status.state) {
            (Some(failure), _) => failure.clone(),
            (None, PoolState::Ready | PoolState::Resuming) => Kind::Lost.because(format!(
                "the tunnel has {MAX_STREAMS} connections, which is the most that a connector takes"
            )),
            (None, _) => Kind::Unreachable
                .because(format!("no session could be started in {} s", limit.as_secs()))
                .hint("AWS or the source of credentials is not answering; `ssm-tunnel doctor` shows which"),
        }
    }
}

impl State {
    fn pause(&mut self) {
        self.not_before = Instant::now() + self.backoff.pause();
    }
}

impl<'a> Waiter<'a> {
    fn new(connector: &'a Connector) -> Self {
        connector.state.lock().waiters += 1;
        Self(connector)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.waiters -= 1;
        if state.waiters == 0 && self.0.status.borrow().waiting_because.is_some() {
            self.0.show(PoolState::NoSession);
        }
    }
}
