//! The task that runs a session from the call that starts it to `TerminateSession`.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tracing::{debug, info, warn};
use uuid::Uuid;

use super::link::{Link, LinkLoss, LinkOutcome};
use super::resume::Outage;
use super::shared::{Shared, SharedState};
use super::terminate::terminate;
use super::{Grant, Launcher, SessionOrigin, StartAnswer};
use crate::aws::quota::Priority;
use crate::base::clock;
use crate::base::failure::{Failure, Kind};
use crate::base::scope::{CLEAN_UP_TIME, Scope};
use crate::protocol::{End, Event, KeyRequest, SessionType, Stall};
use crate::tunnel::transport::api::{Advice, SessionApi};

/// The time limit on the handshake. The agent itself gives up after 15 seconds.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);

/// The state of a session's task.
pub struct SessionDriver {
    api: Arc<dyn SessionApi>,
    scope: Scope,
    shared: Arc<Shared>,
    client_id: Uuid,
    link: Option<Link>,
    /// The channel to the caller that is waiting for the handshake, who is given the id.
    opened: Option<oneshot::Sender<Result<String, Failure>>>,
    is_repeatable: bool,
    /// Whether AWS has started the session, or may have.
    may_exist: bool,
}

enum LinkEnd {
    SessionEnded(End),
    Lost(LinkLoss),
}

impl SessionDriver {
    pub fn new(
        Launcher { api, scope }: Launcher,
        shared: Arc<Shared>,
        opened: oneshot::Sender<Result<String, Failure>>,
        is_repeatable: bool,
    ) -> Self {
        Self {
            api,
            scope,
            shared,
            client_id: Uuid::new_v4(),
            link: None,
            opened: Some(opened),
            is_repeatable,
            may_exist: false,
        }
    }

    pub async fn run(mut self, origin: SessionOrigin, priority: Priority) {
        let api = self.api.clone();
        let grant = match origin {
            SessionOrigin::Granted(grant) => Some(Ok(grant)),
            SessionOrigin::Request(request) => {
                self.start(&request.target, priority, api.start(&request)).await
            }
            SessionOrigin::Call { target, call } => self.start(&target, priority, call).await,
        };
        let grant = match grant {
            Some(Ok(grant)) => grant,
            Some(Err(failure)) => return self.report_failed_opening(failure),
            None => return,
        };
        let Grant { id, target, .. } = &grant;
        debug!("started session {id} on {target}");

        let scope = self.scope.clone();
        let outcome = tokio::select! {
            biased;
            () = scope.stopped() => Ok(End::Stopped),
            outcome = AssertUnwindSafe(self.serve(&grant)).catch_unwind() => outcome.unwrap_or(Ok(End::Stopped)),
        };
        let end = match outcome {
            Ok(end) => end,
            Err(failure) if self.opened.is_none() => End::Failed(failure.explained()),
            Err(failure) => {
                self.report_failed_opening(
                    failure.context(format_args!("can't open the session on {target}")),
                );
                End::Stopped
            }
        };
        self.report_end(id, target, &end);
        let is_over_at_aws = matches!(end, End::Closed { .. } | End::Expired);
        self.shared.end(end);
        if !is_over_at_aws {
            terminate(&grant, self.link.as_mut(), &self.shared, &*api, &self.scope).await;
        }
    }

    /// Makes the call that starts the session. Returns `None` if we were told to stop before there was a session.
    async fn start(
        &mut self,
        target: &str,
        priority: Priority,
        call: impl Future<Output = StartAnswer>,
    ) -> Option<Result<Grant, Failure>> {
        let quota = &self.api.quotas().start_session;
        // Getting credentials may involve the user. That and the wait for a turn can be abandoned at any point.
        let prepare = async {
            self.api.authenticate().await?;
            quota.take_turn(priority).await;
            Ok(())
        };
        let prepared = tokio::select! {
            biased;
            () = self.scope.stopped() => return None,
            () = self.shared.finished() => return None,
            prepared = prepare => prepared,
        };
        if let Err(failure) = prepared {
            return Some(Err(failure));
        }
        match finish_call(call, target, &self.scope).await? {
            Ok((id, ticket)) => {
                self.may_exist = true;
                Some(Ok(Grant { target: target.into(), id, ticket, can_call_aws: true }))
            }
            Err(failure) => {
                quota.on_failure(&failure);
                // An internal error or a broken connection leaves it open what AWS did.
                self.may_exist = failure.kind == Kind::Unreachable;
                Some(Err(failure))
            }
        }
    }

