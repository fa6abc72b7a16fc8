#![no_main]

use aws_lc_rs::digest::{SHA256, digest};
use fuzz::Victim;
use fuzz::message::Message;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // No mutation would find a matching digest, so the input is also tried with one put in.
    let mut repaired = input.to_vec();
    if let Some(payload) = input.get(120..) {
        repaired[80..112].copy_from_slice(digest(&SHA256, payload).as_ref());
        repaired[116..120].copy_from_slice(&(payload.len() as u32).to_be_bytes());
    }
    let mut victim = Victim::with_streams();
    for frame in [input.to_vec(), repaired] {
        if let Ok(message) = Message::decode(frame.clone().into()) {
            let again = Message::decode(message.encode()).expect("what decodes can be encoded");
            assert_eq!(
                (again.sequence, again.id, again.payload),
                (message.sequence, message.id, message.payload)
            );
        }
        victim.frame(frame.into());
    }
});
