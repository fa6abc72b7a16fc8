//! A reliable, ordered channel of payloads, opened by a handshake.

use std::collections::VecDeque;
use std::time::Instant;

use bytes::Bytes;
use tracing::{debug, trace};

use super::end::End;
use super::handshake::{self, Agent, Request};
use super::message::{self, Flag, Kind, Message, Payload, PayloadKind, Receipt};
use super::receiver::{Overflow, Receiver};
use super::sender::Sender;

const ACKNOWLEDGE_FLAGS: u64 = 3;

#[derive(Debug)]
pub struct Channel {
    stage: Stage,
    sender: Sender,
    receiver: Receiver,
    /// Handshake answers and flags, which go ahead of data and don't wait for the window.
    control: VecDeque<Payload>,
    /// One moment on both clocks, from which messages are dated.
    origin: (Instant, u64),
    ids: fastrand::Rng,
}

#[derive(Debug)]
enum Stage {
    AwaitingRequest,
    AwaitingComplete(Agent),
    Open,
}

/// What the agent said, in the order it was said.
#[derive(Debug)]
pub enum Delivery {
    Opened { agent: Agent, message: Option<String> },
    Data(Bytes),
    ConnectFailed,
}

impl Channel {
    pub fn new(now: Instant, unix_ms: u64, seed: u64) -> Self {
        Self {
            stage: Stage::AwaitingRequest,
            sender: Sender::new(now),
            receiver: Receiver::default(),
            control: VecDeque::new(),
            // The agent rejects a date of 0.
            origin: (now, unix_ms.max(1)),
            ids: fastrand::Rng::with_seed(seed),
        }
    }

    pub fn sender(&self) -> &Sender {
        &self.sender
    }

    pub fn receiver(&self) -> &Receiver {
        &self.receiver
    }

    pub fn on_new_link(&mut self, now: Instant) {
        self.sender.on_new_link(now);
        self.receiver.on_new_link();
    }

    pub fn on_message(&mut self, now: Instant, message: Message) -> Result<(), End> {
        let Message { kind, sequence, id, payload, .. } = message;
        trace!("received {kind:?} {sequence}, {} bytes", payload.bytes.len());
        match kind {
            Kind::Output => {
                self.receiver
                    .on_message(Receipt { sequence, id }, payload)
                    .map_err(|Overflow| End::Overflow)?;
            }
            Kind::Acknowledge => match message::acknowledged_sequence(&payload.bytes) {
                Some(sequence) => self.sender.on_acknowledgement(now, sequence),
                None => debug!("ignoring an unreadable acknowledgement"),
            },
            Kind::ChannelClosed => {
                let reason = message::close_reason(&payload.bytes);
                return Err(End::Closed { reason, intact: !self.receiver.has_gap() });
            }
            Kind::Input | Kind::Other(_) => debug!("ignoring a message of type {kind:?}"),
        }
        Ok(())
    }

    pub fn poll_delivery(&mut self) -> Result<Option<Delivery>, End> {
        while let Some(Payload { kind, bytes }) = self.receiver.poll_payload() {
            match (kind, &self.stage) {
                (PayloadKind::HANDSHAKE_REQUEST, Stage::AwaitingRequest) => {
                    let request = Request::parse(&bytes)
                        .map_err(|error| End::Violation(format!("unreadable handshake: {error}")))?;
                    self.control.push_back(request.response());
                    self.stage = Stage::AwaitingComplete(request.agent());
                }
                (PayloadKind::HANDSHAKE_COMPLETE, Stage::AwaitingComplete(agent)) => {
                    let agent = agent.clone();
                    self.stage = Stage::Open;
                    self.sender.doubt_next_message();
                    return Ok(Some(Delivery::Opened {
                        agent,
                        message: handshake::customer_message(&bytes),
                    }));
                }
                (PayloadKind::DATA, Stage::Open) => return Ok(Some(Delivery::Data(bytes))),
                (PayloadKind::DATA, _) => {
                    return Err(End::Violation("it sent data before finishing the handshake".into()));
                }
                (PayloadKind::FLAG, _) if bytes == Payload::flag(Flag::ConnectFailed).bytes => {
                    return Ok(Some(Delivery::ConnectFailed));
                }
                _ => debug!("ignoring a payload of type {}", kind.0),
            }
        }
        Ok(None)
    }

    pub fn send_flag(&mut self, flag: Flag) {
        self.control.push_back(Payload::flag(flag));
    }

    /// Whether everything sent, or queued here, has been acknowledged.
    pub fn is_settled(&self) -> bool {
        self.control.is_empty() && self.sender.waiting_since().is_none()
    }

    pub fn poll_acknowledgement(&mut self, now: Instant) -> Option<Bytes> {
        let payload = self.receiver.poll_receipt()?.payload();
        Some(self.frame(now, Kind::Acknowledge, 0, ACKNOWLEDGE_FLAGS, payload))
    }

    /// The next numbered message, if pacing allows one. Resends go first, and `fill` is asked for new data
    /// last, with the sequence number that it would get.
    pub fn poll_message(&mut self, now: Instant, fill: impl FnOnce(u64) -> Option<Vec<u8>>) -> Option<Bytes> {
        if let Some(frame) = self.sender.poll_resend(now) {
            return Some(frame);
        }
        if !self.sender.pacer().allows(now) {
            return None;
        }
        let sequence = self.sender.next_sequence();
        let payload = match self.control.pop_front() {
            Some(payload) => payload,
            None if self.takes_data() => Payload::new(PayloadKind::DATA, fill(sequence)?),
            None => return None,
        };
        trace!("sending {sequence}, {} bytes", payload.bytes.len());
        let frame = self.frame(now, Kind::Input, sequence, 0, payload);
        self.sender.on_send(now, frame.clone());
        Some(frame)
    }

    /// When [`Self::poll_message`] will next have something.
    pub fn send_deadline(&self, now: Instant, has_data: bool) -> Option<Instant> {
        let has_new = !self.control.is_empty() || (has_data && self.takes_data());
        let new = has_new.then(|| self.sender.pacer().wake_for(now));
        new.into_iter().chain(self.sender.resend_deadline()).min()
    }

    /// Before the handshake is complete, the agent would acknowledge data and throw it away.
    fn takes_data(&self) -> bool {
        matches!(self.stage, Stage::Open) && self.sender.window_is_open()
    }

    fn frame(&mut self, now: Instant, kind: Kind, sequence: u64, flags: u64, payload: Payload) -> Bytes {
        let (instant, unix_ms) = self.origin;
        let created_ms = unix_ms + (now - instant).as_millis() as u64;
        let id = uuid::Builder::from_random_bytes(self.ids.u128(..).to_le_bytes()).into_uuid();
        Message { kind, created_ms, sequence, flags, id, payload }.encode()
    }
}
