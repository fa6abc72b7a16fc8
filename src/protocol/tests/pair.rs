//! Our end of a session and the model agent, joined by a pretend link, with the gateway's rules checked on every message.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::agent::ModelAgent;
use crate::protocol::message::{self, MAX_DATA, Message, MessageKind};
use crate::protocol::sender::MAX_WINDOW;
use crate::protocol::{Event, Framing, Options, SessionState, StreamId, Transmit};

/// The default linger period, which applies to a stream that is finished and not only half-closed.
pub const LINGER: Duration = Duration::from_secs(2);
pub const SECOND: Duration = Duration::from_secs(1);
const MAX_PER_SECOND: usize = 950;

/// Both ends of a session, the link between them, and counts of what has crossed it.
pub struct Pair {
    pub session: SessionState,
    pub agent: ModelAgent,
    pub now: Instant,
    pub quality: LinkQuality,
    /// Whether the link drops everything, with no sign of it.
    pub is_silent: bool,
    /// Whether the agent's own link is down, while the gateway still answers pings.
    pub agent_is_away: bool,
    /// How long the session takes to get a new link.
    pub resume_time: Duration,
    /// A predicate for our messages that are to be dropped.
    pub filter: MessageFilter,
    pub events: Vec<Event>,
    pub data_messages: usize,
    pub resends: usize,
    pub pings: usize,
    pub wake_ups: usize,
    reconnect_at: Option<Instant>,
    in_transit: BTreeMap<(Instant, u64), LinkPacket>,
    packets: u64,
    /// What has reached our socket, but has not been read.
    unread: VecDeque<LinkPacket>,
    last_second: VecDeque<Instant>,
    unacknowledged: BTreeSet<u64>,
    rng: fastrand::Rng,
}

/// A predicate that picks out messages.
pub type MessageFilter = Box<dyn FnMut(&Message) -> bool>;

/// How badly the link treats messages, in both directions.
#[derive(Debug, Clone, Copy, Default)]
pub struct LinkQuality {
    pub round_trip: Duration,
    /// The most extra delay for a message, which reorders them.
    pub jitter: Duration,
    pub loss: f64,
    pub duplication: f64,
}

#[derive(Clone)]
enum LinkPacket {
    ToAgent(Message),
    ToSession(Bytes),
    Pong,
}

