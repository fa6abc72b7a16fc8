//! The agent's connections to its destination: many over smux, or one at a time without.

use std::collections::{BTreeMap, VecDeque};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use ssm_sim::smux::Frame;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::Instant;

use super::socket::Socket;
use super::world::{AgentVersion, Dialled, HostBehaviour, Surroundings};
use crate::tunnel::local::connection::ClientKind;

/// How much input the streams of one session hold between them. The end of the session drops it.
pub const INPUT_BUFFER: usize = 4 << 20;
/// How much output queues, first come first served.
const OUTPUT_BUFFER: usize = 96 << 10;
const MAX_FRAME: usize = 32 << 10;
const FIREWALLED_DIAL_TIME: Duration = Duration::from_secs(134);
const LOOK_UP_TIME: Duration = Duration::from_millis(70);
/// How long an old agent lasts with no frame from the client.
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Port {
    pub host: String,
    pub dials: usize,
    /// The bytes of connections' input that it has taken, whether or not it has written them.
    pub input_bytes: usize,
    pub output_bytes: usize,
    pub closes: usize,
    pub no_ops: usize,
    /// Whether the host has moved since this session resolved it, so that its dials are refused.
    pub has_stale_address: bool,
    is_forwarding: bool,
    version: AgentVersion,
    began: Option<Instant>,
    last_frame: Instant,
    /// When it fails for want of an address.
    unresolved_at: Option<Instant>,
    has_hung_up: bool,
    /// A raw session's connection.
    raw: Option<Socket>,
    streams: BTreeMap<u32, PortStream>,
    /// The streams that wait to be dialled, one at a time, and when the first began to be.
    to_dial: VecDeque<u32>,
    dialling_since: Option<Instant>,
    /// When that dial will be over, unless its host changes.
    dialling_until: Option<Instant>,
    partial_frame: BytesMut,
    buffered: usize,
    output: BytesMut,
    /// The stream whose output was queued last.
    last_to_speak: u32,
    space: Vec<u8>,
    events: VecDeque<PortEvent>,
}

pub enum PortEvent {
    ConnectFailed,
    Ended(String),
}

#[derive(Default)]
struct PortStream {
    socket: Option<Socket>,
    input: VecDeque<Bytes>,
    is_closed_by_client: bool,
}

impl Port {
    pub fn new(host: &str, is_forwarding: bool, version: AgentVersion) -> Self {
        Self {
            host: host.into(),
            dials: 0,
            input_bytes: 0,
            output_bytes: 0,
            closes: 0,
            no_ops: 0,
            has_stale_address: false,
            is_forwarding,
            version,
            began: None,
            last_frame: Instant::now(),
            unresolved_at: None,
            has_hung_up: false,
            raw: None,
            streams: BTreeMap::new(),
            to_dial: VecDeque::new(),
            dialling_since: None,
            dialling_until: None,
            partial_frame: BytesMut::new(),
            buffered: 0,
            output: BytesMut::new(),
            last_to_speak: 0,
            space: vec![0; MAX_FRAME],
            events: VecDeque::new(),
        }
    }

    pub fn hang_up(&mut self) {
        self.has_hung_up = true;
        self.raw = None;
        self.streams.clear();
        self.to_dial.clear();
        self.output.clear();
    }

    /// Whether input that was refused earlier would be taken now, with no socket to say so.
    pub fn has_room(&self) -> bool {
        self.has_smux() && self.buffered < INPUT_BUFFER && self.unresolved_at.is_none()
    }

    /// Takes as much of `data` as it can, and returns whether that was all.
    pub fn take_input(
        &mut self,
        cx: &mut Context<'_>,
        data: &mut Bytes,
        surroundings: &mut Surroundings,
    ) -> bool {
        if !self.has_smux() {
            return self.write_raw(cx, data, surroundings);
        }
        if !self.has_room() {
            return false;
        }
        self.last_frame = Instant::now();
        self.partial_frame.extend_from_slice(data);
        while let Some(frame) = Frame::take(&mut self.partial_frame).unwrap() {
            self.on_frame(frame);
        }
        true
    }

