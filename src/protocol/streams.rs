//! Shares one channel among local connections: their buffers, their turns to send, and how they close.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use bytes::{Buf, BytesMut};

use super::end::{End, StreamEnd};
use super::handshake::{Agent, Framing, SessionType};
use super::linger::Linger;
use super::output::{Chunk, Outlet, OutputQueue};
use super::smux::{self, Frame};

/// How much output may wait for slow readers before the whole session has to wait for them.
pub const MAX_BACKLOG: usize = 32 << 20;
/// A stream takes more input only while it has less than this queued.
const MAX_QUEUED_INPUT: usize = 8 * 1024;
const MAX_ABANDONED: usize = 1024;

/// Smux clients use odd ids, from 3. The one stream of a raw session has the first id too.
const FIRST_ID: StreamId = StreamId(3);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId(u32);

#[derive(Debug)]
pub struct Streams {
    framing: Framing,
    /// Whether input is keystrokes, and not a connection's bytes.
    is_text: bool,
    streams: HashMap<StreamId, Stream>,
    next_id: StreamId,
    /// How many streams have not ended.
    live: usize,
    /// Bytes of output that readers have yet to take.
    backlog: usize,
    /// Streams with something to send. Each gets at most one message before going to the back.
    turns: VecDeque<StreamId>,
    control: VecDeque<Frame<'static>>,
    decoder: smux::Decoder,
    linger: Linger,
    /// The agent reports a failed dial with no stream id, and then closes the stream. These reports have
    /// yet to be matched with their close.
    unmatched_refusals: usize,
    /// Streams that we closed before hearing from them, whose dial may still turn out to have failed.
    abandoned: VecDeque<StreamId>,
    refusals_in_a_row: usize,
    changed: Vec<StreamId>,
    session_end: Option<End>,
}

#[derive(Debug, Default)]
struct Stream {
    local: Local,
    input: BytesMut,
    output: OutputQueue,
    has_turn: bool,
    announced: bool,
    /// The message with its first byte of input.
    first_sent: Option<u64>,
    /// Its frames so far are all in messages numbered below this.
    sent_below: u64,
    heard: bool,
    awaiting_reply: bool,
    end: Option<StreamEnd>,
}

#[derive(Debug, Default, PartialEq)]
enum Local {
    #[default]
    Open,
    /// It has no more input, but still reads.
    Finished,
    Gone,
}

/// The local side.
impl Streams {
    pub fn new(linger: Duration) -> Self {
        Self {
            framing: Framing::Smux,
            is_text: false,
            streams: HashMap::new(),
            next_id: FIRST_ID,
            live: 0,
            backlog: 0,
            turns: VecDeque::new(),
            control: VecDeque::new(),
            decoder: smux::Decoder::default(),
            linger: Linger::new(linger),
            unmatched_refusals: 0,
            abandoned: VecDeque::new(),
            refusals_in_a_row: 0,
            changed: Vec::new(),
            session_end: None,
        }
    }

    /// Returns `None` once the session [is spent](Self::is_spent).
    pub fn open(&mut self) -> Option<StreamId> {
        if self.is_spent() {
            return None;
        }
        let id = self.next_id;
        self.next_id.0 += 2;
        self.live += 1;
        self.streams.entry(id).or_default();
        self.give_turn(id);
        if let Some(end) = self.session_end.clone() {
            self.end_with_session(id, &end, false);
        }
        Some(id)
    }

    /// Whether no more streams can be opened.
    ///
    /// An agent without smux could carry a second connection after the first, but nothing marks where one
    /// ends in its output, so a late reply might reach the wrong client. Each gets its own session instead.
    pub fn is_spent(&self) -> bool {
        self.next_id > FIRST_ID && (self.framing == Framing::Raw || self.next_id.0 == u32::MAX)
    }

    pub fn has_room(&self, id: StreamId) -> bool {
        self.streams.get(&id).is_none_or(|stream| stream.input.len() < MAX_QUEUED_INPUT)
    }

    /// Queues input. A stream that has ended drops it.
    pub fn write(&mut self, id: StreamId, data: &[u8]) {
        if let Some(stream) = self.live_stream(id) {
            stream.input.extend_from_slice(data);
            self.give_turn(id);
        }
    }

    /// Marks the end of input. The stream closes once it has lingered.
    pub fn finish(&mut self, id: StreamId) {
        if let Some(stream) = self.live_stream(id)
            && stream.local == Local::Open
        {
            stream.local = Local::Finished;
            self.give_turn(id);
        }
    }

    pub fn read(&mut self, id: StreamId) -> Option<Chunk> {
        self.streams.get_mut(&id)?.output.pop().inspect(|chunk| self.backlog -= chunk.bytes.len())
    }

