//! A model of the agent, with the habits that make it hard to talk to. Its destination is an echo server.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde_json::json;
use uuid::Uuid;

use crate::protocol::handshake::Framing;
use crate::protocol::message::{self, MAX_DATA, Message, MessageKind, Payload, PayloadKind, Receipt};
use crate::protocol::smux::{Decoder, Frame};

const PACE: Duration = Duration::from_micros(1200);
const RESEND_INTERVAL: Duration = Duration::from_millis(100);
const RESEND_AGE: Duration = Duration::from_millis(200);

/// The agent's end of one session.
pub struct ModelAgent {
    framing: Framing,
    /// Whether the destination answers. If not, it only counts.
    pub echoes: bool,
    /// Whether to ignore the first input after the handshake, without acknowledging it.
    pub ignores_first_input: bool,
    /// Whether the destination has stalled, which stops the acknowledgements too.
    pub is_stalled: bool,
    /// Whether a close is answered. It isn't while the destination has yet to take the stream's input.
    pub answers_closes: bool,
    is_old: bool,
    pub bytes_received: usize,
    pub opened: Vec<u32>,
    pub closed: Vec<u32>,
    pub no_ops: usize,
    pub outbox: VecDeque<Bytes>,
    started: Instant,
    is_open: bool,
    expected: u64,
    early: BTreeMap<u64, Payload>,
    decoder: Decoder,
    unsent: VecDeque<u8>,
    next_sequence: u64,
    unacknowledged: BTreeMap<u64, (Bytes, Instant)>,
    next_send: Instant,
    next_resend: Instant,
}

impl ModelAgent {
    /// Creates an agent. One that `is_old` ignores copies of the messages that it has processed.
    pub fn new(now: Instant, framing: Framing, is_old: bool) -> Self {
        Self::for_session_type(now, "Port", framing, is_old)
    }

    /// Creates an agent that runs a command with no pty.
    pub fn for_command(now: Instant) -> Self {
        Self::for_session_type(now, "NonInteractiveCommands", Framing::Raw, false)
    }

    fn for_session_type(now: Instant, session_type: &str, framing: Framing, is_old: bool) -> Self {
        let mut agent = Self {
            framing,
            echoes: true,
            ignores_first_input: false,
            is_stalled: false,
            answers_closes: true,
            is_old,
            bytes_received: 0,
            opened: Vec::new(),
            closed: Vec::new(),
            no_ops: 0,
            outbox: VecDeque::new(),
            started: now,
            is_open: false,
            expected: 0,
            early: BTreeMap::new(),
            decoder: Decoder::default(),
            unsent: VecDeque::new(),
            next_sequence: 0,
            unacknowledged: BTreeMap::new(),
            next_send: now,
            next_resend: now,
        };
        let properties = match framing {
            Framing::Smux => json!({ "type": "LocalPortForwarding" }),
            Framing::Raw => json!(null),
        };
        let version = if is_old { "3.1.1927.0" } else { "3.3.0.0" };
        let request = json!({ "AgentVersion": version, "RequestedClientActions": [
            { "ActionType": "SessionType", "ActionParameters": { "SessionType": session_type, "Properties": properties } },
        ]});
        agent.send(now, Payload::json(PayloadKind::HANDSHAKE_REQUEST, &request));
        agent
    }

    pub fn on_message(&mut self, now: Instant, message: Message) {
        if message.kind == MessageKind::Acknowledge {
            self.unacknowledged.remove(&message::acknowledged_sequence(&message.payload.bytes).unwrap());
            return;
        }
        if self.is_stalled {
            return;
        }
        if self.is_open && self.ignores_first_input {
            self.ignores_first_input = false;
            return;
        }
        if message.sequence < self.ignores_below() {
            return;
        }
        let receipt = Receipt { sequence: message.sequence, id: message.id };
        self.outbox.push_back(frame(MessageKind::Acknowledge, 0, receipt.payload()));
        if message.sequence >= self.expected {
            self.early.insert(message.sequence, message.payload);
        }
        while let Some(payload) = self.early.remove(&self.expected) {
            self.expected += 1;
            self.on_payload(now, &payload);
        }
    }

