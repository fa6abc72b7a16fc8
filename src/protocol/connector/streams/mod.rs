//! The connections of one tunnel: their buffers, their turns to send, and how they end.
//!
//! This file has what a connection's owner can do. `exchange` has the messages.

mod exchange;
mod stream;

use std::collections::{HashMap, VecDeque};

use bytes::Bytes;

use super::message::{Message, Outcome};
use super::piece::Codec;
use super::window::Pool;
use super::{Role, Subject, Violation};
pub use stream::StreamState;

/// The most streams that one tunnel may have.
pub const MAX_STREAMS: usize = 1024;

/// The most data with which a stream goes ahead of those that send in bulk, as a query or a keystroke does.
const SHORT_DATA: usize = 1 << 10;

/// A stream's number within its tunnel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId(pub(super) u64);

impl StreamId {
    pub fn number(self) -> u64 {
        self.0
    }
}

/// A connection that the tunnel has asked for.
#[derive(Debug, PartialEq, Eq)]
pub struct Request {
    pub id: StreamId,
    /// The host as the tunnel sent it, which may be any text.
    pub host: String,
    pub port: u16,
}

/// All the streams of one end. Each is kept until both ends have released it.
pub struct Streams {
    role: Role,
    streams: HashMap<StreamId, StreamState>,
    next_id: StreamId,
    /// How many streams this end has yet to release.
    held: usize,
    requests: VecDeque<Request>,
    /// The messages that start streams, which go before all others.
    openings: VecDeque<(StreamId, Message)>,
    /// The streams whose readers have taken something that the other end has yet to hear of.
    unreported: VecDeque<StreamId>,
    /// The streams with something to send. Each sends one message, and goes to the back of those in bulk.
    short_turns: VecDeque<StreamId>,
    bulk_turns: VecDeque<StreamId>,
    sending_pool: Pool,
    receiving_pool: Pool,
    codec: Codec,
    changed: Vec<Subject>,
}

impl Streams {
    pub(super) fn new(role: Role) -> Self {
        Self {
            role,
            streams: HashMap::new(),
            next_id: StreamId(0),
            held: 0,
            requests: VecDeque::new(),
            openings: VecDeque::new(),
            unreported: VecDeque::new(),
            short_turns: VecDeque::new(),
            bulk_turns: VecDeque::new(),
            sending_pool: Pool::default(),
            receiving_pool: Pool::default(),
            codec: Codec::default(),
            changed: Vec::new(),
        }
    }

    /// Asks the connector for a connection, unless there are as many streams as there may be.
    pub fn open(&mut self, host: &str, port: u16) -> Option<StreamId> {
        let id = self.next_id;
        self.add(id)?;
        self.next_id.0 += 1;
        self.openings.push_back((id, Message::Open { host: host.to_owned(), port }));
        Some(id)
    }

    /// Takes the next connection that the tunnel has asked for.
    pub fn poll_request(&mut self) -> Option<Request> {
        self.requests.pop_front()
    }

    /// Tells the tunnel that a stream has its connection.
    pub fn confirm_dial(&mut self, id: StreamId) {
        self.openings.push_back((id, Message::Dialled));
    }

    /// The state of a stream that this end has not released.
    pub fn get(&self, id: StreamId) -> &StreamState {
        &self.streams[&id]
    }

    /// Whether this end has any stream that it has not released.
    pub fn is_in_use(&self) -> bool {
        self.held > 0
    }

    /// Queues data. Returns false if the stream takes no more, and so drops it.
    pub fn write(&mut self, id: StreamId, data: &[u8]) -> bool {
        let is_taken = self.get_mut(id).write(data);
        self.give_turn(id);
        is_taken
    }

    /// Ends this end's data, which is a half-close.
    pub fn end(&mut self, id: StreamId) {
        if !self.get(id).is_sealed {
            self.get_mut(id).seal_with(Message::End);
            self.give_turn(id);
        }
    }

    /// Says that the client wants no more output. Unless its input has [ended](Self::end), the destination gets a
    /// reset behind that input.
    pub fn leave(&mut self, id: StreamId) {
        if !self.get(id).is_discarding {
            self.get_mut(id).seal_with(Message::Leave);
            self.discard(id);
            self.give_turn(id);
        }
    }

    /// Takes the next data that has arrived.
    pub fn read(&mut self, id: StreamId) -> Result<Option<Bytes>, Violation> {
        let Some(piece) = self.get(id).unread.front().cloned() else { return Ok(None) };
        // A bad piece stays where it is, so that nothing behind it can pass for the rest.
        let cost = piece.cost();
        let data = self.codec.unpack(piece).inspect_err(|_| self.get_mut(id).is_corrupt = true)?;
        self.get_mut(id).unread.pop_front();
        self.report_read(id, cost);
        Ok(Some(data))
    }

    /// Drops the data that has arrived, and all that does from now on.
    pub fn discard(&mut self, id: StreamId) {
        let stream = self.get_mut(id);
        stream.is_discarding = true;
        let cost = std::mem::take(&mut stream.unread).iter().map(|piece| piece.cost()).sum();
        self.report_read(id, cost);
    }

    /// Tells the other end that its data is moving, even if no more of it has been read.
    pub fn report_progress(&mut self, id: StreamId) {
        if !std::mem::replace(&mut self.get_mut(id).has_report, true) {
            self.unreported.push_back(id);
        }
    }

    /// Sets the outcome with which this end will release the stream, behind its queued data.
    pub fn conclude(&mut self, id: StreamId, outcome: Outcome) {
        self.get_mut(id).own_outcome = Some(outcome);
    }

    /// Finishes with a stream. Unless it has been [concluded](Self::conclude), its queued data is dropped.
    pub fn release(&mut self, id: StreamId) {
        self.discard(id);
        let stream = self.get_mut(id);
        let outcome = stream.own_outcome.take().unwrap_or(Outcome::Abandoned);
        if outcome == Outcome::Abandoned {
            stream.stop_sending();
        }
        stream.seal_with(Message::Release(outcome));
        self.held -= 1;
        self.give_turn(id);
    }

    pub(super) fn drain_changed(&mut self) -> impl Iterator<Item = Subject> {
        self.changed.drain(..)
    }

    fn get_mut(&mut self, id: StreamId) -> &mut StreamState {
        self.streams.get_mut(&id).expect("it is kept until this end has released it")
    }

    /// Adds a stream, unless there is no room for it or its id is taken.
    fn add(&mut self, id: StreamId) -> Option<()> {
        if self.streams.len() == MAX_STREAMS || self.streams.contains_key(&id) {
            return None;
        }
        self.streams.insert(id, StreamState::default());
        self.held += 1;
        Some(())
    }

    /// Puts a stream in line to send, unless it is there already.
    fn give_turn(&mut self, id: StreamId) {
        let stream = self.get_mut(id);
        if std::mem::replace(&mut stream.has_turn, true) {
            return;
        }
        let is_short = stream.unsent.len() <= SHORT_DATA;
        if is_short { &mut self.short_turns } else { &mut self.bulk_turns }.push_back(id);
    }

    fn report_read(&mut self, id: StreamId, cost: usize) {
        if cost > 0 {
            self.get_mut(id).unreported += cost;
            self.report_progress(id);
        }
    }
}
