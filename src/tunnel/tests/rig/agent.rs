//! The agent's end of the data channel: the handshake, acknowledging, resending and pacing.
//!
//! It has the habits of the simulator's agent, and reads messages with the simulator's code and not with ours.

use std::cmp::Ordering;
use std::collections::{BTreeMap, VecDeque};
use std::task::Context;
use std::time::Duration;

use bytes::Bytes;
use serde_json::json;
use ssm_sim::message::{Acknowledgement, INPUT, MAX_DATA, Message, OUTPUT, flag, payload};
use tokio::time::Instant;

use super::port::{Port, PortEvent};
use super::world::{AgentVersion, Surroundings};
use crate::aws::ssm::SessionRequest;
use crate::tunnel::SessionSpec;

const PACE: Duration = Duration::from_micros(1200);
/// How far behind its pace the agent may fall and still catch up, since timers fire on whole milliseconds.
const PACE_SLACK: Duration = Duration::from_millis(1);
const RESEND_INTERVAL: Duration = Duration::from_millis(100);
/// How long an agent that is ending waits for acknowledgements.
const LAST_ACKNOWLEDGEMENTS: Duration = Duration::from_secs(2);

pub struct MemoryAgent {
    pub port: Port,
    /// Whether the client ended the session with the in-band flag.
    pub was_told_to_terminate: bool,
    /// Whether its own messages are lost on the way, although its acknowledgements arrive.
    pub loses_output: bool,
    /// The most output in one message. A test can allow more than a real agent does, to move megabytes cheaply.
    pub message_size: usize,
    version: AgentVersion,
    is_forwarding: bool,
    started: Instant,
    stage: AgentStage,
    inbox: VecDeque<Message>,
    expected: u64,
    early: BTreeMap<u64, Message>,
    /// Messages that are in order and wait for the port, each with whether it has yet to be acknowledged.
    in_order: VecDeque<(Message, bool)>,
    next_sequence: u64,
    unacknowledged: BTreeMap<u64, (Bytes, Instant)>,
    outbox: VecDeque<Bytes>,
    next_send: Instant,
    next_resend: Instant,
    /// Why it is ending, and when it stops waiting for acknowledgements.
    ending: Option<(String, Instant)>,
}

#[derive(Clone, Copy, PartialEq)]
enum AgentStage {
    AwaitingClient,
    /// Anything but the handshake is acknowledged and thrown away.
    Handshaking,
    /// The next message in order is usually ignored.
    JustOpened,
    Open,
}

impl MemoryAgent {
    pub fn new(request: &SessionRequest, version: AgentVersion) -> Self {
        let now = Instant::now();
        let is_forwarding = request.document.as_deref() != Some(SessionSpec::SSH_DOCUMENT);
        let host = request.parameters.get("host").map_or("localhost", |hosts| &hosts[0]);
        Self {
            port: Port::new(host, is_forwarding, version),
            was_told_to_terminate: false,
            loses_output: false,
            message_size: MAX_DATA,
            version,
            is_forwarding,
            started: now,
            stage: AgentStage::AwaitingClient,
            inbox: VecDeque::new(),
            expected: 0,
            early: BTreeMap::new(),
            in_order: VecDeque::new(),
            next_sequence: 0,
            unacknowledged: BTreeMap::new(),
            outbox: VecDeque::new(),
            next_send: now,
            next_resend: now,
            ending: None,
        }
    }

    pub fn on_client_connected(&mut self) {
        if self.stage != AgentStage::AwaitingClient {
            return;
        }
        self.stage = AgentStage::Handshaking;
        let version = match self.version {
            AgentVersion::WithoutSmux => "3.0.196.0",
            AgentVersion::WithSmuxKeepalive => "3.1.1511.0",
            AgentVersion::Current => "3.3.4851.0",
        };
        let properties =
            if self.is_forwarding { json!({ "type": "LocalPortForwarding" }) } else { json!({}) };
        let parameters = json!({ "SessionType": "Port", "Properties": properties });
        let action = json!({ "ActionType": "SessionType", "ActionParameters": parameters });
        let request = json!({ "AgentVersion": version, "RequestedClientActions": [action] });
        self.send(payload::HANDSHAKE_REQUEST, request.to_string());
    }

    pub fn receive(&mut self, message: Message) {
        self.inbox.push_back(message);
    }

    /// Closes its connections, and drops whatever it holds for them.
    pub fn hang_up(&mut self) {
        self.port.hang_up();
    }

    /// Does all that can be done now, and returns when there will be more.
    pub fn advance(
        &mut self,
        cx: &mut Context<'_>,
        surroundings: &mut Surroundings,
        is_backed_up: bool,
    ) -> Option<Instant> {
        // One loop takes data and acknowledgements alike, so both stop while the destination does.
        while self.pass_on(cx, surroundings)
            && let Some(message) = self.inbox.pop_front()
        {
            self.on_message(message, surroundings);
        }
        let now = Instant::now();
        let mut deadlines = Vec::new();
        if self.is_serving() {
            self.run_port(cx, surroundings);
            while !is_backed_up && self.next_send <= now && self.port.has_output() {
                let data = self.port.take_output(self.message_size);
                self.send(payload::DATA, data);
                self.next_send = self.next_send.max(now - PACE_SLACK) + PACE;
                self.run_port(cx, surroundings);
            }
            deadlines.extend(self.port.deadline());
            if !is_backed_up && self.port.has_output() {
                deadlines.push(self.next_send);
            }
            if !self.in_order.is_empty() && self.port.has_room() {
                deadlines.push(now);
            }
        }
        if !is_backed_up {
            deadlines.extend(self.resend(surroundings));
        }
        deadlines.extend(self.ending.as_ref().map(|(_, at)| *at));
        deadlines.into_iter().min()
    }

