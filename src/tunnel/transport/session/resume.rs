//! Getting a new websocket for a session that has lost its own.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, warn};
use uuid::Uuid;

use super::link::{Link, LinkLoss};
use crate::aws::quota::Priority;
use crate::base::backoff::Backoff;
use crate::base::failure::{Failure, Kind};
use crate::protocol::End;
use crate::tunnel::transport::api::{Advice, SessionApi};

const GIVE_UP_AFTER: Duration = Duration::from_secs(5 * 60);

/// The time limit on the first attempt. One made while the network is still down hangs, and would hide that it has come
/// back. Each timeout doubles the next, so that a link that is merely slow gets through too.
const FIRST_ATTEMPT_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_ATTEMPT_TIMEOUT: Duration = Duration::from_secs(12);

/// How long a link must last to count as working, so that its loss begins a new outage.
const STABLE_AFTER: Duration = Duration::from_secs(2);
/// How many links in a row may be lost sooner before each attempt waits for the backoff.
const MAX_SHORT_LINKS: u32 = 3;

/// How long the gateway may take to notice a lost link. AWS gives one answer for a session that has ended and for one
/// that it still thinks is connected. The second can last only until the gateway has noticed the loss, which takes no
/// time if it closed the link itself.
const NOTICED_AFTER_CLOSE: Duration = Duration::from_secs(3);
const NOTICED_AFTER_BREAK: Duration = Duration::from_secs(60);

/// One period without a working link. It outlasts links that close as soon as they open, so that those
/// can't turn into a storm of attempts.
pub struct Outage {
    since: Instant,
    connected_at: Instant,
    /// When the gateway is sure to know that the last link is gone.
    noticed_at: Instant,
    short_links: u32,
    backoff: Backoff,
    attempt_timeout: Duration,
    has_warned_of_credentials: bool,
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
            attempt_timeout: FIRST_ATTEMPT_TIMEOUT,
            has_warned_of_credentials: false,
        }
    }

    pub fn on_link_lost(&mut self, session_id: &str, loss: &LinkLoss) {
        if self.connected_at.elapsed() > STABLE_AFTER {
            *self = Self::new();
        } else {
            self.short_links += 1;
        }
        let noticed_after =
            if matches!(loss, LinkLoss::Closed) { NOTICED_AFTER_CLOSE } else { NOTICED_AFTER_BREAK };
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

    pub async fn resume(
        &mut self,
        api: &dyn SessionApi,
        session_id: &str,
        client_id: Uuid,
    ) -> Result<Link, End> {
        let mut problem = "each new connection was closed at once".to_owned();
        let mut must_pause = self.is_flapping();
        while self.since.elapsed() < GIVE_UP_AFTER {
            if must_pause {
                sleep(self.backoff.pause()).await;
            }
            must_pause = true;
            let failure = match self.attempt(api, session_id, client_id).await {
                Ok(link) => {
                    self.connected_at = Instant::now();
                    return link.ok_or(End::Expired);
                }
                Err(failure) => failure,
            };
            api.quotas().resume_session.on_failure(&failure);
            debug!("session {session_id} is not resumed yet: {failure}");
            match failure.kind {
                Kind::Denied => return Err(End::NotResumed(failure.explained())),
                Kind::Lost if Instant::now() >= self.noticed_at => {
                    return Err(End::NotResumed(failure.message));
                }
                Kind::Credentials if !self.has_warned_of_credentials => {
                    self.has_warned_of_credentials = true;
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
        api: &dyn SessionApi,
        session_id: &str,
        client_id: Uuid,
    ) -> Result<Option<Link>, Failure> {
        api.advise(Advice::ExpectLink).await;
        // Outside the time limit, because it may involve the user.
        api.authenticate().await?;
        api.quotas().resume_session.take_turn(Priority::Needed).await;
        let attempt = async {
            let Some(ticket) = api.resume(session_id).await? else { return Ok(None) };
            // The gateway may turn a ticket down for many passing reasons, and it has let this caller in before.
            let link = Link::dial(api, &ticket, client_id).await;
            link.map(Some).map_err(|failure| Failure { kind: Kind::Unreachable, ..failure })
        };
        timeout(self.attempt_timeout, attempt).await.unwrap_or_else(|_| {
            self.attempt_timeout = (self.attempt_timeout * 2).min(MAX_ATTEMPT_TIMEOUT);
            Err(Kind::Unreachable.because("AWS did not answer"))
        })
    }
}