    pub fn on_timeout(&mut self, now: Instant) {
        if now >= self.next_send && !self.unsent.is_empty() {
            let data: Vec<u8> = self.unsent.drain(..self.unsent.len().min(MAX_DATA)).collect();
            self.send(now, Payload::new(PayloadKind::DATA, data));
            self.next_send = now + PACE;
        }
        if now >= self.next_resend {
            if let Some((frame, sent_at)) = self.unacknowledged.values_mut().next()
                && now - *sent_at >= RESEND_AGE
            {
                self.outbox.push_back(frame.clone());
                *sent_at = now;
            }
            self.next_resend = now + RESEND_INTERVAL;
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        let send = if self.unsent.is_empty() { None } else { Some(self.next_send) };
        let resend = if self.unacknowledged.is_empty() { None } else { Some(self.next_resend) };
        [send, resend].into_iter().flatten().min()
    }

    /// The sequence number below which messages are never acknowledged again.
    pub fn ignores_below(&self) -> u64 {
        if self.is_old { self.expected } else { 0 }
    }

    pub fn unacknowledged(&self) -> usize {
        self.unacknowledged.len()
    }

    pub fn forget_unacknowledged(&mut self) {
        self.unacknowledged.clear();
    }

    /// Queues a frame from the destination's side.
    pub fn push(&mut self, frame: Frame<'_>) {
        let mut bytes = Vec::new();
        match (self.framing, frame) {
            (Framing::Raw, Frame::Data(_, data)) => bytes.extend(data),
            _ => frame.encode(&mut bytes),
        }
        self.unsent.extend(bytes);
    }

    /// Sends a payload at once, ahead of any queued data.
    pub fn send(&mut self, now: Instant, payload: Payload) {
        let created_ms = (now - self.started).as_millis() as u64 + 1;
        let frame =
            Message { created_ms, ..message(MessageKind::Output, self.next_sequence, payload) }.encode();
        self.unacknowledged.insert(self.next_sequence, (frame.clone(), now));
        self.next_sequence += 1;
        self.outbox.push_back(frame);
    }

    fn on_payload(&mut self, now: Instant, payload: &Payload) {
        match payload.kind {
            PayloadKind::HANDSHAKE_RESPONSE => {
                self.is_open = true;
                self.send(now, Payload::new(PayloadKind::HANDSHAKE_COMPLETE, "{}"));
            }
            PayloadKind::DATA if !self.is_open => panic!("data came before the handshake was complete"),
            PayloadKind::DATA if self.framing == Framing::Raw => {
                self.on_frame(Frame::Data(0, &payload.bytes))
            }
            PayloadKind::DATA => {
                let mut input = &payload.bytes[..];
                while let Some(frame) = self.decoder.next(&mut input).unwrap() {
                    self.on_frame(frame);
                }
            }
            _ => {}
        }
    }

    fn on_frame(&mut self, frame: Frame<'_>) {
        match frame {
            Frame::Open(id) => self.opened.push(id),
            Frame::Close(id) => {
                self.closed.push(id);
                if self.answers_closes {
                    self.push(frame);
                }
            }
            Frame::NoOp => self.no_ops += 1,
            Frame::Data(id, data) => {
                let is_open = self.opened.contains(&id) && !self.closed.contains(&id);
                assert!(is_open || self.framing == Framing::Raw, "data on stream {id}, which is not open");
                self.bytes_received += data.len();
                if self.echoes {
                    self.push(frame);
                }
            }
        }
    }
}

pub fn frame(kind: MessageKind, sequence: u64, payload: Payload) -> Bytes {
    message(kind, sequence, payload).encode()
}

fn message(kind: MessageKind, sequence: u64, payload: Payload) -> Message {
    Message { kind, created_ms: 1, sequence, flags: 0, id: Uuid::from_u128(sequence.into()), payload }
}
