//! Turns the streams' state into messages, and the other end's messages into their state.

use super::{Request, StreamId, Streams};
use crate::protocol::connector::message::Message;
use crate::protocol::connector::{Role, Subject, Violation};

impl Streams {
    /// The next message to send. It is asked for only when a link has room, so a query never queues behind a download.
    pub(in crate::protocol::connector) fn poll_message(&mut self) -> Option<(StreamId, Message)> {
        if let Some(opening) = self.openings.pop_front() {
            return Some(opening);
        }
        if let Some(id) = self.unreported.pop_front() {
            return Some((id, self.take_report(id)));
        }
        loop {
            let id = self.short_turns.pop_front().or_else(|| self.bulk_turns.pop_front())?;
            if let Some(message) = self.take_turn(id) {
                return Some((id, message));
            }
        }
    }

    pub(in crate::protocol::connector) fn handle_message(
        &mut self,
        id: StreamId,
        message: Message,
    ) -> Result<(), Violation> {
        let is_connector = self.role == Role::Connector;
        if let Message::Open { host, port } = &message
            && is_connector
        {
            self.add(id).ok_or(Violation("it opened a stream twice, or too many"))?;
            self.requests.push_back(Request { id, host: host.clone(), port: *port });
            self.changed.push(Subject::Streams);
            return Ok(());
        }
        let Some(stream) = self.streams.get_mut(&id).filter(|stream| stream.outcome.is_none()) else {
            return Err(Violation("it spoke of a stream that is not open"));
        };
        self.changed.push(Subject::Stream(id));
        match message {
            Message::Dialled if !is_connector => stream.is_dialled = true,
            // It crossed our release, with which its sender has closed the account.
            Message::Data(_) if stream.is_release_sent => {}
            Message::Data(piece) if !stream.has_peer_ended && !stream.has_peer_left => {
                stream.receiving.set_used(stream.receiving.used() + piece.cost(), &mut self.receiving_pool);
                if self.receiving_pool.is_overdrawn() {
                    return Err(Violation("it sent more than there was room for"));
                }
                stream.receive(piece);
                if stream.is_discarding {
                    self.discard(id);
                }
            }
            Message::Read(cost) => {
                let used = stream.sending.used().checked_sub(cost as usize);
                let used = used.ok_or(Violation("it read more than was sent"))?;
                stream.sending.set_used(used, &mut self.sending_pool);
                stream.progress += 1;
                self.give_turn(id);
            }
            Message::End => stream.has_peer_ended = true,
            Message::Leave if is_connector => {
                stream.has_peer_left = true;
                stream.unsent = Default::default();
                self.give_turn(id);
            }
            Message::Release(outcome) => {
                stream.outcome = Some(outcome);
                stream.unsent = Default::default();
                stream.sending.set_used(0, &mut self.sending_pool);
                self.give_turn(id);
                self.forget_if_over(id);
            }
            Message::Open { .. } | Message::Dialled | Message::Data(_) | Message::Leave => {
                return Err(Violation("it sent a message out of turn"));
            }
        }
        Ok(())
    }

    /// Takes the news of what a stream's reader has taken. It goes before the stream's release, so the stream is there.
    fn take_report(&mut self, id: StreamId) -> Message {
        let stream = self.streams.get_mut(&id).expect("it is kept until its release is sent");
        stream.has_report = false;
        let cost = std::mem::take(&mut stream.unreported);
        stream.receiving.set_used(stream.receiving.used() - cost, &mut self.receiving_pool);
        Message::Read(cost as u32)
    }

    /// Takes a stream's next message, if it has one that may go. One that is out of window waits for a `Read`.
    fn take_turn(&mut self, id: StreamId) -> Option<Message> {
        let stream = self.streams.get_mut(&id)?;
        stream.has_turn = false;
        let message = if stream.unsent.is_empty() {
            stream.last_messages.pop_front()?
        } else if stream.sending.is_open(&self.sending_pool) {
            let piece = stream.unsent.take_piece(&mut self.codec);
            stream.sending.set_used(stream.sending.used() + piece.cost(), &mut self.sending_pool);
            stream.progress += 1;
            self.changed.push(Subject::Stream(id));
            Message::Data(piece)
        } else {
            return None;
        };
        if let Message::Release(_) = message {
            stream.is_release_sent = true;
            self.forget_if_over(id);
        } else if !stream.unsent.is_empty() || !stream.last_messages.is_empty() {
            stream.has_turn = true;
            self.bulk_turns.push_back(id);
        }
        Some(message)
    }

    fn forget_if_over(&mut self, id: StreamId) {
        let stream = self.get(id);
        if stream.is_release_sent && stream.outcome.is_some() {
            self.streams.remove(&id);
            self.changed.push(Subject::Streams);
        }
    }
}