impl Pair {
    pub fn new(framing: Framing, quality: LinkQuality, is_old: bool, seed: u64) -> Self {
        let now = Instant::now();
        let mut session = SessionState::new(Options::default(), now, 1, seed);
        session.handle_connected(now);
        Self {
            session,
            agent: ModelAgent::new(now, framing, is_old),
            now,
            quality,
            is_silent: false,
            agent_is_away: false,
            resume_time: Duration::from_millis(200),
            filter: Box::new(|_| false),
            events: Vec::new(),
            data_messages: 0,
            resends: 0,
            pings: 0,
            wake_ups: 0,
            reconnect_at: None,
            in_transit: BTreeMap::new(),
            packets: 0,
            unread: VecDeque::new(),
            last_second: VecDeque::new(),
            unacknowledged: BTreeSet::new(),
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    /// A pair that has finished its handshake over a clean link.
    pub fn opened(framing: Framing, round_trip_ms: u64) -> Self {
        Self::opened_with(framing, round_trip_ms, false)
    }

    pub fn opened_with(framing: Framing, round_trip_ms: u64, old_agent: bool) -> Self {
        let quality = LinkQuality { round_trip: ms(round_trip_ms), ..LinkQuality::default() };
        let mut pair = Self::new(framing, quality, old_agent, 0);
        pair.run_until(|pair| pair.session.agent().is_some());
        pair.events.clear();
        pair.resends = 0;
        pair
    }

    pub fn open(&mut self) -> StreamId {
        self.session.as_mut().open().unwrap()
    }

    pub fn read_all(&mut self, id: StreamId) -> Vec<u8> {
        let mut output = Vec::new();
        while let Some(chunk) = self.session.as_mut().read(id) {
            output.extend(chunk.bytes);
        }
        output
    }

    /// Loses the link and all that is on it, as a reset does.
    pub fn cut(&mut self) {
        self.session.handle_disconnected(self.now);
        self.in_transit.clear();
        self.unread.clear();
        self.reconnect_at = Some(self.now + self.resume_time);
    }

    pub fn run_for(&mut self, duration: Duration) {
        let end = self.now + duration;
        while self.now < end {
            self.step(end);
        }
        self.exchange();
    }

    /// Runs until `is_done`, and returns how long that took. `is_done` may also act, as local connections do.
    #[track_caller]
    pub fn run_until(&mut self, mut is_done: impl FnMut(&mut Self) -> bool) -> Duration {
        let start = self.now;
        let limit = start + Duration::from_secs(1800);
        loop {
            self.exchange();
            if is_done(self) {
                return self.now - start;
            }
            assert!(self.now < limit, "stuck for half an hour");
            self.step(limit);
        }
    }

    /// Lets both ends act, and then moves the clock to the next thing due, or to `limit`.
    pub fn step(&mut self, limit: Instant) {
        self.exchange();
        // A connection whose stream has changed gets to act before any time passes.
        if self.session.as_mut().drain_changed().count() > 0 {
            return;
        }
        let arrival = self.in_transit.first_key_value().map(|(&(at, _), _)| at);
        let session = self.session.deadline(self.now, true);
        let next = [arrival, session, self.agent.deadline(), self.reconnect_at]
            .into_iter()
            .flatten()
            .fold(limit, Instant::min);
        if session == Some(next) {
            self.wake_ups += 1;
        }
        self.now = self.now.max(next);
    }

    fn exchange(&mut self) {
        let now = self.now;
        if self.reconnect_at.take_if(|at| *at <= now).is_some() {
            self.is_silent = false;
            self.session.handle_connected(now);
        }
        while let Some(entry) = self.in_transit.first_entry()
            && entry.key().0 <= now
        {
            match entry.remove() {
                LinkPacket::ToAgent(message) => self.agent.on_message(now, message),
                packet => self.unread.push_back(packet),
            }
        }
        self.agent.on_timeout(now);
        while let Some(frame) = self.agent.outbox.pop_front() {
            self.carry(LinkPacket::ToSession(frame));
        }

        self.session.handle_timeout(now);
        while self.session.wants_to_read()
            && let Some(packet) = self.unread.pop_front()
        {
            self.deliver(packet);
        }
        self.session.handle_timeout(now);
        while let Some(event) = self.session.poll_event() {
            if event == Event::LinkSilent {
                self.cut();
            }
            if event != Event::LoadChanged {
                self.events.push(event);
            }
        }
        while let Some(transmit) = self.session.poll_transmit(now) {
            self.transmit(transmit);
        }
        assert!(self.session.deadline(now, true).is_none_or(|at| at > now), "the session would spin");
    }

    fn deliver(&mut self, packet: LinkPacket) {
        let LinkPacket::ToSession(frame) = packet else {
            self.session.handle_pong(self.now);
            return;
        };
        if frame[4..].starts_with(b"acknowledge") {
            self.unacknowledged.remove(&message::acknowledged_sequence(&frame[120..]).unwrap());
        }
        self.session.handle_frame(self.now, frame);
    }

    fn transmit(&mut self, transmit: Transmit) {
        let Transmit::Frame(frame) = transmit else {
            self.pings += 1;
            self.arrive_after(self.quality.round_trip, LinkPacket::Pong);
            return;
        };
        let message = Message::decode(frame).unwrap();
        if message.kind == MessageKind::Input {
            self.data_messages += 1;
            let is_new = self.unacknowledged.insert(message.sequence);
            if !is_new {
                self.resends += 1;
            }
            self.last_second.push_back(self.now);
            while self.last_second.pop_front_if(|at| self.now - *at >= Duration::from_secs(1)).is_some() {}
            assert!(message.payload.bytes.len() <= MAX_DATA, "a payload is too large");
            assert!(self.last_second.len() <= MAX_PER_SECOND, "the rate limit is broken");
            self.unacknowledged = self.unacknowledged.split_off(&self.agent.ignores_below());
            assert!(self.unacknowledged.len() <= MAX_WINDOW, "the window is overrun");
        }
        if !(self.filter)(&message) {
            self.carry(LinkPacket::ToAgent(message));
        }
    }

    fn carry(&mut self, packet: LinkPacket) {
        let LinkQuality { round_trip, jitter, loss, duplication } = self.quality;
        if self.agent_is_away || self.rng.f64() < loss {
            return;
        }
        let copies = if self.rng.f64() < duplication { 2 } else { 1 };
        for _ in 0..copies {
            let delay = round_trip / 2 + jitter.mul_f64(self.rng.f64());
            self.arrive_after(delay, packet.clone());
        }
    }

    fn arrive_after(&mut self, delay: Duration, packet: LinkPacket) {
        if self.reconnect_at.is_none() && !self.is_silent {
            self.packets += 1;
            self.in_transit.insert((self.now + delay, self.packets), packet);
        }
    }
}

pub fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}