    /// How the stream ended, if it has. There may still be output to read.
    pub fn end_of(&self, id: StreamId) -> Option<&StreamEnd> {
        self.streams.get(&id)?.end.as_ref()
    }

    /// Gives the stream up. Its queued input is still sent, and then it is closed without lingering.
    pub fn release(&mut self, id: StreamId) {
        let Some(stream) = self.streams.get_mut(&id) else { return };
        self.backlog -= stream.output.clear();
        stream.local = Local::Gone;
        if stream.end.is_some() {
            self.streams.remove(&id);
        } else {
            self.linger.cancel(id, stream.sent_below);
            self.give_turn(id);
        }
    }

    /// Streams that have gained output or room, or have ended, since the last call.
    pub fn drain_changed(&mut self) -> impl Iterator<Item = StreamId> {
        self.changed.drain(..)
    }

    pub fn live(&self) -> usize {
        self.live
    }

    pub fn has_unanswered_last_words(&self) -> bool {
        self.streams.values().any(|it| it.end.is_none() && it.local != Local::Open && it.awaiting_reply)
    }

    pub fn is_backlogged(&self) -> bool {
        self.backlog >= MAX_BACKLOG
    }

    pub fn refusals_in_a_row(&self) -> usize {
        self.refusals_in_a_row
    }
}

/// The channel's side.
impl Streams {
    pub(super) fn on_opened(&mut self, agent: &Agent) {
        (self.framing, self.is_text) = (agent.framing(), agent.session_type != SessionType::Port);
        if self.framing == Framing::Raw {
            // The agent has dialled already, and the destination may speak before anyone connects here.
            self.streams.entry(FIRST_ID).or_default();
        }
    }

    pub(super) fn on_data(
        &mut self,
        now: Instant,
        outlet: Outlet,
        mut data: &[u8],
    ) -> Result<(), smux::BadHeader> {
        if self.framing == Framing::Raw {
            self.on_output(now, FIRST_ID, outlet, data);
            return Ok(());
        }
        while outlet == Outlet::Main
            && let Some(frame) = self.decoder.next(&mut data)?
        {
            match frame {
                Frame::Data(id, data) => self.on_output(now, StreamId(id), outlet, data),
                Frame::Close(id) => self.on_close(StreamId(id)),
                Frame::Open(_) | Frame::NoOp => {}
            }
        }
        Ok(())
    }

    pub(super) fn on_connect_failed(&mut self) {
        self.unmatched_refusals += 1;
        self.refusals_in_a_row += 1;
    }

    pub(super) fn on_session_end(&mut self, end: &End, is_acknowledged: impl Fn(u64) -> bool) {
        let opened = self.streams.iter().filter(|&(&id, _)| id < self.next_id);
        let opened: Vec<_> =
            opened.map(|(&id, it)| (id, it.first_sent.is_some_and(&is_acknowledged))).collect();
        for (id, acknowledged) in opened {
            self.end_with_session(id, end, acknowledged);
        }
        self.session_end = Some(end.clone());
    }

    pub(super) fn send_no_op(&mut self) {
        if self.framing == Framing::Smux && self.control.is_empty() {
            self.control.push_back(Frame::NoOp);
        }
    }

    pub(super) fn has_input(&self) -> bool {
        !self.control.is_empty() || !self.turns.is_empty()
    }

    /// Fills message number `sequence` from the streams whose turn it is.
    pub(super) fn fill(&mut self, sequence: u64, limit: usize) -> Option<Vec<u8>> {
        let mut payload = Vec::new();
        // Room for an open frame, and a data frame with something in it.
        while payload.len() + 2 * smux::HEADER < limit {
            if let Some(frame) = self.control.pop_front() {
                frame.encode(&mut payload);
            } else if let Some(id) = self.turns.pop_front() {
                self.take_turn(id, sequence, limit, &mut payload);
            } else {
                break;
            }
        }
        (!payload.is_empty()).then_some(payload)
    }

    pub(super) fn linger(&self) -> &Linger {
        &self.linger
    }

    pub(super) fn linger_mut(&mut self) -> &mut Linger {
        &mut self.linger
    }

    pub(super) fn close_lingering(&mut self, id: StreamId) {
        let awaiting_reply = self.streams.get(&id).is_some_and(|stream| stream.awaiting_reply);
        self.close_from_here(id, StreamEnd::Lingered { awaiting_reply });
    }

