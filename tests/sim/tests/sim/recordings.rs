//! The codec against bytes that AWS's code produced.

use std::fs;
use std::path::Path;

use serde_json::Value;
use ssm_sim::message::{ACKNOWLEDGE, Acknowledgement, Message};

#[test]
fn every_recorded_frame_decodes_and_encodes_to_the_same_bytes() {
    let mut frames = 0;
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../recordings")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_none_or(|extension| extension != "jsonl") {
            continue;
        }
        let mut ids = Vec::new();
        for line in fs::read_to_string(&path).unwrap().lines() {
            let record: Value = serde_json::from_str(line).unwrap();
            let Some(digits) = record["hex"].as_str() else { continue };
            let frame = hex::decode(digits).unwrap();
            let message = Message::decode(frame.clone().into()).unwrap();
            assert_eq!(message.encode(), frame, "in {path:?}");
            // A round trip alone would not notice if the halves of the id were left unswapped.
            if message.kind == ACKNOWLEDGE {
                let ack: Acknowledgement = serde_json::from_slice(&message.payload).unwrap();
                assert!(ids.contains(&ack.id), "in {path:?}, nothing has the id {}", ack.id);
            }
            ids.push(message.id.to_string());
            frames += 1;
        }
    }
    assert!(frames >= 190, "only {frames} frames were found");
}
