//! One websocket, and the loop that moves frames between it and the protocol.

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::Instant;

use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::{Error, Message};
use uuid::Uuid;

use super::shared::{Shared, SharedState};
use super::socket::{READ_BATCH, Socket, was_cut};
use crate::aws::Aws;
use crate::aws::ssm::Ticket;
use crate::base::failure::{Failure, Kind, root_cause};
use crate::protocol::{self, End, Event, MAX_MESSAGE, SessionState};

pub struct Link {
    socket: Socket,
    /// The end of the pause in reading, if there is one.
    next_read_at: Option<Instant>,
}

/// Why [`Link::drive`] returned.
pub enum Outcome {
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

enum ReadStatus {
    Nothing,
    Drained,
    MoreWaiting,
    Paused,
}

impl Link {
    pub async fn dial(aws: &Aws, ticket: &Ticket, client_id: Uuid) -> Result<Self, Failure> {
        let mut socket = aws.open_data_channel(ticket, MAX_MESSAGE).await?;
        let opening = protocol::opening_frame(ticket.token.expose(), Uuid::new_v4(), client_id);
        let sent = socket.send(Message::text(opening)).await;
        sent.map_err(|error| Kind::Unreachable.because(format!("the new websocket failed: {error}")))?;
        Ok(Self { socket: Socket::new(socket), next_read_at: None })
    }

    /// Exchanges frames until something needs the caller, or `is_done`. Safe to cancel.
    pub async fn drive(&mut self, shared: &Shared, is_done: impl Fn(&mut SharedState) -> bool) -> Outcome {
        poll_fn(|cx| {
            let mut state = shared.lock();
            state.driver = Some(cx.waker().clone());
            let outcome = self.poll_exchange(cx, &mut state.protocol);
            state.wake_streams();
            if outcome.is_pending() && is_done(&mut state) { Poll::Ready(Outcome::Done) } else { outcome }
        })
        .await
    }

    fn poll_exchange(&mut self, cx: &mut Context<'_>, client: &mut SessionState) -> Poll<Outcome> {
        let now = Instant::now();
        let read = self.read(cx, client, now, SessionState::wants_to_read);
        client.handle_timeout(now);
        if let Some(event) = client.poll_event() {
            return Poll::Ready(Outcome::Event(event));
        }
        let read = match read {
            Ok(read) => read,
            Err(loss) => return Poll::Ready(Outcome::Lost(loss)),
        };
        let can_write = match self.socket.poll_write(cx, || client.poll_transmit(now)) {
            Poll::Pending => false,
            Poll::Ready(Ok(())) => true,
            Poll::Ready(Err(error)) => {
                // What the gateway said before it hung up may include the end of the session.
                while let Ok(ReadStatus::MoreWaiting) = self.read(cx, client, now, |_| true) {}
                let lost = || Outcome::Lost(error.into());
                return Poll::Ready(client.poll_event().map_or_else(lost, Outcome::Event));
            }
        };

        let pause = client.read_pause(now);
        let end_of_pause = pause.map(|pause| now + pause.time);
        self.next_read_at = match read {
            ReadStatus::Nothing => self.next_read_at.min(end_of_pause).filter(|&at| now < at),
            ReadStatus::Paused => None,
            ReadStatus::Drained | ReadStatus::MoreWaiting => end_of_pause,
        };
        let mark = self.next_read_at.and(pause).map_or(1, |pause| pause.bytes);
        let has_more = self.socket.inner.get_mut().tcp().set_low_water_mark(mark)
            || match read {
                ReadStatus::Nothing | ReadStatus::Drained => false,
                ReadStatus::MoreWaiting => true,
                ReadStatus::Paused => client.wants_to_read(),
            };
        let deadline = client.deadline(now, can_write).into_iter().chain(self.next_read_at).min();
        let is_due = deadline.is_some_and(|deadline| self.socket.is_due(cx, now, deadline));
        if has_more || is_due || client.has_event() {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    fn read(
        &mut self,
        cx: &mut Context<'_>,
        client: &mut SessionState,
        now: Instant,
        wants_more: impl Fn(&SessionState) -> bool,
    ) -> Result<ReadStatus, LinkLoss> {
        for count in 0..READ_BATCH {
            if !wants_more(client) {
                return Ok(ReadStatus::Paused);
            }
            let Poll::Ready(message) = self.socket.inner.poll_next_unpin(cx) else {
                return Ok(if count == 0 { ReadStatus::Nothing } else { ReadStatus::Drained });
            };
            match message {
                Some(Ok(Message::Binary(frame))) => client.handle_frame(now, frame),
                Some(Ok(Message::Close(_))) | None => return Err(LinkLoss::Closed),
                Some(Ok(_)) => client.handle_pong(now),
                Some(Err(error)) => {
                    if let Error::Capacity(_) = error {
                        // Resuming would only bring the same message again.
                        client.handle_end(now, End::Violation("it sent a message larger than 1 MiB".into()));
                    }
                    return Err(error.into());
                }
            }
        }
        Ok(ReadStatus::MoreWaiting)
    }
}
