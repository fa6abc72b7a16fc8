//! One link: what it has in flight, and whether it can be relied on.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};

use super::Violation;
use super::frame::Frame;
use super::window::cost;

/// The most that a session carries, in bytes a second.
const SESSION_RATE: f64 = 950_000.0;
/// What a link may have in flight beyond a round trip's worth. It keeps the agent busy between acknowledgements. More
/// would only delay a query, and add to what the agent has to resend, at 10 KB/s, after a cut.
const QUEUE: usize = 16 << 10;
/// The longest round trip that a link is filled for.
const MAX_ROUND_TRIP: Duration = Duration::from_secs(1);

/// The state of one link.
#[derive(Debug)]
pub struct Link {
    round_trip: Duration,
    /// The start of a frame that has yet to arrive whole.
    received: BytesMut,
    unsent: BytesMut,
    in_flight: VecDeque<InFlight>,
    in_flight_cost: usize,
    /// How many of our chunks and probes have been given to the driver, and how many are acknowledged.
    transmitted: u64,
    acknowledged: u64,
    /// How many of the other end's have come.
    arrived: u64,
    owes_acknowledgement: bool,
    /// Whether a chunk has come since we last sent anything that would show the link to have gone.
    has_news: bool,
    /// The counts that must be acknowledged before it is no longer late, and no longer lost.
    late_until: u64,
    lost_until: u64,
    /// Whether its session has no websocket.
    is_down: bool,
    heard_at: Instant,
    transmitted_at: Instant,
}

/// A chunk or a probe that the link has yet to acknowledge.
#[derive(Debug)]
pub struct InFlight {
    /// The chunk's number. A probe has none.
    pub sequence: Option<u64>,
    pub sent_at: Instant,
    cost: usize,
}

impl Link {
    pub fn new(now: Instant) -> Self {
        Self {
            round_trip: Duration::ZERO,
            received: BytesMut::new(),
            unsent: BytesMut::new(),
            in_flight: VecDeque::new(),
            in_flight_cost: 0,
            transmitted: 0,
            acknowledged: 0,
            arrived: 0,
            // The first one gives the round trip.
            owes_acknowledgement: true,
            has_news: false,
            late_until: 0,
            lost_until: 0,
            is_down: false,
            heard_at: now,
            transmitted_at: now,
        }
    }

    pub fn round_trip(&self) -> Duration {
        self.round_trip
    }

    pub fn set_round_trip(&mut self, round_trip: Duration) {
        self.round_trip = round_trip.min(MAX_ROUND_TRIP);
    }

    /// How busy it is. The least busy link sorts first, and then the one that has been idle longest.
    pub fn load(&self) -> impl Ord + use<> {
        (self.in_flight_cost, self.transmitted_at)
    }

    pub fn has_room(&self) -> bool {
        self.in_flight_cost < (SESSION_RATE * self.round_trip.as_secs_f64()) as usize + QUEUE
    }

    /// Whether what it is given is likely to arrive soon.
    pub fn is_healthy(&self) -> bool {
        self.is_working() && self.acknowledged >= self.late_until
    }

    /// Whether it is neither down nor lost, though it may be late.
    pub fn is_working(&self) -> bool {
        !self.is_down && !self.is_lost()
    }

    /// Whether it went down or fell silent while it was in use, and has yet to catch up.
    pub fn is_lost(&self) -> bool {
        self.acknowledged < self.lost_until
    }

    pub fn is_down(&self) -> bool {
        self.is_down
    }

    /// When its oldest frame in flight was sent.
    pub fn waiting_since(&self) -> Option<Instant> {
        self.in_flight.front().map(|oldest| oldest.sent_at)
    }

    /// Since when it has brought nothing, although it should have.
    pub fn silent_since(&self) -> Option<Instant> {
        Some(self.waiting_since()?.max(self.heard_at))
    }

    pub fn heard_at(&self) -> Instant {
        self.heard_at
    }

    pub fn transmitted_at(&self) -> Instant {
        self.transmitted_at
    }

    pub fn has_news(&self) -> bool {
        self.has_news
    }

    pub fn set_down(&mut self, now: Instant, is_down: bool) {
        if is_down && !self.is_down && self.waiting_since().is_some() {
            self.mark_lost(now);
        }
        self.is_down = is_down;
    }

    pub fn mark_late(&mut self) {
        self.late_until = self.sent();
    }

    /// Marks it as lost until a new probe is answered. That answer comes behind all that the agent has to resend.
    pub fn mark_lost(&mut self, now: Instant) {
        self.send_probe(now);
        self.lost_until = self.sent();
    }

    pub fn send_chunk(&mut self, now: Instant, sequence: u64, payload: Bytes) {
        let in_flight = InFlight { sequence: Some(sequence), sent_at: now, cost: cost(payload.len()) };
        self.send(&Frame::Chunk { sequence, payload }, in_flight);
    }

    pub fn send_probe(&mut self, now: Instant) {
        self.send(&Frame::Probe, InFlight { sequence: None, sent_at: now, cost: cost(0) });
    }

    pub fn has_output(&self) -> bool {
        self.owes_acknowledgement || !self.unsent.is_empty()
    }

    /// Takes the bytes to write to the link, if there are any.
    pub fn poll_transmit(&mut self, now: Instant) -> Option<Bytes> {
        if !self.has_output() {
            return None;
        }
        let mut output = BytesMut::new();
        if std::mem::take(&mut self.owes_acknowledgement) {
            Frame::Acknowledgement { count: self.arrived, round_trip: self.round_trip }.encode(&mut output);
        }
        output.extend_from_slice(&std::mem::take(&mut self.unsent));
        self.transmitted = self.sent();
        self.transmitted_at = now;
        Some(output.freeze())
    }

    pub fn handle_bytes(&mut self, now: Instant, bytes: &[u8]) {
        self.heard_at = now;
        self.received.extend_from_slice(bytes);
    }

    /// Takes the next frame that has arrived, and counts it.
    pub fn poll_frame(&mut self) -> Result<Option<Frame>, Violation> {
        let frame = Frame::take(&mut self.received)?;
        if let Some(Frame::Chunk { .. } | Frame::Probe) = frame {
            self.arrived += 1;
            self.owes_acknowledgement = true;
        }
        self.has_news |= matches!(frame, Some(Frame::Chunk { .. }));
        Ok(frame)
    }

    /// Takes the frames that an acknowledgement is the first to count.
    pub fn acknowledge(&mut self, count: u64) -> Result<Vec<InFlight>, Violation> {
        if !(self.acknowledged..=self.transmitted).contains(&count) {
            return Err(Violation("it acknowledged what was never sent"));
        }
        let arrived: Vec<_> = self.in_flight.drain(..(count - self.acknowledged) as usize).collect();
        self.in_flight_cost -= arrived.iter().map(|frame| frame.cost).sum::<usize>();
        self.acknowledged = count;
        Ok(arrived)
    }

    /// How many chunks and probes it has been given.
    fn sent(&self) -> u64 {
        self.acknowledged + self.in_flight.len() as u64
    }

    fn send(&mut self, frame: &Frame, in_flight: InFlight) {
        frame.encode(&mut self.unsent);
        self.in_flight_cost += in_flight.cost;
        self.in_flight.push_back(in_flight);
        self.has_news = false;
    }
}
