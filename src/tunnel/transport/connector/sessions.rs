//! The sessions of one tunnel through a connector, from its first link until it ends.
//!
//! No session that was asked for is ever replaced: it is resumed, and if it ends, so does every connection. An
//! administrator and AWS's time limit therefore have the same hold on this tunnel as on any other.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::select_all;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::{debug, warn};

use super::hub::Hub;
use super::link::{Link, greet};
use super::source::LinkSource;
use crate::aws::quota::Priority;
use crate::aws::ssm::is_charged;
use crate::base::backoff::Backoff;
use crate::base::failure::Failure;
use crate::protocol::End;
use crate::protocol::connector::{Bond, LinkId, Secret};
use crate::tunnel::transport::session::Session;

/// The pauses between stand-ins, and the time without one after which the next is started at once.
const STAND_IN_BACKOFF: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(60));
const STAND_IN_RESET_AFTER: Duration = Duration::from_secs(60);
/// How long every link may be lost before the user is told.
const MENTION_LOSS_AFTER: Duration = Duration::from_secs(10);

/// A tunnel that a connector has admitted.
pub struct ConnectorSessions {
    pub hub: Arc<Hub>,
    source: Arc<LinkSource>,
    secret: Secret,
    /// The node of the first session, which all others must be on.
    node: String,
    /// The links that were asked for, as opposed to a stand-in.
    links: Mutex<Vec<LinkId>>,
    /// The sessions of those, from their start.
    sessions: Mutex<Vec<Arc<Session>>>,
    openings: watch::Sender<Openings>,
}

/// How the start of the sessions after the first is going.
#[derive(Default)]
struct Openings {
    left: usize,
    failure: Option<Failure>,
}

impl ConnectorSessions {
    pub fn new(hub: Arc<Hub>, source: Arc<LinkSource>, secret: Secret, node: String) -> Self {
        let openings = watch::Sender::new(Openings { left: source.session_count() - 1, failure: None });
        Self { hub, source, secret, node, links: Mutex::default(), sessions: Mutex::default(), openings }
    }

    /// Runs the tunnel until one of its links closes. If no session has ended, they are all kept for the next tunnel.
    pub async fn run(&self, first: Link) {
        self.sessions.lock().push(first.session.clone());
        let mut links = vec![self.carry(first).boxed()];
        links.extend((1..self.source.session_count()).map(|_| self.open_and_carry().boxed()));
        tokio::select! {
            biased;
            (end, ..) = select_all(links) => self.hub.end(end),
            end = self.stand_in_when_cut_off() => self.hub.end(end),
            never = self.mention_long_losses() => never,
            () = self.hub.run() => {}
        }
        // This lets go of whoever waits for sessions that will now never open.
        self.openings.send_modify(|openings| openings.left = 0);
        let sessions = std::mem::take(&mut *self.sessions.lock());
        if sessions.iter().all(|session| session.end().is_none()) {
            sessions.into_iter().for_each(|session| self.source.keep(session));
        }
    }

    pub fn has_ended(&self) -> bool {
        self.hub.look(|state| state.end.is_some())
    }

    /// Returns once every session has opened or failed.
    pub async fn opened(&self) {
        let _ = self.openings.subscribe().wait_for(|openings| openings.left == 0).await;
    }

    /// Opens a further link that was asked for, and carries it. If it can't be opened, the tunnel does without.
    async fn open_and_carry(&self) -> End {
        let opening = async {
            let session = self.source.further_session(&self.node, Priority::Extra).await?;
            self.sessions.lock().push(session.clone());
            let joined = self.join(session.clone()).await;
            if joined.is_err() {
                self.sessions.lock().retain(|other| !Arc::ptr_eq(other, &session));
            }
            joined
        };
        let opened = opening.await;
        self.count_opening(opened.as_ref().err());
        match opened {
            Ok(link) => self.carry(link).await,
            Err(_) => pending().await,
        }
    }

    async fn carry(&self, link: Link) -> End {
        self.links.lock().push(link.id());
        link.carry().await
    }

    async fn join(&self, session: Arc<Session>) -> Result<Link, Failure> {
        let admitted = greet(&session, &self.source.route, self.secret, false).await?;
        Ok(Link::new(&self.hub, session, admitted))
    }

    fn count_opening(&self, failure: Option<&Failure>) {
        self.openings.send_modify(|openings| {
            openings.left -= 1;
            openings.failure = failure.cloned().or(openings.failure.take());
            if let Openings { left: 0, failure: Some(failure) } = openings {
                let open = self.hub.look(|state| state.multiplexer.bond.link_count());
                let wanted = self.source.session_count();
                warn!("only {open} of {wanted} sessions are open: {}", failure.explained());
            }
        });
    }

    /// Keeps one more session for as long as all the others are lost. After a resume, the agent takes seconds to resend
    /// what a link had in flight, whereas a new session has it at once. Returns only if AWS ends that session.
    async fn stand_in_when_cut_off(&self) -> End {
        if is_charged(&self.node) {
            return pending().await;
        }
        let mut backoff = STAND_IN_BACKOFF;
        let mut not_before = Instant::now();
        loop {
            self.until(Bond::is_stuck).await;
            if not_before.elapsed() > STAND_IN_RESET_AFTER {
                backoff.reset();
            }
            let stand_in = async {
                sleep_until(not_before).await;
                not_before = Instant::now() + backoff.pause();
                self.stand_in().await
            };
            tokio::select! {
                biased;
                () = self.until(|bond| self.has_recovered(bond)) => {}
                end = stand_in => if let Some(end) = end {
                    return end;
                },
            }
        }
    }

    /// Runs one stand-in until it is lost too, or returns how it ended.
    async fn stand_in(&self) -> Option<End> {
        debug!("starting a session to stand in for those that were lost");
        let joined =
            async { self.join(self.source.further_session(&self.node, Priority::Needed).await?).await }.await;
        let link = joined.inspect_err(|failure| debug!("no session can stand in: {failure}")).ok()?;
        tokio::select! {
            biased;
            end = link.carry() => Some(end),
            () = self.until(|bond| bond.is_lost(link.id())) => None,
        }
    }

    /// Whether any of the links that were asked for is working again.
    fn has_recovered(&self, bond: &Bond) -> bool {
        self.links.lock().iter().any(|&link| bond.is_working(link))
    }

    async fn mention_long_losses<T>(&self) -> T {
        loop {
            self.until(Bond::is_stuck).await;
            tokio::select! {
                biased;
                () = self.until(|bond| !bond.is_cut_off()) => continue,
                () = sleep(MENTION_LOSS_AFTER) => {}
            }
            warn!(
                "waiting for the connector on {}: no session has reached it for a while",
                self.source.route.target
            );
            self.until(|bond| !bond.is_cut_off()).await;
        }
    }

    /// Waits until something `holds` of the links' condition.
    pub async fn until(&self, holds: impl Fn(&Bond) -> bool) {
        loop {
            let changed = self.hub.links_changed.notified();
            if self.hub.look(|state| holds(&state.multiplexer.bond)) {
                return;
            }
            changed.await;
        }
    }
}
