//! Getting a new websocket for a session that has lost its own.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tracing::{debug, warn};
use uuid::Uuid;

use super::link::Link;
use crate::aws::Aws;
use crate::backoff::Backoff;
use crate::failure::{Failure, Kind};
use crate::protocol::End;

const GIVE_UP_AFTER: Duration = Duration::from_secs(5 * 60);

/// An attempt made while the network is still down hangs, and would hide that it has come back. Each
/// timeout doubles the next, so that a link that is merely slow gets through too.
const FIRST_ATTEMPT_TIME: Duration = Duration::from_secs(3);
const LONGEST_ATTEMPT_TIME: Duration = Duration::from_secs(12);

/// One spell without a working link. It outlasts links that close as soon as they open, so that those
/// can't turn into a storm of attempts.
pub struct Outage {
    since: Instant,
    attempts: u32,
    backoff: Backoff,
    attempt_time: Duration,
    has_asked_for_credentials: bool,
}

impl Outage {
    pub fn begin() -> Self {
        Self {
            since: Instant::now(),
            attempts: 0,
            backoff: Backoff::brisk(),
            attempt_time: FIRST_ATTEMPT_TIME,
            has_asked_for_credentials: false,
        }
    }

    pub async fn resume(&mut self, aws: &Aws, session_id: &str, client_id: Uuid) -> Result<Link, End> {
        let mut problem = "each new connection was closed at once".to_owned();
        while self.since.elapsed() < GIVE_UP_AFTER {
            if self.attempts > 0 {
                sleep(self.backoff.pause()).await;
            }
            self.attempts += 1;
            let failure = match self.attempt(aws, session_id, client_id).await {
                Ok(link) => return link.ok_or(End::Expired),
                Err(failure) => failure,
            };
            debug!("session {session_id} is not resumed yet: {failure}");
            match failure.kind {
                Kind::Denied => return Err(End::NotResumed(failure.explained())),
                Kind::Credentials if !std::mem::replace(&mut self.has_asked_for_credentials, true) => {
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
