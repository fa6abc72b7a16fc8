//! One websocket, and the loop that moves frames between it and the protocol.

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::{Error, Message};
use uuid::Uuid;

use super::shared::{Shared, State};
use super::socket::{READ_BATCH, Socket};
use crate::aws::Aws;
use crate::aws::ssm::Ticket;
use crate::failure::{Failure, Kind};
use crate::protocol::{self, Client, End, Event, MAX_MESSAGE};

/// Messages and their acknowledgements come one at a time, and waking for each would be most of a transfer's
/// cost. So in the middle of one, they gather for up to this long. Nothing else is ever delayed.
const GATHER: Duration = Duration::from_millis(8);

pub struct Link {
    socket: Socket,
    gathering_until: Option<Instant>,
}

/// Why [`Link::drive`] returned.
pub enum Outcome {
    Event(Event),
    Lost(Loss),
    /// The caller's condition holds.
    Done,
}

#[derive(Debug, thiserror::Error)]
pub enum Loss {
    /// It does so about hourly, as a matter of routine.
    #[error("the gateway closed it")]
    Closed,
    #[error("{0}")]
    Broken(String),
}

enum Read {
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
        Ok(Self { socket: Socket::new(socket), gathering_until: None })
    }

    /// Exchanges frames until something needs the caller, or `is_done`. Safe to cancel.
    pub async fn drive(&mut self, shared: &Shared, is_done: impl Fn(&mut State) -> bool) -> Outcome {
        poll_fn(|cx| {
            let mut state = shared.lock();
            state.driver = Some(cx.waker().clone());
            let outcome = self.poll_exchange(cx, &mut state.protocol);
            state.wake_streams();
            if outcome.is_pending() && is_done(&mut state) { Poll::Ready(Outcome::Done) } else { outcome }
        })
        .await
    }

    fn poll_exchange(&mut self, cx: &mut Context<'_>, client: &mut Client) -> Poll<Outcome> {
        let now = Instant::now();
        let read = self.read(cx, client, now, Client::wants_to_read);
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
                while let Ok(Read::MoreWaiting) = self.read(cx, client, now, |_| true) {}
                let lost = || Outcome::Lost(Loss::Broken(error.to_string()));
                return Poll::Ready(client.poll_event().map_or_else(lost, Outcome::Event));
            }
        };

        self.gathering_until = match read {
            Read::Nothing => self.gathering_until.filter(|&until| now < until),
            Read::Paused => None,
            Read::Drained | Read::MoreWaiting => client.is_mid_transfer(now).then(|| now + GATHER),
        };
        let has_more = self.socket.inner.get_mut().tcp().set_hushed(self.gathering_until.is_some())
            || match read {
                Read::Nothing | Read::Drained => false,
                Read::MoreWaiting => true,
                Read::Paused => client.wants_to_read(),
            };
        let deadline = client.deadline(now, can_write).into_iter().chain(self.gathering_until).min();
        let is_due = deadline.is_some_and(|deadline| self.socket.is_due(cx, now, deadline));
        if has_more || is_due || client.has_event() {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    fn read(
        &mut self,
        cx: &mut Context<'_>,
        client: &mut Client,
        now: Instant,
        wants_more: impl Fn(&Client) -> bool,
    ) -> Result<Read, Loss> {
        for count in 0..READ_BATCH {
            if !wants_more(client) {
                return Ok(Read::Paused);
            }
            let Poll::Ready(message) = self.socket.inner.poll_next_unpin(cx) else {
                return Ok(if count == 0 { Read::Nothing } else { Read::Drained });
            };
            match message {
                Some(Ok(Message::Binary(frame))) => client.handle_frame(now, frame),
                Some(Ok(Message::Close(_))) | None => return Err(Loss::Closed),
                Some(Ok(_)) => client.handle_pong(now),
                Some(Err(error)) => {
                    if let Error::Capacity(_) = error {
                        // Resuming would only bring the same message again.
                        client.handle_end(now, End::Violation("it sent a message larger than 1 MiB".into()));
                    }
                    return Err(Loss::Broken(error.to_string()));
                }
            }
        }
        Ok(Read::MoreWaiting)
    }
}