    pub fn poll_transmit(&mut self) -> Option<Bytes> {
        self.outbox.pop_front()
    }

    /// The reason with which it ends the session, once it does.
    pub fn poll_end(&mut self) -> Option<String> {
        let is_settled = self.unacknowledged.is_empty();
        let (reason, _) = self.ending.take_if(|(_, at)| is_settled || *at <= Instant::now())?;
        Some(reason)
    }

    fn is_serving(&self) -> bool {
        matches!(self.stage, AgentStage::JustOpened | AgentStage::Open) && self.ending.is_none()
    }

    fn run_port(&mut self, cx: &mut Context<'_>, surroundings: &mut Surroundings) {
        self.port.advance(cx, surroundings);
        while let Some(event) = self.port.poll_event() {
            match event {
                PortEvent::ConnectFailed => self.send(payload::FLAG, flag::CONNECT_FAILED),
                PortEvent::Ended(reason) => self.begin_ending(reason),
            }
        }
    }

    fn begin_ending(&mut self, reason: String) {
        self.ending.get_or_insert((reason, Instant::now() + LAST_ACKNOWLEDGEMENTS));
        self.hang_up();
    }

    fn on_message(&mut self, message: Message, surroundings: &mut Surroundings) {
        if message.kind != INPUT {
            let acknowledgement: Acknowledgement = serde_json::from_slice(&message.payload).unwrap();
            self.unacknowledged.remove(&acknowledgement.sequence);
            return;
        }
        match message.sequence.cmp(&self.expected) {
            Ordering::Less if self.version == AgentVersion::Current => self.acknowledge(&message),
            Ordering::Less => {}
            Ordering::Greater => {
                self.acknowledge(&message);
                self.early.insert(message.sequence, message);
            }
            Ordering::Equal => {
                if self.stage == AgentStage::JustOpened {
                    self.stage = AgentStage::Open;
                    if surroundings.rng.u8(..40) < 32 {
                        return;
                    }
                }
                self.expected += 1;
                self.in_order.push_back((message, true));
                while let Some(message) = self.early.remove(&self.expected) {
                    self.expected += 1;
                    self.in_order.push_back((message, false));
                }
            }
        }
    }

    /// Acts on the messages that are in order. Returns false while the port has no room for one.
    fn pass_on(&mut self, cx: &mut Context<'_>, surroundings: &mut Surroundings) -> bool {
        while let Some((mut message, mut needs_acknowledging)) = self.in_order.pop_front() {
            match message.payload_type {
                payload::HANDSHAKE_RESPONSE => {
                    self.stage = AgentStage::JustOpened;
                    self.send(payload::HANDSHAKE_COMPLETE, "{}");
                    self.run_port(cx, surroundings);
                }
                payload::DATA if self.ending.is_some() => needs_acknowledging = false,
                payload::DATA => {
                    assert!(self.is_serving(), "data came before the handshake was complete");
                    if !self.port.take_input(cx, &mut message.payload, surroundings) {
                        self.in_order.push_front((message, needs_acknowledging));
                        return false;
                    }
                }
                payload::FLAG if message.payload == flag::TERMINATE => {
                    self.was_told_to_terminate = true;
                    self.begin_ending(String::new());
                }
                _ => {}
            }
            if needs_acknowledging {
                self.acknowledge(&message);
            }
        }
        true
    }

    fn acknowledge(&mut self, message: &Message) {
        self.outbox.push_back(message.acknowledgement().encode().into());
    }

    fn send(&mut self, payload_type: u32, payload: impl Into<Bytes>) {
        let created_ms = self.started.elapsed().as_millis() as u64 + 1;
        let message =
            Message { created_ms, ..Message::data(OUTPUT, self.next_sequence, payload_type, payload) };
        let frame = Bytes::from(message.encode());
        self.unacknowledged.insert(self.next_sequence, (frame.clone(), Instant::now()));
        self.next_sequence += 1;
        if !self.loses_output {
            self.outbox.push_back(frame);
        }
    }

    /// Resends only the oldest message, and returns when it next will.
    fn resend(&mut self, surroundings: &Surroundings) -> Option<Instant> {
        let now = Instant::now();
        let timeout = surroundings.round_trip + RESEND_INTERVAL / 2;
        let (frame, sent_at) = self.unacknowledged.values_mut().next()?;
        if self.next_resend.max(*sent_at + timeout) <= now {
            if !self.loses_output {
                self.outbox.push_back(frame.clone());
            }
            *sent_at = now;
            self.next_resend = now + RESEND_INTERVAL;
        }
        Some(self.next_resend.max(*sent_at + timeout))
    }
}