    pub fn advance(&mut self, cx: &mut Context<'_>, surroundings: &mut Surroundings) {
        let now = Instant::now();
        if self.has_hung_up {
            return;
        }
        if self.began.is_none() {
            self.begin(surroundings);
        }
        if let Some(at) = self.unresolved_at {
            if at <= now {
                self.events.push_back(PortEvent::Ended(format!("lookup {}: no such host", self.host)));
            }
        } else if self.keepalive_deadline().is_some_and(|at| at <= now) {
            self.events.push_back(PortEvent::Ended(String::new()));
        } else if self.has_smux() {
            self.dial_streams(surroundings);
            self.carry_streams(cx);
        } else {
            self.read_raw(cx);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        [self.unresolved_at, self.dialling_until, self.keepalive_deadline()].into_iter().flatten().min()
    }

    pub fn poll_event(&mut self) -> Option<PortEvent> {
        self.events.pop_front()
    }

    pub fn has_output(&self) -> bool {
        !self.output.is_empty()
    }

    pub fn take_output(&mut self, limit: usize) -> Bytes {
        let len = limit.min(self.output.len());
        self.output_bytes += len;
        self.output.split_to(len).freeze()
    }

    fn has_smux(&self) -> bool {
        self.is_forwarding && self.version != AgentVersion::WithoutSmux
    }

    fn keepalive_deadline(&self) -> Option<Instant> {
        let is_timed = self.has_smux() && self.version == AgentVersion::WithSmuxKeepalive && self.has_room();
        if is_timed { Some(self.last_frame + KEEPALIVE_TIMEOUT) } else { None }
    }

    fn begin(&mut self, surroundings: &mut Surroundings) {
        let now = Instant::now();
        self.began = Some(now);
        self.last_frame = now;
        if surroundings.host(&self.host) == HostBehaviour::Unresolved {
            self.unresolved_at = Some(now + LOOK_UP_TIME);
        } else if !self.has_smux() {
            self.dial_raw(surroundings);
        }
    }

    fn dial(&mut self, surroundings: &mut Surroundings) -> Option<Socket> {
        self.dials += 1;
        if self.has_stale_address || surroundings.host(&self.host) != HostBehaviour::Accepts {
            return None;
        }
        let (own, socket) = Socket::pair(ClientKind::Tcp);
        match &surroundings.own_port {
            Some(backlog) if self.host == "localhost" => backlog.send(socket).ok()?,
            _ => surroundings.dialled.push_back(Dialled { socket, host: self.host.clone() }),
        }
        Some(own)
    }

    fn dial_raw(&mut self, surroundings: &mut Surroundings) {
        self.raw = self.dial(surroundings);
        if self.raw.is_none() {
            self.events.push_back(PortEvent::Ended(String::new()));
        }
    }

    fn write_raw(&mut self, cx: &mut Context<'_>, data: &mut Bytes, surroundings: &mut Surroundings) -> bool {
        if self.raw.is_none() && self.is_forwarding && self.unresolved_at.is_none() {
            self.dial_raw(surroundings);
        }
        let Some(socket) = &self.raw else { return false };
        while !data.is_empty() {
            // After an error it waits for the reading side to give up.
            let Poll::Ready(Ok(len)) = Pin::new(&mut socket.handle()).poll_write(cx, data) else {
                return false;
            };
            self.input_bytes += len;
            data.advance(len);
        }
        true
    }

    fn read_raw(&mut self, cx: &mut Context<'_>) {
        let Some(socket) = &self.raw else { return };
        if !self.output.is_empty() {
            return;
        }
        match read(cx, socket, &mut self.space) {
            Poll::Pending => {}
            Poll::Ready(Some(data)) => self.output.extend_from_slice(data),
            // An old agent has no way to tell a listener's client that the destination closed.
            Poll::Ready(None) if self.is_forwarding => self.raw = None,
            Poll::Ready(None) => self.events.push_back(PortEvent::Ended(String::new())),
        }
    }

    fn on_frame(&mut self, frame: Frame) {
        match frame {
            Frame::Open(id) => {
                assert!(
                    self.streams.insert(id, PortStream::default()).is_none(),
                    "stream {id} was opened twice"
                );
                self.to_dial.push_back(id);
            }
            Frame::Data(id, data) => {
                self.input_bytes += data.len();
                // The agent may have closed the stream while this was on its way.
                let Some(stream) = self.streams.get_mut(&id) else { return };
                assert!(!stream.is_closed_by_client, "data came after the close of stream {id}");
                self.buffered += data.len();
                stream.input.push_back(data);
            }
            Frame::Close(id) => {
                self.closes += 1;
                if let Some(stream) = self.streams.get_mut(&id) {
                    stream.is_closed_by_client = true;
                }
            }
            Frame::NoOp => self.no_ops += 1,
        }
    }

    fn dial_streams(&mut self, surroundings: &mut Surroundings) {
        let now = Instant::now();
        while let Some(&id) = self.to_dial.front() {
            let since = *self.dialling_since.get_or_insert(now);
            let dial_time = match surroundings.host(&self.host) {
                HostBehaviour::Firewalled => FIREWALLED_DIAL_TIME,
                _ => surroundings.dial_time,
            };
            if now < since + dial_time {
                self.dialling_until = Some(since + dial_time);
                return;
            }
            self.dialling_since = None;
            self.dialling_until = None;
            self.to_dial.pop_front();
            match self.dial(surroundings) {
                Some(socket) => self.streams.get_mut(&id).unwrap().socket = Some(socket),
                None => {
                    self.events.push_back(PortEvent::ConnectFailed);
                    self.close_stream(id);
                }
            }
        }
    }

    /// Moves each stream's bytes. There is no half-close: when either side is done, so is the other.
    fn carry_streams(&mut self, cx: &mut Context<'_>) {
        let mut done = Vec::new();
        // Streams take turns at the output, so that none starves.
        let mut ids: VecDeque<u32> = self.streams.keys().copied().collect();
        ids.rotate_left(ids.partition_point(|&id| id <= self.last_to_speak));
        for id in ids {
            let stream = self.streams.get_mut(&id).unwrap();
            let Some(socket) = &stream.socket else { continue };
            self.buffered -= write(cx, socket, &mut stream.input);
            let mut is_done = stream.is_closed_by_client && stream.input.is_empty();
            while !is_done && self.output.len() < OUTPUT_BUFFER {
                match read(cx, socket, &mut self.space) {
                    Poll::Pending => break,
                    Poll::Ready(Some(data)) => {
                        self.last_to_speak = id;
                        self.output
                            .extend_from_slice(&Frame::Data(id, Bytes::copy_from_slice(data)).encode());
                    }
                    Poll::Ready(None) => is_done = true,
                }
            }
            if is_done {
                done.push(id);
            }
        }
        for id in done {
            self.close_stream(id);
        }
    }

    fn close_stream(&mut self, id: u32) {
        let stream = self.streams.remove(&id).unwrap();
        self.buffered -= stream.input.iter().map(Bytes::len).sum::<usize>();
        self.output.extend_from_slice(&Frame::Close(id).encode());
    }
}

/// Reads what has come, or `None` at the end.
fn read<'a>(cx: &mut Context<'_>, socket: &Socket, space: &'a mut [u8]) -> Poll<Option<&'a [u8]>> {
    let mut buffer = ReadBuf::new(space);
    let outcome = std::task::ready!(Pin::new(&mut socket.handle()).poll_read(cx, &mut buffer));
    let len = buffer.filled().len();
    Poll::Ready(if outcome.is_ok() && len > 0 { Some(&space[..len]) } else { None })
}

/// Writes what fits, and returns how many bytes have left `input`. A destination that has gone may have left a reply, so
/// an error only drops the input.
fn write(cx: &mut Context<'_>, socket: &Socket, input: &mut VecDeque<Bytes>) -> usize {
    let mut total = 0;
    while let Some(data) = input.front_mut()
        && let Poll::Ready(written) = Pin::new(&mut socket.handle()).poll_write(cx, data)
    {
        let len = written.unwrap_or(data.len());
        total += len;
        data.advance(len);
        input.pop_front_if(|data| data.is_empty());
    }
    total
}
