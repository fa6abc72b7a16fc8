//! Our end of one session, across however many websockets it takes.

mod waits;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tracing::debug;

use super::channel::{DataChannel, Delivery};
use super::cipher::DataKey;
use super::end::End;
use super::handshake::{Agent, KeyRequest, SessionType};
use super::liveness::Liveness;
use super::load::{Direction, Load};
use super::message::{Flag, Message, MessageKind};
use super::output_timing::OutputTiming;
use super::read_pause::ReadPause;
use super::resend_estimate::{EstimateChange, ResendEstimate};
use super::stall::{Stall, StallTimer};
use super::streams::{OutputKind, Peer, Streams};

/// The default for [`Options::max_backlog`].
pub const MAX_BACKLOG: usize = 32 << 20;

/// The protocol's state for one session. A driver calls, in this order, whenever anything happens:
///
/// 1. `handle_frame` and `handle_pong`, for as long as [`Self::wants_to_read`];
/// 2. [`Self::handle_timeout`];
/// 3. [`Self::poll_event`] and [`Self::poll_transmit`], until they have no more;
/// 4. [`Self::deadline`], to learn when to come back.
#[derive(Debug)]
pub struct SessionState {
    channel: DataChannel,
    streams: Streams,
    /// The present link's health, or `None` between websockets.
    link: Option<Liveness>,
    agent: Option<Agent>,
    options: Options,
    /// When to stop waiting for a handshake that the session may not have.
    assume_open_at: Option<Instant>,
    last_sent: Instant,
    load: Load,
    resend_estimate: ResendEstimate,
    /// Whether the streams were full at the last update.
    was_full: bool,
    output_timing: OutputTiming,
    /// Whether the gateway has sent `pause_publication` since the last output.
    was_paused: bool,
    stall_timer: StallTimer,
    /// When the present link was made, or we last began to read it again.
    listening_since: Option<Instant>,
    events: VecDeque<Event>,
    end: Option<End>,
}

/// The settings of a session that the protocol acts on.
#[derive(Debug, Clone, Copy, Hash)]
pub struct Options {
    /// How long a stream must be quiet, after the end of its input, before it is closed. By default, one whose
    /// client still reads waits for the destination to close.
    pub linger: Option<Duration>,
    /// Whether open streams keep the session from its idle timeout.
    pub keepalive: bool,
    /// How long to wait for a handshake. Shells and commands have one only if encrypted, and may be silent. If this
    /// is set, the session opens on its first output or after this long.
    pub handshake_optional_for: Option<Duration>,
    /// How long a stream that we have closed waits for a dial that is still going on. By default the agent decides.
    pub dial_time: Option<Duration>,
    /// Whether its one stream is a link to a connector, which carries many connections and can go around lost output.
    pub is_a_link: bool,
    /// How much output may wait for slow readers before the whole session has to wait for them.
    pub max_backlog: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            linger: None,
            keepalive: true,
            handshake_optional_for: None,
            dial_time: None,
            is_a_link: false,
            max_backlog: MAX_BACKLOG,
        }
    }
}

/// Something that a session's driver must act on, or tell the user of.
#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    /// The handshake is done, and streams may be opened. The message is for the user.
    Opened {
        message: Option<String>,
    },
    /// The agent wants a data key. Answer with [`SessionState::handle_key`].
    NeedsKey(KeyRequest),
    /// The session has begun to move about as much as it can, or can take streams again, or has a new estimate of
    /// the time that resends will take.
    LoadChanged,
    /// Output is missing, and will take about this long to come.
    AwaitingResends(Duration),
    /// The session has been waiting for long enough that the user should know.
    Stalled(Stall),
    /// The link has stopped answering, and needs replacing.
    LinkSilent,
    Ended(End),
}

/// Something to write to the websocket.
#[derive(Debug)]
pub enum Transmit {
    Frame(Bytes),
    Ping(Bytes),
}

