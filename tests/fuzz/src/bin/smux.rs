#![no_main]

use fuzz::Victim;
use fuzz::message::PayloadKind;
use fuzz::smux::{Decoder, Frame};

// The first byte says how the rest is split into messages, which must make no difference.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&size, wire)) = input.split_first() else { return };
    let size = usize::from(size) + 1;
    assert_eq!(decode(wire.chunks(size)), decode([wire]));

    let mut victim = Victim::with_streams();
    wire.chunks(size).for_each(|piece| victim.payload(PayloadKind::DATA, piece));
});

/// Each frame, with data cut into single bytes so that splits don't show, and `None` for a bad header.
fn decode<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<Option<Frame<'a>>> {
    let (mut decoder, mut frames) = (Decoder::default(), Vec::new());
    for mut piece in pieces {
        while let Some(frame) = decoder.next(&mut piece).transpose() {
            match frame {
                Ok(Frame::Data(id, data)) => {
                    frames.extend(data.chunks(1).map(|byte| Some(Frame::Data(id, byte))))
                }
                Ok(frame) => frames.push(Some(frame)),
                Err(_) => return [frames, vec![None]].concat(),
            }
        }
    }
    frames
}
