//! Getting a new websocket for a session that has lost its own.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tracing::{debug, warn};
use uuid::Uuid;

use super::link::{Link, Loss};
use crate::aws::Aws;
use crate::backoff::Backoff;
use crate::failure::{Failure, Kind};
use crate::protocol::End;

const GIVE_UP_AFTER: Duration = Duration::from_secs(5 * 60);

/// An attempt made while the network is still down hangs, and would hide that it has come back. Each
/// timeout doubles the next, so that a link that is merely slow gets through too.
const FIRST_ATTEMPT_TIME: Duration = Duration::from_secs(3);
const LONGEST_ATTEMPT_TIME: Duration = Duration::from_secs(12);

/// A link that lasts this long has worked, and its loss begins a new outage.
const PROVEN_AFTER: Duration = Duration::from_secs(2);
/// After this many links in a row that were lost sooner, each attempt waits for the backoff.
const MAX_SHORT_LINKS: u32 = 3;

/// AWS gives one answer for a session that has ended and for one that it still thinks is connected. The second can
/// last only until the gateway has noticed the loss, which takes no time if it closed the link itself.
const NOTICED_AFTER_CLOSE: Duration = Duration::from_secs(3);
const NOTICED_AFTER_BREAK: Duration = Duration::from_secs(60);

/// One spell without a working link. It outlasts links that close as soon as they open, so that those
/// can't turn into a storm of attempts.
pub struct Outage {
    since: Instant,
    connected_at: Instant,
    /// When the gateway is sure to know that the last link is gone.
    noticed_at: Instant,
    short_links: u32,
    backoff: Backoff,
    attempt_time: Duration,
    has_asked_for_credentials: bool,
}

impl Outage {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            since: now,
            connected_at: now,
            noticed_at: now,
            short_links: 0,
            backoff: Backoff::for_waiting_client(),
            attempt_time: FIRST_ATTEMPT_TIME,
            has_asked_for_credentials: false,
        }
    }

    pub fn on_link_lost(&mut self, session_id: &str, loss: &Loss) {
        if self.connected_at.elapsed() > PROVEN_AFTER {
            *self = Self::new();
        } else {
            self.short_links += 1;
        }
        let noticed_after =
            if matches!(loss, Loss::Closed) { NOTICED_AFTER_CLOSE } else { NOTICED_AFTER_BREAK };
        self.noticed_at = Instant::now() + noticed_after;
        if self.short_links == MAX_SHORT_LINKS + 1 {
            warn!(
                "session {session_id} keeps losing its connection to AWS ({loss}), so it is resumed less often"
            );
        }
    }

    pub fn is_flapping(&self) -> bool {
        self.short_links > MAX_SHORT_LINKS
    }

    pub async fn resume(&mut self, aws: &Aws, session_id: &str, client_id: Uuid) -> Result<Link, End> {
        let (mut problem, mut must_pause) =
            ("each new connection was closed at once".to_owned(), self.is_flapping());
        while self.since.elapsed() < GIVE_UP_AFTER {
            if std::mem::replace(&mut must_pause, true) {
                sleep(self.backoff.pause()).await;
            }
            let failure = match self.attempt(aws, session_id, client_id).await {
                Ok(link) => {
                    self.connected_at = Instant::now();
                    return link.ok_or(End::Expired);
                }
                Err(failure) => failure,
            };
            debug!("session {session_id} is not resumed yet: {failure}");
            match failure.kind {
                Kind::Denied => return Err(End::NotResumed(failure.explained())),
                Kind::Lost if Instant::now() >= self.noticed_at => {
                    return Err(End::NotResumed(failure.message));
                }
                Kind::Credentials if !self.has_asked_for_credentials => {
                    self.has_asked_for_credentials = true;
                    warn!("{}", failure.clone().context("the tunnel is waiting to resume").explained());
                }
                _ => {}
            }
            problem = failure.message;
        }
        Err(End::NotResumed(format!("gave up after 5 minutes: {problem}")))
    }

    async fn attempt(
        &mut self,
        aws: &Aws,
        session_id: &str,
        client_id: Uuid,
    ) -> Result<Option<Link>, Failure> {
        // Outside the time limit, because it may involve the user.
        aws.credentials().await?;
        let attempt = async {
            let Some(ticket) = aws.resume_session(session_id).await? else { return Ok(None) };
            // The gateway may turn a ticket down for many passing reasons, and it has let this caller in before.
            let link = Link::dial(aws, &ticket, client_id).await;
            link.map(Some).map_err(|failure| Failure { kind: Kind::Unreachable, ..failure })
        };
        timeout(self.attempt_time, attempt).await.unwrap_or_else(|_| {
            self.attempt_time = (self.attempt_time * 2).min(LONGEST_ATTEMPT_TIME);
            Err(Kind::Unreachable.because("AWS did not answer"))
        })
    }
}
