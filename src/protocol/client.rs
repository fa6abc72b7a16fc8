//! Our end of one session, across however many websockets it takes.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tracing::debug;

use super::channel::{Channel, Delivery};
use super::cipher::DataKey;
use super::end::End;
use super::handshake::{Agent, Framing, KeyRequest, SessionType};
use super::liveness::Liveness;
use super::load::{Direction, Load};
use super::message::{Flag, Kind, MAX_DATA, Message};
use super::output::Outlet;
use super::streams::Streams;

/// Well inside both the shortest idle timeout (a minute) and old agents' smux timeout (30 seconds).
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);
/// With a healthy link, this long without an acknowledgement means that the destination has stopped reading.
const STALL: Duration = Duration::from_secs(3);

/// A driver calls, in this order, whenever anything happens:
///
/// 1. `handle_frame` and `handle_pong`, for as long as [`Self::wants_to_read`];
/// 2. [`Self::handle_timeout`];
/// 3. [`Self::poll_event`] and [`Self::poll_transmit`], until they have no more;
/// 4. [`Self::deadline`], to learn when to come back.
#[derive(Debug)]
pub struct Client {
    channel: Channel,
    streams: Streams,
    /// `None` between websockets.
    link: Option<Liveness>,
    agent: Option<Agent>,
    options: Options,
    /// When to stop waiting for a handshake that the session may not have.
    assume_open_at: Option<Instant>,
    last_sent: Instant,
    load: Load,
    last_output_was_full: bool,
    events: VecDeque<Event>,
    end: Option<End>,
}

#[derive(Debug, Clone, Copy, Hash)]
pub struct Options {
    /// How long a stream must be quiet, after the end of its input, before it is closed.
    pub linger: Duration,
    /// Whether open streams keep the session from its idle timeout.
    pub keepalive: bool,
    /// Shells and commands have a handshake only if they are encrypted, and may have nothing to say. If this
    /// is set, the session opens on its first output or after this long.
    pub handshake_optional_for: Option<Duration>,
}

impl Default for Options {
    fn default() -> Self {
        Self { linger: Duration::from_secs(2), keepalive: true, handshake_optional_for: None }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    /// The handshake is done, and streams may be opened. The message is for the user.
    Opened {
        message: Option<String>,
    },
    /// Answer with [`Client::handle_key`].
    NeedsKey(KeyRequest),
    /// It has begun to move about as much as it can.
    Saturated,
    /// The link has stopped answering, and needs replacing.
    LinkSilent,
    Ended(End),
}

#[derive(Debug)]
pub enum Transmit {
    Frame(Bytes),
    Ping,
}

impl Client {
    /// `unix_ms` is `now` on the wall clock, and `seed` makes the message ids.
    pub fn new(options: Options, now: Instant, unix_ms: u64, seed: u64) -> Self {
        Self {
            channel: Channel::new(now, unix_ms, seed),
            streams: Streams::new(options.linger),
            link: None,
            agent: None,
            options,
            assume_open_at: None,
            last_sent: now,
            load: Load::new(now),
            last_output_was_full: false,
            events: VecDeque::new(),
            end: None,
        }
    }

    pub fn streams(&self) -> &Streams {
        &self.streams
    }

    pub fn streams_mut(&mut self) -> &mut Streams {
        &mut self.streams
    }

    /// Known once the handshake is done.
    pub fn agent(&self) -> Option<&Agent> {
        self.agent.as_ref()
    }

    pub fn end(&self) -> Option<&End> {
        self.end.as_ref()
    }

    /// Whether the agent has acknowledged everything that there was to send.
    pub fn is_settled(&self) -> bool {
        self.channel.is_settled() && !self.streams.has_input()
    }

    /// Whether ending the session now could lose input. The agent acknowledges data before it passes it on,
    /// so a client's last words count until they are answered or have lingered.
    pub fn is_delivering(&self) -> bool {
        self.end.is_none() && (!self.is_settled() || self.streams.has_unanswered_last_words())
    }

    /// Whether a slow reader here, or a stalled destination there, is holding up every stream.
    pub fn is_stalled(&self, now: Instant) -> bool {
        let unanswered = self.channel.sender().waiting_since().is_some_and(|since| now - since >= STALL);
        self.is_backed_up() || (self.link.is_some() && unanswered)
    }