impl SessionState {
    /// Creates a session with no link. `unix_ms` is `now` on the wall clock, and `seed` makes the message ids.
    pub fn new(options: Options, now: Instant, unix_ms: u64, seed: u64) -> Self {
        Self {
            channel: DataChannel::new(now, unix_ms, seed),
            streams: Streams::new(options.linger, options.dial_time, options.max_backlog),
            link: None,
            agent: None,
            options,
            assume_open_at: None,
            last_sent: now,
            load: Load::new(now),
            resend_estimate: ResendEstimate::default(),
            was_full: false,
            output_timing: OutputTiming::new(now),
            was_paused: false,
            stall_timer: StallTimer::default(),
            listening_since: None,
            events: VecDeque::new(),
            end: None,
        }
    }

    pub fn streams(&self) -> &Streams {
        &self.streams
    }

    /// The agent, once the handshake is done.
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

    /// The round trip to the agent, without the wait in its queue of output.
    pub fn round_trip(&self) -> Duration {
        self.channel.sender().unloaded_round_trip()
    }

    pub fn is_saturated(&self, now: Instant) -> bool {
        self.load.is_saturated(now)
    }

    /// About how long the agent will take to resend the output that is missing, if that is long enough to notice.
    pub fn resend_time(&self) -> Option<Duration> {
        self.resend_estimate.time_left()
    }

    /// The pause before the next read, if either end is sending flat out and has more to come.
    pub fn read_pause(&self, now: Instant) -> Option<ReadPause> {
        let is_only_receiving = self.is_settled() && !self.channel.receiver().has_gap();
        if is_only_receiving && self.streams.is_mid_frame() {
            return ReadPause::for_rest_of_frame(self.streams.frame_data_left());
        }
        let has_more = self.output_timing.last_was_full() || self.streams.has_input();
        let is_lone_upload = self.streams.has_input() && self.streams.live() == 1 && !self.options.is_a_link;
        let pause = if is_lone_upload { ReadPause::LONE_UPLOAD } else { ReadPause::UNKNOWN_LENGTH };
        if has_more && self.is_saturated(now) { Some(pause) } else { None }
    }

    pub fn handle_connected(&mut self, now: Instant) {
        self.link = Some(Liveness::new(now));
        self.channel.on_new_link(now);
        self.assume_open_at = self.options.handshake_optional_for.map(|wait| now + wait);
        if self.agent.is_some() {
            self.output_timing.on_resumed(now);
        }
    }

    /// Notes that there is no link. Call it again whenever a stream changes meanwhile.
    pub fn handle_disconnected(&mut self, now: Instant) {
        self.link = None;
        self.update(now);
    }

    /// Whether to read the link. Slow readers push back on the gateway, unless a message is missing: its repair would
    /// be stuck behind all that we had left unread.
    pub fn wants_to_read(&self) -> bool {
        !self.is_backed_up() || self.channel.receiver().has_gap() || self.end.is_some()
    }

    pub fn handle_frame(&mut self, now: Instant, frame: Bytes) {
        if self.channel.sender().is_overdue(now) {
            self.output_timing.expect_resends(now);
        }
        let message = match Message::decode(frame) {
            Ok(message) => message,
            // It goes unacknowledged, and comes again unless the session ends first.
            Err(error) => {
                self.channel.on_damaged(&error);
                self.output_timing.expect_resends(now);
                debug!("ignoring a message: {error}");
                return;
            }
        };
        let is_output = message.kind == MessageKind::Output;
        self.was_paused |= message.kind == MessageKind::PausePublication;
        if is_output {
            self.on_output(now, &message);
        }
        if let Err(end) = self.receive(now, message) {
            self.handle_end(now, end);
        }
        self.on_heard(now, is_output);
    }

    pub fn handle_pong(&mut self, now: Instant) {
        self.on_heard(now, false);
    }

    /// Answers [`Event::NeedsKey`]. With no key, the agent is told so, and no data passes in either direction.
    pub fn handle_key(&mut self, key: Option<&DataKey>) {
        self.channel.on_key(key);
    }

    pub fn set_terminal_size(&mut self, columns: u16, rows: u16) {
        self.channel.set_terminal_size(columns, rows);
    }

    /// Notes that the machine, or this process, has been asleep.
    pub fn handle_wake(&mut self, now: Instant) {
        if let Some(link) = &mut self.link {
            link.on_wake(now);
        }
        self.output_timing.expect_resends(now);
        self.listening_since = None;
    }

