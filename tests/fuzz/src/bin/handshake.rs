#![no_main]

use fuzz::Victim;
use fuzz::message::PayloadKind;

// The input is the agent's request, a line break, and its confirmation.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut victim = Victim::before_handshake();
    let kinds = [PayloadKind::HANDSHAKE_REQUEST, PayloadKind::HANDSHAKE_COMPLETE, PayloadKind::DATA];
    for (kind, payload) in kinds.into_iter().zip(input.splitn(kinds.len(), |&byte| byte == b'\n')) {
        victim.payload(kind, payload);
    }
});
