//! Against bytes that AWS's own plugin and agent produced.

use std::time::Instant;

use bytes::Bytes;
use serde_json::Value;

use crate::protocol::message::{self, Kind, Message, Receipt};
use crate::protocol::{Client, Framing, Options, StreamEnd};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings");

/// The binary frames in a recording that came from one of `senders`.
pub fn frames(name: &str, senders: &[&str]) -> Vec<Bytes> {
    let text = std::fs::read_to_string(format!("{FOLDER}/{name}.jsonl")).unwrap();
    let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let wanted = lines.filter(|line| senders.iter().any(|&sender| line["from"] == sender));
    wanted.filter_map(|line| Some(hex::decode(line["hex"].as_str()?).unwrap().into())).collect()
}

fn names() -> Vec<String> {
    let files =
        std::fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = files.filter_map(|file| Some(file.strip_suffix(".jsonl")?.to_owned())).collect();
    assert_eq!(names.len(), 9);
    names
}

#[test]
fn every_recorded_frame_decodes_and_encodes_to_the_same_bytes() {
    for name in names() {
        let frames = frames(&name, &["client", "agent"]);
        assert!(frames.len() > 10, "{name}");
        for frame in frames {
            assert_eq!(Message::decode(frame.clone()).unwrap().encode(), frame, "in {name}");
        }
    }
}

#[test]
fn our_acknowledgements_are_the_same_as_the_plugins() {
    let messages: Vec<_> =
        frames("stdio", &["client", "agent"]).into_iter().flat_map(Message::decode).collect();
    let outputs: Vec<_> = messages.iter().filter(|message| message.kind == Kind::Output).collect();
    assert_eq!(outputs.len(), 4);
    for output in outputs {
        let ours = Receipt { sequence: output.sequence, id: output.id }.payload();
        assert_eq!(message::acknowledged_sequence(&ours.bytes), Some(output.sequence));
        assert!(messages.iter().any(|message| message.payload == ours));
    }
}

/// Plays the agent's side to a client with one stream open.
fn replay(name: &str) -> (Framing, Vec<u8>, Option<StreamEnd>) {
    let now = Instant::now();
    let mut client = Client::new(Options::default(), now, 1, 0);
    client.handle_connected(now);
    let mut id = None;
    for frame in frames(name, &["agent", "gateway"]) {
        client.handle_frame(now, frame);
        if id.is_none() && client.agent().is_some() {
            id = client.streams_mut().open();
        }
    }
    let id = id.unwrap();
    let output = std::iter::from_fn(|| client.streams_mut().read(id)).flat_map(|chunk| chunk.bytes).collect();
    (client.agent().unwrap().framing(), output, client.streams().end_of(id).cloned())
}

#[test]
fn recorded_sessions_are_understood() {
    let closed = Some(StreamEnd::Closed { unsent: 0 });
    let counted = (0..1500).map(|index| (index % 251) as u8).collect();
    assert_eq!(replay("stdio"), (Framing::Raw, counted, closed.clone()));
    assert_eq!(replay("basic-port"), (Framing::Raw, b"first connectionsecond connection".to_vec(), closed));
    assert_eq!(replay("refused-mux"), (Framing::Smux, Vec::new(), Some(StreamEnd::Refused)));
}
