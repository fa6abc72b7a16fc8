//! The binary messages of the data channel.

use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::digest::{SHA256, digest};
use bytes::{Buf, BufMut, Bytes};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub const INPUT: &str = "input_stream_data";
pub const OUTPUT: &str = "output_stream_data";
pub const ACKNOWLEDGE: &str = "acknowledge";
pub const CHANNEL_CLOSED: &str = "channel_closed";
pub const START_PUBLICATION: &str = "start_publication";
pub const PAUSE_PUBLICATION: &str = "pause_publication";

/// The most data that one message should carry.
pub const MAX_DATA: usize = 1024;

/// Payload types.
pub mod payload {
    pub const DATA: u32 = 1;
    pub const TERMINAL_SIZE: u32 = 3;
    pub const HANDSHAKE_REQUEST: u32 = 5;
    pub const HANDSHAKE_RESPONSE: u32 = 6;
    pub const HANDSHAKE_COMPLETE: u32 = 7;
    pub const CHALLENGE: u32 = 8;
    pub const CHALLENGE_RESPONSE: u32 = 9;
    pub const FLAG: u32 = 10;
    pub const STDERR: u32 = 11;
    pub const EXIT_CODE: u32 = 12;
}

/// The payloads of type [`payload::FLAG`].
pub mod flag {
    pub const DISCONNECT: &[u8] = &[0, 0, 0, 1];
    pub const TERMINATE: &[u8] = &[0, 0, 0, 2];
    pub const CONNECT_FAILED: &[u8] = &[0, 0, 0, 3];
}

const HEADER_LENGTH: usize = 116;
const KIND_LENGTH: usize = 32;
const DIGEST_AT: usize = 80;
const PAYLOAD_TYPE_AT: usize = 112;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    pub kind: String,
    pub created_ms: u64,
    pub sequence: u64,
    pub flags: u64,
    pub id: Uuid,
    pub payload_type: u32,
    pub payload: Bytes,
}

/// The payload of an [`ACKNOWLEDGE`] message.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Acknowledgement {
    #[serde(rename = "AcknowledgedMessageType")]
    pub kind: String,
    #[serde(rename = "AcknowledgedMessageId")]
    pub id: String,
    #[serde(rename = "AcknowledgedMessageSequenceNumber")]
    pub sequence: u64,
    #[serde(rename = "IsSequentialMessage")]
    pub sequential: bool,
}

impl Message {
    pub fn data(kind: &str, sequence: u64, payload_type: u32, payload: impl Into<Bytes>) -> Self {
        Self {
            kind: kind.into(),
            created_ms: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64,
            sequence,
            flags: 0,
            id: Uuid::new_v4(),
            payload_type,
            payload: payload.into(),
        }
    }

    /// A message outside the numbered sequence.
    pub fn control(kind: &str, payload: impl Into<Bytes>) -> Self {
        Self { flags: 3, ..Self::data(kind, 0, 0, payload) }
    }

    /// The message that acknowledges this one.
    pub fn acknowledgement(&self) -> Self {
        let (kind, id) = (self.kind.clone(), self.id.to_string());
        let body = Acknowledgement { kind, id, sequence: self.sequence, sequential: true };
        Self::control(ACKNOWLEDGE, serde_json::to_vec(&body).expect("plain fields serialize"))
    }

    /// Reads a regular message, strictly: a client has no excuse for the gateway's irregularities.
    pub fn decode(mut frame: Bytes) -> Result<Self, String> {
        if frame.len() < HEADER_LENGTH + 4 {
            return Err(format!("{} bytes are too few for a header", frame.len()));
        }
        expect("header length", frame.get_u32() as usize, HEADER_LENGTH)?;
        let kind = String::from_utf8_lossy(&frame.split_to(KIND_LENGTH)).trim_end_matches(' ').to_owned();
        expect("schema version", frame.get_u32() as usize, 1)?;
        let (created_ms, sequence, flags) = (frame.get_u64(), frame.get_u64(), frame.get_u64());
        let (low, high) = (frame.get_u64(), frame.get_u64());
        let claimed_digest = frame.split_to(SHA256.output_len());
        let payload_type = frame.get_u32();
        expect("payload length", frame.get_u32() as usize, frame.len())?;
        if claimed_digest != digest(&SHA256, &frame).as_ref() {
            return Err("the digest is not the payload's".into());
        }
        let id = Uuid::from_u64_pair(high, low);
        Ok(Self { kind, created_ms, sequence, flags, id, payload_type, payload: frame })
    }

    pub fn encode(&self) -> Vec<u8> {
        let (high, low) = self.id.as_u64_pair();
        let mut frame = Vec::with_capacity(HEADER_LENGTH + 4 + self.payload.len());
        frame.put_u32(HEADER_LENGTH as u32);
        frame.extend_from_slice(self.kind.as_bytes());
        frame.resize(4 + KIND_LENGTH, b' ');
        frame.put_u32(1);
        for field in [self.created_ms, self.sequence, self.flags, low, high] {
            frame.put_u64(field);
        }
        frame.extend_from_slice(digest(&SHA256, &self.payload).as_ref());
        frame.put_u32(self.payload_type);
        frame.put_u32(self.payload.len() as u32);
        frame.extend_from_slice(&self.payload);
        frame
    }

    /// Encodes with no payload-type field, as the gateway may for [`CHANNEL_CLOSED`].
    pub fn encode_with_short_header(&self) -> Vec<u8> {
        let mut frame = self.encode();
        frame.drain(PAYLOAD_TYPE_AT..HEADER_LENGTH);
        frame[..4].copy_from_slice(&(PAYLOAD_TYPE_AT as u32).to_be_bytes());
        frame
    }
}

/// A publication message as the gateway sends it, with a wrong digest and a little-endian length.
pub fn publication(kind: &'static str) -> Vec<u8> {
    let mut frame = Message::control(kind, kind).encode();
    frame[DIGEST_AT..PAYLOAD_TYPE_AT].reverse();
    frame[HEADER_LENGTH..HEADER_LENGTH + 4].reverse();
    frame
}

fn expect(field: &str, found: usize, wanted: usize) -> Result<(), String> {
    if found == wanted { Ok(()) } else { Err(format!("the {field} is {found}, not {wanted}")) }
}