    pub fn is_saturated(&self, now: Instant) -> bool {
        self.load.is_saturated(now)
    }

    /// Whether either end is sending flat out, and has more to come.
    pub fn is_mid_transfer(&self, now: Instant) -> bool {
        (self.last_output_was_full || self.streams.has_input()) && self.is_saturated(now)
    }

    pub fn handle_connected(&mut self, now: Instant) {
        self.link = Some(Liveness::new(now));
        self.channel.on_new_link(now);
        self.assume_open_at = self.options.handshake_optional_for.map(|wait| now + wait);
    }

    pub fn handle_disconnected(&mut self, now: Instant) {
        self.link = None;
        self.update_linger(now);
    }

    /// Slow readers push back on the gateway, unless a message is missing: its repair would be stuck behind
    /// all that we had left unread.
    pub fn wants_to_read(&self) -> bool {
        !self.is_backed_up() || self.channel.receiver().has_gap() || self.end.is_some()
    }

    pub fn handle_frame(&mut self, now: Instant, frame: Bytes) {
        let message = match Message::decode(frame) {
            Ok(message) => message,
            // If it mattered, it goes unacknowledged and comes again.
            Err(error) => return debug!("ignoring a message: {error}"),
        };
        let is_output = message.kind == Kind::Output;
        if is_output {
            self.streams.linger_mut().on_message(now, message.created_ms);
            self.count(now, Direction::Received);
            self.last_output_was_full = message.payload.bytes.len() >= MAX_DATA;
        }
        if is_output && message.sequence == 0 && Outlet::of(message.payload.kind).is_some() {
            self.assume_open();
        }
        if let Err(end) = self.channel.on_message(now, message).and_then(|()| self.deliver(now, false)) {
            self.handle_end(now, end);
        }
        self.on_heard(now, is_output);
    }

    pub fn handle_pong(&mut self, now: Instant) {
        self.on_heard(now, false);
    }

    /// With no key, the agent is told so, and no data passes in either direction.
    pub fn handle_key(&mut self, key: Option<&DataKey>) {
        self.channel.on_key(key);
    }

    pub fn set_terminal_size(&mut self, columns: u16, rows: u16) {
        self.channel.set_terminal_size(columns, rows);
    }

    /// The machine, or this process, has been asleep.
    pub fn handle_wake(&mut self, now: Instant) {
        if let Some(link) = &mut self.link {
            link.on_wake(now);
        }
    }

    /// Ends every stream. What has arrived in order can still be read.
    pub fn handle_end(&mut self, now: Instant, end: End) {
        if self.end.is_some() {
            return;
        }
        if end == (End::Closed { reason: None, intact: true }) {
            self.assume_open();
        }
        let end = match end {
            End::Violation(_) => end,
            _ => self.deliver(now, true).err().unwrap_or(end),
        };
        self.streams.on_session_end(&end, |sequence| self.channel.sender().is_acknowledged(sequence));
        self.events.push_back(Event::Ended(end.clone()));
        self.end = Some(end);
    }

    /// Asks the agent to end the session, if it can be asked. Wait for [`Self::is_terminated`] to know that it
    /// has heard.
    pub fn terminate(&mut self) {
        if self.agent.as_ref().is_some_and(Agent::knows_terminate_flag) {
            self.channel.send_flag(Flag::Terminate);
        }
    }

