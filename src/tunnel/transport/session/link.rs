//! One websocket, and the loop that moves frames between it and the protocol.

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::Instant;

use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::{Error, Message};
use uuid::Uuid;

use super::shared::{Shared, SharedState};
use super::socket::{READ_BATCH, TimedSocket, was_cut};
use crate::aws::ssm::Ticket;
use crate::base::clock;
use crate::base::failure::{Failure, Kind, root_cause};
use crate::protocol::{self, End, Event, SessionState};
use crate::tunnel::transport::api::SessionApi;

/// A session's present websocket.
pub struct Link {
    socket: TimedSocket,
    /// The end of the pause in reading, if there is one.
    next_read_at: Option<Instant>,
}

/// Why [`Link::drive`] returned.
pub enum LinkOutcome {
    Event(Event),
    Lost(LinkLoss),
    /// The caller's condition holds.
    Done,
}

/// How a link was lost.
#[derive(Debug, thiserror::Error)]
pub enum LinkLoss {
    /// A close by the gateway, which comes about hourly as a matter of routine.
    #[error("the gateway closed it")]
    Closed,
    #[error("{0}")]
    Broken(String),
}

impl From<Error> for LinkLoss {
    fn from(error: Error) -> Self {
        Self::Broken(if was_cut(&error) { "it was cut".into() } else { root_cause(&error) })
    }
}

/// Why a round of reading stopped.
enum ReadStatus {
    /// There was nothing to read.
    Nothing,
    /// All that had arrived was read.
    Drained,
    /// A whole batch was read, and others need a turn.
    MoreWaiting,
    /// The protocol has no room for more.
    Paused,
}

impl Link {
    pub async fn dial(api: &dyn SessionApi, ticket: &Ticket, client_id: Uuid) -> Result<Self, Failure> {
        let mut socket = api.open_link(ticket).await?;
        let opening = protocol::opening_frame(ticket.token.expose(), Uuid::new_v4(), client_id);
        let sent = socket.send(Message::text(opening)).await;
        sent.map_err(|error| Kind::Unreachable.because(format!("the new websocket failed: {error}")))?;
        Ok(Self { socket: TimedSocket::new(socket), next_read_at: None })
    }

    /// Exchanges frames until something needs the caller, or `is_done`. Safe to cancel.
    pub async fn drive(
        &mut self,
        shared: &Shared,
        is_done: impl Fn(&mut SharedState) -> bool,
    ) -> LinkOutcome {
        poll_fn(|cx| {
            let mut state = shared.lock();
            state.driver = Some(cx.waker().clone());
            let outcome = self.poll_exchange(cx, &mut state.protocol);
            state.wake_streams();
            if outcome.is_pending() && is_done(&mut state) { Poll::Ready(LinkOutcome::Done) } else { outcome }
        })
        .await
    }

    fn poll_exchange(&mut self, cx: &mut Context<'_>, session: &mut SessionState) -> Poll<LinkOutcome> {
        let now = clock::now();
        let read = self.read(cx, session, now, SessionState::wants_to_read);
        session.handle_timeout(now);
        if let Some(event) = session.poll_event() {
            return Poll::Ready(LinkOutcome::Event(event));
        }
        let read = match read {
            Ok(read) => read,
            Err(loss) => return Poll::Ready(LinkOutcome::Lost(loss)),
        };
        let can_write = match self.socket.poll_write(cx, || session.poll_transmit(now)) {
            Poll::Pending => false,
            Poll::Ready(Ok(())) => true,
            Poll::Ready(Err(error)) => {
                // What the gateway said before it hung up may include the end of the session.
                while let Ok(ReadStatus::MoreWaiting) = self.read(cx, session, now, |_| true) {}
                return Poll::Ready(match session.poll_event() {
                    Some(event) => LinkOutcome::Event(event),
                    None => LinkOutcome::Lost(error.into()),
                });
            }
        };

        let must_read_again = self.plan_next_read(session, now, &read);
        let deadline = session.deadline(now, can_write).into_iter().chain(self.next_read_at).min();
        let is_due = deadline.is_some_and(|deadline| self.socket.is_due(cx, now, deadline));
        if must_read_again || is_due || session.has_event() {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    /// Begins, keeps or ends a pause in reading. Returns whether to read again at once.
    fn plan_next_read(&mut self, session: &SessionState, now: Instant, last_read: &ReadStatus) -> bool {
        let pause = session.read_pause(now);
        let end_of_pause = pause.map(|pause| now + pause.time);
        self.next_read_at = match last_read {
            ReadStatus::Nothing => self.next_read_at.min(end_of_pause).filter(|&at| now < at),
            ReadStatus::Paused => None,
            ReadStatus::Drained | ReadStatus::MoreWaiting => end_of_pause,
        };
        let mark = match (self.next_read_at, pause) {
            (Some(_), Some(pause)) => pause.bytes,
            _ => 1,
        };
        let has_mark_fallen = self.socket.inner.set_low_water_mark(mark);
        match last_read {
            ReadStatus::Nothing | ReadStatus::Drained => has_mark_fallen,
            ReadStatus::MoreWaiting => true,
            ReadStatus::Paused => has_mark_fallen || session.wants_to_read(),
        }
    }

    fn read(
        &mut self,
        cx: &mut Context<'_>,
        session: &mut SessionState,
        now: Instant,
        wants_more: impl Fn(&SessionState) -> bool,
    ) -> Result<ReadStatus, LinkLoss> {
        for count in 0..READ_BATCH {
            if !wants_more(session) {
                return Ok(ReadStatus::Paused);
            }
            let Poll::Ready(message) = self.socket.inner.poll_next_unpin(cx) else {
                return Ok(if count == 0 { ReadStatus::Nothing } else { ReadStatus::Drained });
            };
            match message {
                Some(Ok(Message::Binary(frame))) => session.handle_frame(now, frame),
                Some(Ok(Message::Close(_))) | None => return Err(LinkLoss::Closed),
                Some(Ok(_)) => session.handle_pong(now),
                Some(Err(error)) => {
                    if let Error::Capacity(_) = error {
                        // Resuming would only bring the same message again.
                        session.handle_end(now, End::Violation("it sent a message larger than 1 MiB".into()));
                    }
                    return Err(error.into());
                }
            }
        }
        Ok(ReadStatus::MoreWaiting)
    }
}
