//! Against bytes that AWS's own plugin and agent produced.

use std::time::{Duration, Instant};

use bytes::Bytes;
use secrecy::ExposeSecretMut;
use serde_json::Value;

use crate::protocol::cipher::Cipher;
use crate::protocol::message::{self, Message, MessageKind, PayloadKind, Receipt};
use crate::protocol::{DataKey, Event, Framing, Options, OutputKind, SessionState, StreamEnd};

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
    let outputs: Vec<_> = messages.iter().filter(|message| message.kind == MessageKind::Output).collect();
    assert_eq!(outputs.len(), 4);
    for output in outputs {
        let ours = Receipt { sequence: output.sequence, id: output.id }.payload();
        assert_eq!(message::acknowledged_sequence(&ours.bytes), Some(output.sequence));
        assert!(messages.iter().any(|message| message.payload == ours));
    }
}

type Output = Vec<(OutputKind, Vec<u8>)>;

fn data_key() -> DataKey {
    DataKey { plaintext: Box::new(std::array::from_fn(|index| index as u8)).into(), ciphertext: Vec::new() }
}

/// Plays the agent's side to a client with one stream open, and returns the stream's output and its end.
fn play(name: &str, key: Option<DataKey>) -> (SessionState, Output, Option<StreamEnd>) {
    let now = Instant::now();
    let options = Options { handshake_optional_for: Some(Duration::from_secs(3)), ..Options::default() };
    let (mut client, mut id) = (SessionState::new(options, now, 1, 0), None);
    client.handle_connected(now);
    for frame in frames(name, &["agent", "gateway"]) {
        client.handle_frame(now, frame);
        match client.poll_event() {
            Some(Event::NeedsKey(_)) => client.handle_key(key.as_ref()),
            Some(Event::Opened { .. }) => id = client.as_mut().open(),
            _ => {}
        }
    }
    let output = std::iter::from_fn(|| client.as_mut().read(id?)).map(|it| (it.outlet, it.bytes)).collect();
    let end = id.and_then(|id| client.streams().end_of(id).cloned());
    (client, output, end)
}

fn replay(name: &str) -> (Framing, Vec<u8>, Option<StreamEnd>) {
    let (client, output, end) = play(name, None);
    (client.agent().unwrap().framing(), output.into_iter().flat_map(|(_, bytes)| bytes).collect(), end)
}

#[test]
fn encrypted_recordings_decrypt() {
    let output = |name| play(name, Some(data_key())).1;
    let command =
        [(OutputKind::Stderr, "err\n"), (OutputKind::Main, "out\n"), (OutputKind::ExitCode, "EXIT_CODE: 7")];
    assert_eq!(output("noninteractive-kms"), command.map(|(outlet, text)| (outlet, text.into())));
    assert_eq!(output("shell-kms"), [(OutputKind::Main, b"$ echo hi\r\nhi\r\n$ exit\r\n".to_vec())]);
    assert_eq!(output("shell-kms"), output("shell"));
}

#[test]
fn we_encrypt_with_the_half_of_the_key_that_the_plugin_did() {
    let mut agents_key = data_key();
    agents_key.plaintext.expose_secret_mut().rotate_left(DataKey::LEN / 2);
    let agent = Cipher::new(&agents_key);
    let mut recorded = frames("shell-kms", &["client"]).into_iter().flat_map(Message::decode);
    let plugins = recorded.find(|message| message.payload.kind == PayloadKind::DATA).unwrap().payload.bytes;
    let ours = Cipher::new(&data_key()).encrypt(b"echo hi\n".to_vec());
    assert_eq!(
        [agent.decrypt(&plugins), agent.decrypt(&ours)],
        [(); 2].map(|()| Some(b"echo hi\n".to_vec()))
    );
}

#[test]
fn without_the_right_key_an_encrypted_session_never_opens() {
    for key in [None, Some(DataKey { plaintext: Box::new([0; DataKey::LEN]).into(), ..data_key() })] {
        let (client, output, _) = play("shell-kms", key);
        assert!(client.agent().is_none() && client.end().is_some() && output.is_empty());
    }
}

#[test]
fn recorded_sessions_are_understood() {
    let closed = Some(StreamEnd::Closed { undelivered: 0 });
    let counted = (0..1500).map(|index| (index % 251) as u8).collect();
    assert_eq!(replay("stdio"), (Framing::Raw, counted, closed.clone()));
    assert_eq!(replay("basic-port"), (Framing::Raw, b"first connectionsecond connection".to_vec(), closed));
    assert_eq!(replay("refused-mux"), (Framing::Smux, Vec::new(), Some(StreamEnd::Refused)));
}