    /// Ends every stream. What has arrived in order can still be read.
    pub fn handle_end(&mut self, now: Instant, mut end: End) {
        if self.end.is_some() {
            return;
        }
        if let End::Closed { intact, .. } = &mut end {
            *intact &= !self.output_timing.may_lack_final_output(now);
        }
        if end == (End::Closed { reason: None, intact: true }) {
            self.assume_open(now);
        }
        // What waits behind slow readers is delivered now, unless the agent can no longer be believed.
        if !matches!(end, End::Violation(_))
            && let Err(violation) = self.deliver(now, true)
        {
            end = violation;
        }
        self.streams.update(now, Peer { silence_counts_from: None, ..self.peer(now) });
        self.streams.on_session_end(&end);
        self.events.push_back(Event::Ended(end.clone()));
        self.end = Some(end);
    }

    /// Asks the agent to end the session, and returns whether it will obey, as it does only for a port. Wait for
    /// [`Self::is_terminated`] to know that it has heard.
    pub fn terminate(&mut self) -> bool {
        let Some(agent) = &self.agent else { return false };
        if !agent.knows_terminate_flag() {
            return false;
        }
        self.channel.send_flag(Flag::Terminate);
        agent.session_type == SessionType::Port
    }

    pub fn is_terminated(&self) -> bool {
        self.channel.is_settled()
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        if let Err(end) = self.deliver(now, false) {
            self.handle_end(now, end);
        }
        if self.assume_open_at.take_if(|at| *at <= now).is_some() {
            self.assume_open(now);
        }
        self.update(now);
        if self.stall_timer.poll_probe(now) || self.no_op_deadline().is_some_and(|at| at <= now) {
            self.channel.send_probe();
            self.last_sent = now;
        }
        self.check_stall(now);
        self.check_link(now);
    }

    /// Runs the link's timers, and gives the link up if it has gone silent.
    fn check_link(&mut self, now: Instant) {
        let listening = self.wants_to_read();
        let Some(link) = &mut self.link else { return };
        link.on_timeout(now);
        if !listening {
            link.on_not_listening();
        }
        if link.is_dead(now) {
            self.handle_disconnected(now);
            self.events.push_back(Event::LinkSilent);
        }
    }

