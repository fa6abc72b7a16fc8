//! What the parsers make of irregular and hostile input.

use bytes::Bytes;
use serde_json::{Value, json};

use super::agent::frame;
use super::pair::{Pair, ms};
use super::recordings;
use crate::protocol::handshake::HandshakeRequest;
use crate::protocol::message::{self, DecodeError, Message, MessageKind, Payload, PayloadKind};
use crate::protocol::smux::{Decoder, Frame};
use crate::protocol::{Framing, MAX_MESSAGE};

fn output(data: impl Into<Bytes>) -> Vec<u8> {
    frame(MessageKind::Output, 0, Payload::new(PayloadKind::DATA, data)).to_vec()
}

fn decode(frame: Vec<u8>) -> Result<Message, DecodeError> {
    Message::decode(frame.into())
}

#[test]
fn damaged_messages_are_rejected() {
    let good = output("hello");
    for len in 0..good.len() {
        assert!(decode(good[..len].to_vec()).is_err(), "cut to {len} bytes");
    }
    let damaged = || Err(DecodeError::Payload { kind: MessageKind::Output, sequence: 0 });
    let with = |at: usize, bytes: &[u8]| decode([&good[..at], bytes, &good[at + bytes.len()..]].concat());
    assert_eq!(with(0, &[0xff; 4]), Err(DecodeError::HeaderLength(u32::MAX as usize)));
    assert_eq!(with(0, &[0; 4]), Err(DecodeError::HeaderLength(0)));
    assert_eq!(with(116, &[0xff; 4]), damaged());
    assert_eq!(with(120, b"j"), damaged());
    assert_eq!(decode(output(vec![0; MAX_MESSAGE])), Err(DecodeError::Oversized));
}

#[test]
fn the_gateways_irregular_messages_are_read() {
    let mut closed =
        frame(MessageKind::ChannelClosed, 0, Payload::new(PayloadKind::NONE, r#"{"Output":"bye"}"#)).to_vec();
    closed[3] = 112;
    closed.drain(112..116);
    closed[18..36].fill(0);
    let closed = decode(closed).unwrap();
    assert_eq!(closed.kind, MessageKind::ChannelClosed);
    assert_eq!(message::close_reason(&closed.payload.bytes), Some("bye".into()));

    let kind = MessageKind::PausePublication;
    let mut pause = frame(kind.clone(), 0, Payload::new(PayloadKind::NONE, "pause")).to_vec();
    pause[80..112].fill(0);
    pause[116..120].reverse();
    assert_eq!(decode(pause).unwrap().kind, kind);
}

#[test]
fn mutated_recordings_never_panic_the_session() {
    let recorded = recordings::frames("mux-two-streams", &["agent", "gateway"]);
    let mut rng = fastrand::Rng::with_seed(1);
    for run in 0..500 {
        let mut pair = Pair::opened(Framing::Smux, 0);
        pair.open();
        for original in &recorded {
            let mut message = Message::decode(original.clone()).unwrap();
            let mut payload = message.payload.bytes.to_vec();
            match rng.u8(..8) {
                0 => message.sequence = rng.u64(..) >> rng.u8(..64),
                1 => message.payload.kind = PayloadKind(rng.u32(..14)),
                2 => payload.truncate(rng.usize(..=payload.len())),
                3 => payload.insert(rng.usize(..=payload.len()), rng.u8(..)),
                _ => {}
            }
            message.payload.bytes = payload.into();
            pair.session.handle_frame(pair.now, message.encode());
        }
        pair.run_for(ms(1));
        assert!(pair.session.end().is_some(), "run {run} met neither a violation nor the recorded close");
    }
}

#[test]
fn smux_frames_may_be_split_anywhere() {
    let frames =
        [Frame::Open(3), Frame::Data(3, b"hello"), Frame::NoOp, Frame::Data(5, b""), Frame::Close(3)];
    let mut wire = Vec::new();
    for frame in frames {
        frame.encode(&mut wire);
    }
    for size in 1..=wire.len() {
        let mut decoder = Decoder::default();
        let mut data = Vec::new();
        let mut others = Vec::new();
        for mut piece in wire.chunks(size) {
            while let Some(frame) = decoder.next(&mut piece).unwrap() {
                match frame {
                    Frame::Data(3, bytes) => data.extend_from_slice(bytes),
                    other => others.push(other),
                }
            }
        }
        assert_eq!(data, b"hello");
        assert_eq!(others, [Frame::Open(3), Frame::NoOp, Frame::Close(3)]);
    }
}

fn request(version: &str, actions: Value) -> HandshakeRequest {
    let request = json!({ "AgentVersion": version, "RequestedClientActions": actions });
    HandshakeRequest::parse(request.to_string().as_bytes()).unwrap()
}

#[test]
fn features_follow_the_agents_version() {
    let forward = json!([{ "ActionType": "SessionType", "ActionParameters": { "Properties": { "type": "LocalPortForwarding" } } }]);
    for (version, framing, needs_keepalive, knows_flag) in [
        ("2.3.722.0", Framing::Raw, false, false),
        ("3.0.196.0", Framing::Raw, false, true),
        ("3.0.1031.0", Framing::Smux, true, true),
        ("3.1.1511.0", Framing::Smux, true, true),
        ("3.10.0.0", Framing::Smux, false, true),
        ("unreleased", Framing::Smux, false, true),
    ] {
        let agent = request(version, forward.clone()).agent();
        assert_eq!(agent.framing(), framing, "{version}");
        assert_eq!(agent.needs_smux_keepalive(), needs_keepalive, "{version}");
        assert_eq!(agent.knows_terminate_flag(), knows_flag, "{version}");
    }
}

#[test]
fn an_unknown_handshake_action_is_answered_as_unsupported() {
    let request = request("3.3.0.0", json!([{ "ActionType": "Teleport" }, { "ActionType": "SessionType" }]));
    let response: Value = serde_json::from_slice(&request.response(None).bytes).unwrap();
    let statuses = [0, 1].map(|index| response["ProcessedClientActions"][index]["ActionStatus"].clone());
    assert_eq!(statuses, [3, 1]);
}
