//! The state of one stream.

use std::collections::VecDeque;

use crate::protocol::connector::message::{Message, Outcome};
use crate::protocol::connector::piece::{Piece, Unsent};
use crate::protocol::connector::window::Window;
use crate::protocol::{End, StreamEnd};

/// One stream's queues, and how far each of its ends has closed.
#[derive(Debug, Default)]
pub struct StreamState {
    pub(super) unsent: Unsent,
    /// The messages that follow all of its data.
    pub(super) last_messages: VecDeque<Message>,
    pub(super) sending: Window,
    /// Whether it is in line to send.
    pub(super) has_turn: bool,
    /// Whether this end writes no more.
    pub(super) is_sealed: bool,
    pub(super) own_outcome: Option<Outcome>,
    pub(super) is_release_sent: bool,
    /// The bytes written in all, and those that the other end has not answered.
    written: u64,
    unanswered: u64,
    /// Whether data has come since all that was written had been read.
    is_answered: bool,

    pub(super) unread: VecDeque<Piece>,
    pub(super) receiving: Window,
    /// The part of that window that has been read, but not reported.
    pub(super) unreported: usize,
    /// Whether it is in line to report that.
    pub(super) has_report: bool,
    pub(super) is_discarding: bool,
    /// Whether some of its data could not be read, after which it can't end well.
    pub(super) is_corrupt: bool,

    pub is_dialled: bool,
    pub has_had_data: bool,
    /// Whether the other end has half-closed.
    pub has_peer_ended: bool,
    /// Whether the tunnel's client wants no more output.
    pub has_peer_left: bool,
    /// How the other end has finished with it, if it has.
    pub outcome: Option<Outcome>,
    /// A number that grows whenever data moves.
    pub progress: u64,
}

impl StreamState {
    /// How much more data it wants queued.
    pub fn room(&self) -> usize {
        self.unsent.room()
    }

    pub fn has_unread(&self) -> bool {
        !self.unread.is_empty()
    }

    /// Whether it has data that the other end has yet to take, or its client has left and waits to hear of that.
    pub fn is_delivering(&self) -> bool {
        self.outcome.is_none() && (self.has_data_under_way() || self.is_discarding)
    }

    /// Whether it has been half-closed, and only the other end can end it well.
    pub fn is_awaiting_close(&self) -> bool {
        self.outcome.is_none() && self.is_sealed && !self.is_discarding
    }

    /// How it has ended for a tunnel's client, once the connector has released it.
    pub fn end(&self) -> Option<StreamEnd> {
        if self.is_corrupt {
            return None;
        }
        Some(match self.outcome.clone()? {
            Outcome::Closed => StreamEnd::Closed { undelivered: 0 },
            Outcome::Delivered { still_talking } => StreamEnd::Delivered { still_talking },
            // Its reply was whole. A destination that has closed answers any further input with a reset.
            Outcome::Reset { taken } if self.has_peer_ended => {
                StreamEnd::Closed { undelivered: self.unread_by_peer(taken) }
            }
            Outcome::Reset { taken } => StreamEnd::Reset { undelivered: self.unread_by_peer(taken) },
            Outcome::NotDialled(error) => StreamEnd::DialFailed(error),
            Outcome::Abandoned => StreamEnd::Lost(End::Failed("the connector gave the connection up".into())),
        })
    }

    pub(super) fn write(&mut self, data: &[u8]) -> bool {
        if self.is_sealed || self.has_peer_left || self.outcome.is_some() {
            return false;
        }
        self.count_written(data.len());
        self.unsent.push(data);
        true
    }

    /// Ends this end's data with a message that follows it.
    pub(super) fn seal_with(&mut self, message: Message) {
        if !std::mem::replace(&mut self.is_sealed, true) {
            self.count_written(0);
        }
        self.last_messages.push_back(message);
    }

    pub(super) fn stop_sending(&mut self) {
        self.unsent = Unsent::default();
        self.last_messages.clear();
    }

    pub(super) fn receive(&mut self, piece: Piece) {
        self.has_had_data = true;
        self.is_answered = !self.has_data_under_way();
        self.progress += 1;
        self.unread.push_back(piece);
    }

    /// About how much a destination that was reset never read. Its system may have `taken` more than that.
    fn unread_by_peer(&self, taken: u64) -> usize {
        // An answer counts only for a client that waited for it. A destination may also talk while it reads.
        let unanswered = if self.is_answered && !self.is_sealed { 0 } else { self.unanswered };
        self.written.saturating_sub(taken).max(unanswered) as usize
    }

    fn has_data_under_way(&self) -> bool {
        !self.unsent.is_empty() || self.sending.used() > 0
    }

    /// Counts a step of the writer's. One that it takes after an answer shows that it has waited for that.
    fn count_written(&mut self, len: usize) {
        if std::mem::take(&mut self.is_answered) {
            self.unanswered = 0;
        }
        self.written += len as u64;
        self.unanswered += len as u64;
    }
}
