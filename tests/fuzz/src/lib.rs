//! The product has no library, so its protocol is compiled in from source.

// The parsers are compiled a second time, for the targets to call them directly.
#![allow(dead_code, unused_imports, clippy::duplicate_mod)]

#[path = "../../../src/protocol/message.rs"]
pub mod message;
#[path = "../../../src/protocol/mod.rs"]
mod protocol;
#[path = "../../../src/protocol/smux.rs"]
pub mod smux;

use std::time::{Duration, Instant};

use bytes::Bytes;
use message::{Message, MessageKind, Payload, PayloadKind};
use protocol::{Options, SessionState, Transmit};
pub use protocol::{connector, database};

const HANDSHAKE: &str = r#"{"AgentVersion":"3.3.0.0","RequestedClientActions":[{"ActionType":"SessionType",
    "ActionParameters":{"SessionType":"Port","Properties":{"type":"LocalPortForwarding"}}}]}"#;

/// A whole client, so that what a parser accepts is also acted on.
pub struct Victim {
    client: SessionState,
    now: Instant,
    sequence: u64,
}

impl Victim {
    pub fn before_handshake() -> Self {
        let now = Instant::now();
        let mut client = SessionState::new(
            Options { linger: Some(Duration::from_millis(5)), ..Options::default() },
            now,
            1,
            0,
        );
        client.handle_connected(now);
        Self { client, now, sequence: 0 }
    }

    /// With one stream open, one lingering and one given up.
    pub fn with_streams() -> Self {
        let mut victim = Self::before_handshake();
        victim.payload(PayloadKind::HANDSHAKE_REQUEST, HANDSHAKE.as_bytes());
        victim.payload(PayloadKind::HANDSHAKE_COMPLETE, b"{}");
        let streams = victim.client.as_mut();
        let [open, lingering, given_up] = [(); 3].map(|()| streams.open().unwrap());
        streams.write(open, b"hello");
        streams.finish(lingering);
        streams.release(given_up);
        victim
    }

    /// The agent's next message, in a valid envelope.
    pub fn payload(&mut self, kind: PayloadKind, bytes: &[u8]) {
        let (sequence, payload) = (self.sequence, Payload::new(kind, bytes.to_vec()));
        self.sequence += 1;
        self.frame(
            Message {
                kind: MessageKind::Output,
                created_ms: 1,
                sequence,
                flags: 0,
                id: uuid::Uuid::nil(),
                payload,
            }
            .encode(),
        );
    }

    pub fn frame(&mut self, frame: Bytes) {
        self.now += Duration::from_millis(1);
        self.client.handle_frame(self.now, frame);
        self.client.handle_timeout(self.now);
        while let Some(transmit) = self.client.poll_transmit(self.now) {
            if let Transmit::Frame(frame) = transmit {
                Message::decode(frame).expect("what we send is well formed");
            }
        }
    }
}