    async fn serve(&mut self, grant: &Grant) -> Result<End, Failure> {
        self.link = Some(Link::dial(&*self.api, &grant.ticket, self.client_id).await?);
        let shared = self.shared.clone();
        let handshake_overdue = async {
            sleep(HANDSHAKE_TIMEOUT).await;
            if shared.lock().protocol.agent().is_some() {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            end = self.keep_connected(grant) => end,
            () = handshake_overdue => Err(Kind::TargetAbsent
                .because(format!("its agent did not answer in {} s", HANDSHAKE_TIMEOUT.as_secs()))
                .hint("check that the target is running, and that its agent can reach ssmmessages")),
        }
    }

    async fn keep_connected(&mut self, grant: &Grant) -> Result<End, Failure> {
        let id = &grant.id;
        let mut outage = Outage::new();
        loop {
            self.shared.set_link_lost(false);
            let loss = match self.exchange(grant).await? {
                LinkEnd::SessionEnded(end) => return Ok(end),
                LinkEnd::Lost(loss) if !grant.can_call_aws => {
                    self.link = None;
                    return Ok(End::NotResumed(format!(
                        "there are no credentials, and its link was lost ({loss})"
                    )));
                }
                LinkEnd::Lost(loss) => loss,
            };
            self.shared.set_link_lost(true);
            self.link = None;
            outage.on_link_lost(id, &loss);
            if let LinkLoss::Broken(_) = loss {
                self.api.advise(Advice::DropIdleConnections).await;
            }
            let is_routine = matches!(loss, LinkLoss::Closed) || outage.is_flapping();
            let log = |text: String| if is_routine { debug!("{text}") } else { info!("{text}") };

            log(format!("Lost the connection to AWS ({loss}). Resuming session {id}."));
            tokio::select! {
                biased;
                resumed = outage.resume(&*self.api, id, self.client_id) => match resumed {
                    Ok(link) => self.link = Some(link),
                    Err(end) => return Ok(end),
                },
                () = self.shared.finished() => return Ok(End::Stopped),
            }
            log(format!("Resumed session {id}."));
        }
    }

    /// Runs the current link until the session ends, or the link does.
    async fn exchange(&mut self, grant: &Grant) -> Result<LinkEnd, Failure> {
        let mut wake_ups = self.api.wake_ups();
        loop {
            let link = self.link.as_mut().expect("there is a link until it is lost");
            let outcome = tokio::select! {
                biased;
                Ok(()) = wake_ups.changed() => {
                    self.shared.lock().protocol.handle_wake(clock::now());
                    continue;
                }
                outcome = link.drive(&self.shared, is_done) => outcome,
            };
            match outcome {
                LinkOutcome::Event(Event::Opened { message }) => {
                    if let Some(message) = message {
                        info!("{message}");
                    }
                    if let Some(opened) = self.opened.take() {
                        let _ = opened.send(Ok(grant.id.clone()));
                    }
                    #[cfg(debug_assertions)]
                    assert!(
                        std::env::var_os("SSM_TUNNEL_TEST_PANIC").is_none(),
                        "a test asked for this panic"
                    );
                }
                LinkOutcome::Event(Event::LoadChanged) => self.shared.changed.notify_one(),
                LinkOutcome::Event(Event::AwaitingResends(time)) => info!(
                    "Some output from {} was lost on the way. The agent will take about {} s to send it again.",
                    grant.target,
                    time.as_secs()
                ),
                LinkOutcome::Event(Event::Stalled(stall)) => warn!("waiting for {}: {stall}", grant.target),
                LinkOutcome::Event(Event::NeedsKey(request)) => self.fetch_key(grant, &request).await?,
                LinkOutcome::Event(Event::Ended(end)) => return Ok(LinkEnd::SessionEnded(end)),
                LinkOutcome::Event(Event::LinkSilent) => {
                    return Ok(LinkEnd::Lost(LinkLoss::Broken("it went silent".into())));
                }
                LinkOutcome::Lost(loss) => return Ok(LinkEnd::Lost(loss)),
                LinkOutcome::Done => return Ok(LinkEnd::SessionEnded(End::Stopped)),
            }
        }
    }

    async fn fetch_key(&mut self, grant: &Grant, request: &KeyRequest) -> Result<(), Failure> {
        let mut context = vec![("aws:ssm:SessionId", &*grant.id), ("aws:ssm:TargetId", &grant.target)];
        if let Some(challenge) = &request.challenge {
            context.push(("aws:ssm:RandomChallenge", challenge));
        }
        let key = self.api.data_key(&request.key_id, &context).await;
        self.shared.lock().protocol.handle_key(key.as_ref().ok());
        key?;
        Ok(())
    }

    /// Reports why the session ended, unless its streams are about to.
    fn report_end(&mut self, id: &str, target: &str, end: &End) {
        if *end == End::Stopped {
            debug!("ending session {id}");
        } else if self.opened.is_some() {
            let kind = if matches!(end, End::Closed { .. }) { Kind::Destination } else { Kind::Lost };
            let failure = kind.because(format!("the session on {target} ended as it was opening: {end}"));
            self.report_failed_opening(failure);
        } else if self.has_no_stream() {
            info!("Session {id} on {target} ended: {end}");
        } else {
            debug!("session {id} ended: {end}");
        }
    }

    /// Whether no stream is left to report the end. A command's one stream may have yet to be opened.
    fn has_no_stream(&self) -> bool {
        let state = self.shared.lock();
        let is_a_port = state.protocol.agent().is_some_and(|agent| agent.session_type == SessionType::Port);
        is_a_port && state.stream_signals.is_empty()
    }

    fn report_failed_opening(&mut self, mut failure: Failure) {
        if self.may_exist && !self.is_repeatable {
            // Failures of this kind are never retried.
            failure.kind = Kind::Other;
            failure.message += "; the command may have run, so it was not started again";
        }
        if let Some(opened) = self.opened.take() {
            let _ = opened.send(Err(failure));
        }
    }
}

/// Waits for the answer to a call that starts a session, and for a moment even after a stop. Once the call is on its way
/// a session may exist, and only the answer tells us which one to end.
async fn finish_call(
    call: impl Future<Output = StartAnswer>,
    target: &str,
    scope: &Scope,
) -> Option<StartAnswer> {
    let mut call = pin!(call);
    tokio::select! {
        biased;
        answer = &mut call => return Some(answer),
        () = scope.stopped() => debug!("waiting for AWS to start a session, so as to end it"),
    }
    let answer = timeout(CLEAN_UP_TIME / 2, call).await.ok();
    if answer.is_none() {
        warn!("a session on {target} may stay open until it times out: AWS did not answer in time");
    }
    answer
}

/// Whether nobody has any more use for the session, and the agent has all that it is going to take.
fn is_done(state: &mut SharedState) -> bool {
    state.is_finished()
        && (state.protocol.is_settled()
            || state.protocol.stall(clock::now()).is_some_and(Stall::holds_up_new_streams))
}