    pub fn has_event(&self) -> bool {
        !self.events.is_empty()
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub fn poll_transmit(&mut self, now: Instant) -> Option<Transmit> {
        if self.link.as_mut()?.poll_ping() {
            return Some(Transmit::Ping("keepalive".into()));
        }
        if let Some(frame) = self.channel.poll_acknowledgement(now) {
            return Some(Transmit::Frame(frame));
        }
        let mut frame = self.poll_message(now);
        if frame.is_none() {
            // Taking their turns may have left streams ready to linger, which takes a probe, or to end.
            self.update(now);
            frame = self.poll_message(now);
        }
        let frame = frame?;
        self.link.as_mut()?.on_sent(now);
        self.last_sent = now;
        self.count(now, Direction::Sent);
        Some(Transmit::Frame(frame))
    }

    /// When to call [`Self::handle_timeout`]. A driver that can't write just now isn't woken to send.
    pub fn deadline(&self, now: Instant, can_write: bool) -> Option<Instant> {
        let link = self.link.as_ref()?;
        let waiting = if self.end.is_none() { self.streams.waiting() } else { 0 };
        let send = if can_write { self.channel.send_deadline(now, waiting) } else { None };
        let limit = self.stall_limit().map(|(_, at)| at);
        let deadlines = [
            Some(link.deadline()),
            send,
            limit,
            self.streams.deadline(),
            self.stall_timer.deadline(),
            self.no_op_deadline(),
            self.assume_open_at,
        ];
        deadlines.into_iter().flatten().min()
    }

    fn poll_message(&mut self, now: Instant) -> Option<Bytes> {
        let is_over = self.end.is_some();
        let fill = |sequence, limit| if is_over { None } else { self.streams.fill(now, sequence, limit) };
        self.channel.poll_message(now, fill)
    }

    fn receive(&mut self, now: Instant, message: Message) -> Result<(), End> {
        self.channel.on_message(now, message)?;
        self.streams.on_acknowledged(self.channel.sender().acknowledged_below());
        self.deliver(now, false)
    }

    fn on_output(&mut self, now: Instant, message: &Message) {
        self.count(now, Direction::Received);
        let is_new = !self.channel.receiver().has(message.sequence);
        self.output_timing.on_output(now, message, is_new);
        if is_new {
            self.was_paused = false;
        }
        if message.sequence == 0 && OutputKind::of(message.payload.kind).is_some() {
            self.assume_open(now);
        }
    }

    /// Passes on what has arrived in order. It stops while slow readers are behind, unless it is to go on despite that.
    fn deliver(&mut self, now: Instant, despite_backlog: bool) -> Result<(), End> {
        while self.end.is_none()
            && (despite_backlog || !self.streams.is_backlogged())
            && let Some(delivery) = self.channel.poll_delivery(now)?
        {
            match delivery {
                Delivery::Opened { agent, .. }
                    if self.agent.is_some() && agent.session_type == SessionType::Port =>
                {
                    return Err(End::Violation("its handshake for a port came too late".into()));
                }
                Delivery::Opened { agent, message } => self.on_opened(agent, message),
                Delivery::NeedsKey(request) => self.events.push_back(Event::NeedsKey(request)),
                Delivery::Output(kind, data) => {
                    self.streams
                        .on_data(now, kind, &data)
                        .map_err(|error| End::Violation(error.to_string()))?;
                }
                Delivery::ConnectFailed => self.streams.on_connect_failed(),
            }
        }
        Ok(())
    }

    /// Opens a session that needs no handshake, unless one has begun.
    fn assume_open(&mut self, now: Instant) {
        if self.end.is_none()
            && self.options.handshake_optional_for.is_some()
            && self.channel.is_awaiting_request()
        {
            self.channel.assume_open(now);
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
        self.streams.on_opened(agent.framing(), agent.session_type != SessionType::Port);
        self.agent = Some(agent);
        self.events.push_back(Event::Opened { message });
    }

    fn count(&mut self, now: Instant, direction: Direction) {
        if self.load.on_message(now, direction) {
            self.events.push_back(Event::LoadChanged);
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

    fn update(&mut self, now: Instant) {
        let is_listening = self.link.is_some() && self.wants_to_read() && self.end.is_none();
        self.listening_since = if is_listening { self.listening_since.or(Some(now)) } else { None };
        self.streams.update(now, self.peer(now));
        if self.streams.poll_probe(now, self.channel.sender().next_sequence()) {
            self.channel.send_probe();
        }
        let stall = match self.stall_since(now) {
            // A reader may take as long as it likes, and with no stream nobody is waiting.
            Some((Stall::SlowReader, _)) => None,
            _ if self.streams.live() == 0 => None,
            stall => stall,
        };
        self.stall_timer.update(stall);
        self.update_resend_estimate();
        let was_full = self.was_full;
        self.was_full = self.streams.is_full();
        if was_full && !self.was_full {
            self.events.push_back(Event::LoadChanged);
        }
    }

    fn update_resend_estimate(&mut self) {
        let missing = self.channel.receiver().missing();
        let round_trip = self.channel.sender().least_round_trip();
        let Some(change) = self.resend_estimate.update(missing, round_trip) else { return };
        if let EstimateChange::Began(time) = change
            && !self.options.is_a_link
        {
            self.events.push_back(Event::AwaitingResends(time));
        }
        self.events.push_back(Event::LoadChanged);
    }

    fn peer(&self, now: Instant) -> Peer {
        let sender = self.channel.sender();
        // While we aren't reading, acknowledgements are overdue through no fault of the agent's.
        let is_away = self.link.is_none() || (sender.is_overdue(now) && self.wants_to_read());
        let has_output_pending =
            self.is_backed_up() || self.channel.receiver().has_gap() || self.streams.is_mid_frame();
        let is_held_up = is_away || has_output_pending;
        Peer {
            acknowledged_below: sender.acknowledged_below(),
            least_round_trip: sender.least_round_trip(),
            is_away,
            silence_counts_from: if is_held_up { None } else { Some(self.output_timing.idle_from()) },
        }
    }
}

impl AsMut<Streams> for SessionState {
    fn as_mut(&mut self) -> &mut Streams {
        &mut self.streams
    }
}