    pub fn is_terminated(&self) -> bool {
        self.channel.is_settled()
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        if let Err(end) = self.deliver(now, false) {
            self.handle_end(now, end);
        }
        if self.assume_open_at.take_if(|at| *at <= now).is_some() {
            self.assume_open();
        }
        if self.keepalive_deadline().is_some_and(|at| at <= now) {
            self.streams.send_no_op();
        }
        self.update_linger(now);
        let listening = self.wants_to_read();
        let Some(link) = &mut self.link else { return };

        while let Some((quiet_at, id)) = self.streams.linger().next().filter(|&(at, _)| at <= now) {
            // A dead link is quiet too, so only hearing from the gateway shows that the stream really was.
            if link.last_heard() < quiet_at {
                link.demand_proof(now);
                break;
            }
            self.streams.close_lingering(id);
        }
        link.on_timeout(now);
        if !listening {
            link.on_not_listening();
        }
        if link.is_dead(now) {
            self.handle_disconnected(now);
            self.events.push_back(Event::LinkSilent);
        }
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub fn poll_transmit(&mut self, now: Instant) -> Option<Transmit> {
        let link = self.link.as_mut()?;
        if link.poll_ping() {
            return Some(Transmit::Ping);
        }
        if let Some(frame) = self.channel.poll_acknowledgement(now) {
            return Some(Transmit::Frame(frame));
        }
        let is_over = self.end.is_some();
        let frame = self
            .channel
            .poll_message(now, |next, limit| if is_over { None } else { self.streams.fill(next, limit) });
        if frame.is_some() {
            link.on_sent(now);
            self.last_sent = now;
            self.count(now, Direction::Sent);
        } else {
            // Taking their turns may have left streams ready to linger.
            self.update_linger(now);
        }
        frame.map(Transmit::Frame)
    }

    /// When to call [`Self::handle_timeout`]. A driver that can't write just now isn't woken to send.
    pub fn deadline(&self, now: Instant, can_write: bool) -> Option<Instant> {
        let link = self.link.as_ref()?;
        let has_data = self.end.is_none() && self.streams.has_input();
        let send = self.channel.send_deadline(now, has_data).filter(|_| can_write);
        let linger = self.streams.linger().next().map(|(at, _)| at);
        // One that has passed is waiting for a pong, unless we have heard since.
        let linger = linger.filter(|&at| at > now || at <= link.last_heard());
        [Some(link.deadline()), send, linger, self.keepalive_deadline(), self.assume_open_at]
            .into_iter()
            .flatten()
            .min()
    }

    fn deliver(&mut self, now: Instant, despite_backlog: bool) -> Result<(), End> {
        while self.end.is_none()
            && (despite_backlog || !self.streams.is_backlogged())
            && let Some(delivery) = self.channel.poll_delivery()?
        {
            match delivery {
                Delivery::Opened { agent, .. }
                    if self.agent.is_some() && agent.session_type == SessionType::Port =>
                {
                    return Err(End::Violation("its handshake for a port came too late".into()));
                }
                Delivery::Opened { agent, message } => self.on_opened(agent, message),
                Delivery::NeedsKey(request) => self.events.push_back(Event::NeedsKey(request)),
                Delivery::Output(outlet, data) => {
                    self.streams
                        .on_data(now, outlet, &data)
                        .map_err(|error| End::Violation(error.to_string()))?;
                }
                Delivery::ConnectFailed => self.streams.on_connect_failed(),
            }
        }
        Ok(())
    }

    fn assume_open(&mut self) {
        if self.end.is_none()
            && self.options.handshake_optional_for.is_some()
            && self.channel.is_awaiting_request()
        {
            self.channel.assume_open();
            self.on_opened(Agent::default(), None);
        }
    }

    fn on_opened(&mut self, agent: Agent, message: Option<String>) {
        debug!(
            "agent {:?} opened a {:?} session with {:?} framing",
            agent.version,
            agent.session_type,
            agent.framing()
        );
        self.streams.on_opened(&agent);
        self.agent = Some(agent);
        self.events.push_back(Event::Opened { message });
    }

    fn count(&mut self, now: Instant, direction: Direction) {
        if self.load.on_message(now, direction) {
            self.events.push_back(Event::Saturated);
        }
    }

    fn is_backed_up(&self) -> bool {
        self.streams.is_backlogged() || self.channel.receiver().has_undelivered()
    }

    fn on_heard(&mut self, now: Instant, was_output: bool) {
        if let Some(link) = &mut self.link {
            let is_waiting =
                self.channel.sender().waiting_since().is_some() || self.channel.receiver().has_gap();
            link.on_heard(now, was_output || is_waiting);
        }
    }

    fn update_linger(&mut self, now: Instant) {
        let listening = self.link.is_some() && !self.is_backed_up() && !self.channel.receiver().has_gap();
        self.streams.linger_mut().update(now, self.channel.sender().acknowledged_below(), listening);
    }

    /// Only a session in use is kept alive, so that an administrator's idle timeout still means something.
    fn keepalive_deadline(&self) -> Option<Instant> {
        let agent = self.agent.as_ref().filter(|agent| agent.framing() == Framing::Smux)?;
        let wanted = agent.needs_smux_keepalive() || (self.options.keepalive && self.streams.live() > 0);
        (wanted && !self.streams.has_input()).then(|| self.last_sent + KEEPALIVE_INTERVAL)
    }
}