    fn take_turn(&mut self, id: StreamId, sequence: u64, limit: usize, payload: &mut Vec<u8>) {
        let Some(stream) = self.streams.get_mut(&id).filter(|stream| stream.end.is_none()) else { return };
        stream.has_turn = false;
        if self.framing == Framing::Smux && !stream.announced {
            Frame::Open(id.0).encode(payload);
            (stream.announced, stream.sent_below) = (true, sequence + 1);
        }
        if !stream.input.is_empty() {
            let overhead = if self.framing == Framing::Smux { smux::HEADER } else { 0 };
            let mut len = stream.input.len().min(limit - payload.len() - overhead);
            if self.is_text {
                len = keep_character_whole(&stream.input, len);
            }
            match self.framing {
                Framing::Smux => Frame::Data(id.0, &stream.input[..len]).encode(payload),
                Framing::Raw => payload.extend_from_slice(&stream.input[..len]),
            }
            if stream.input.len() >= MAX_QUEUED_INPUT {
                self.changed.push(id);
            }
            stream.input.advance(len);
            stream.first_sent.get_or_insert(sequence);
            (stream.sent_below, stream.awaiting_reply) = (sequence + 1, true);
        }
        match stream.local {
            _ if !stream.input.is_empty() => self.give_turn(id),
            // An idle connection shouldn't keep a buffer.
            Local::Open => stream.input = BytesMut::new(),
            Local::Finished => self.linger.begin(id, stream.sent_below),
            Local::Gone => self.close_from_here(id, StreamEnd::Closed { unsent: 0 }),
        }
    }

    fn on_output(&mut self, now: Instant, id: StreamId, outlet: Outlet, data: &[u8]) {
        let Some(stream) = self.streams.get_mut(&id).filter(|stream| stream.end.is_none()) else { return };
        if !stream.heard {
            self.refusals_in_a_row = 0;
        }
        (stream.heard, stream.awaiting_reply) = (true, false);
        if stream.local != Local::Gone && !data.is_empty() {
            stream.output.push(outlet, data);
            self.backlog += data.len();
            self.linger.on_output(now, id);
            self.changed.push(id);
        }
    }

    fn on_close(&mut self, id: StreamId) {
        let (never_heard, unsent) = match self.live_stream(id) {
            Some(stream) => (!stream.heard, stream.input.len()),
            None => {
                let position = self.abandoned.iter().position(|&abandoned| abandoned == id);
                (position.and_then(|position| self.abandoned.remove(position)).is_some(), 0)
            }
        };
        let refused = never_heard && self.unmatched_refusals > 0;
        self.unmatched_refusals -= usize::from(refused);
        self.end_stream(id, if refused { StreamEnd::Refused } else { StreamEnd::Closed { unsent } });
    }

    fn close_from_here(&mut self, id: StreamId, end: StreamEnd) {
        if self.live_stream(id).is_some_and(|stream| !stream.heard) {
            self.abandoned.truncate(MAX_ABANDONED - 1);
            self.abandoned.push_front(id);
        }
        self.end_stream(id, end);
    }

    fn end_with_session(&mut self, id: StreamId, end: &End, acknowledged: bool) {
        let is_raw = self.framing == Framing::Raw;
        let Some(stream) = self.live_stream(id) else { return };
        let end = match end {
            End::Closed { reason, intact: true } if !stream.heard && !acknowledged => {
                StreamEnd::Unanswered(reason.clone())
            }
            // A raw session has no other way to say that the destination closed the connection.
            End::Closed { reason: None, intact: true } if is_raw => {
                StreamEnd::Closed { unsent: stream.input.len() }
            }
            _ => StreamEnd::Lost(end.clone()),
        };
        self.end_stream(id, end);
    }

    fn end_stream(&mut self, id: StreamId, end: StreamEnd) {
        let Some(stream) = self.streams.get_mut(&id).filter(|stream| stream.end.is_none()) else { return };
        stream.end = Some(end);
        stream.input = BytesMut::new();
        self.live -= 1;
        self.linger.cancel(id, stream.sent_below);
        self.changed.push(id);
        if stream.announced {
            self.control.push_back(Frame::Close(id.0));
        }
        if stream.local == Local::Gone {
            self.streams.remove(&id);
        }
    }

    fn give_turn(&mut self, id: StreamId) {
        if let Some(stream) = self.live_stream(id)
            && !std::mem::replace(&mut stream.has_turn, true)
        {
            self.turns.push_back(id);
        }
    }

    fn live_stream(&mut self, id: StreamId) -> Option<&mut Stream> {
        self.streams.get_mut(&id).filter(|stream| stream.end.is_none())
    }
}

/// Moves a cut back to the start of a UTF-8 character. Windows agents decode each message by itself.
fn keep_character_whole(text: &[u8], cut: usize) -> usize {
    let is_boundary = |&at: &usize| text.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
    (cut.saturating_sub(3).max(1)..=cut).rev().find(is_boundary).unwrap_or(cut)
}
