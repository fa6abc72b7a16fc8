//! Steps that several tests take with a [`Pair`].

use std::time::Duration;

use super::agent::{ModelAgent, frame};
use super::pair::{LinkQuality, Pair};
use crate::protocol::message::{MessageKind, Payload, PayloadKind};
use crate::protocol::{Event, Framing, StreamEnd, StreamId};

impl Pair {
    /// An opened pair whose destination never answers.
    pub fn without_echo(framing: Framing, round_trip_ms: u64) -> Self {
        let mut pair = Self::opened(framing, round_trip_ms);
        pair.agent.echoes = false;
        pair
    }

    /// An opened pair whose session runs a command with no pty.
    pub fn for_command() -> Self {
        let mut pair = Self::new(Framing::Raw, LinkQuality::default(), false, 0);
        pair.agent = ModelAgent::for_command(pair.now);
        pair.run_until(|pair| pair.session.agent().is_some());
        pair.events.clear();
        pair
    }

    pub fn run_to_end(&mut self, id: StreamId) -> StreamEnd {
        self.run_until(|pair| pair.end_of(id).is_some());
        self.end_of(id).unwrap()
    }

    pub fn upload_for(&mut self, id: StreamId, duration: Duration) {
        let until = self.now + duration;
        self.run_until(|pair| {
            pair.top_up(id);
            pair.now >= until
        });
    }

    pub fn write(&mut self, id: StreamId, data: &[u8]) {
        self.session.as_mut().write(id, data);
    }

    pub fn top_up(&mut self, id: StreamId) {
        while self.session.streams().has_room(id) {
            self.write(id, &[0; 4096]);
        }
    }

    pub fn end_of(&self, id: StreamId) -> Option<StreamEnd> {
        self.session.streams().end_of(id).cloned()
    }

    /// Sends `question`, and returns how long its echo took.
    pub fn ask(&mut self, id: StreamId, question: &[u8]) -> Duration {
        self.write(id, question);
        self.run_until(|pair| pair.read_all(id) == question)
    }

    /// Sends `bytes` of raw output at once, in messages far larger than the agent's.
    pub fn flood(&mut self, bytes: usize) {
        for _ in 0..bytes >> 19 {
            self.agent.send(self.now, Payload::new(PayloadKind::DATA, vec![0; 1 << 19]));
        }
    }

    pub fn lose_next_output(&mut self) {
        self.agent.send(self.now, Payload::new(PayloadKind::DATA, "lost"));
        self.agent.outbox.pop_back();
    }

    pub fn close_channel(&mut self, output: &str) {
        let payload = Payload::json(PayloadKind::NONE, &serde_json::json!({ "Output": output }));
        self.session.handle_frame(self.now, frame(MessageKind::ChannelClosed, 0, payload));
    }

    pub fn time_to_notice_silence(&mut self) -> Duration {
        self.is_silent = true;
        self.run_until(|pair| pair.events.contains(&Event::LinkSilent))
    }
}
