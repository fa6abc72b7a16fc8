#![no_main]

use fuzz::database::kills::KillTranslator;
use fuzz::database::mysql::{self, Greeting, Response};
use fuzz::database::postgres;

// The first byte says how the rest is split, where that can matter.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&size, message)) = input.split_first() else { return };
    let _ = postgres::body_len(message);
    let _ = postgres::Opening::parse(message);
    let _ = postgres::parse_password(message);
    let _ = postgres::Reply::parse(message);
    let _ = mysql::Reply::parse(message);
    if let Ok(greeting) = Greeting::parse(message) {
        assert_eq!(Greeting::parse(&greeting.encode()).unwrap().version, greeting.version);
    }
    // The server must take it for the user that was checked.
    if let Ok(response) = Response::parse(message) {
        let passed_on = response.encode_for(&Greeting::provisional(), "token");
        assert_eq!(Response::parse(&passed_on).unwrap().user, response.user);
    }

    for is_compressed in [false, true] {
        let whole = translate(is_compressed, [message], Some);
        assert_eq!(translate(is_compressed, message.chunks(usize::from(size) + 1), Some), whole);
        let untouched = translate(is_compressed, [message], |_| None);
        assert!(message.starts_with(&untouched) && untouched.len() == whole.len());
    }
});

fn translate<'a>(
    is_compressed: bool,
    pieces: impl IntoIterator<Item = &'a [u8]>,
    real_id: fn(u32) -> Option<u32>,
) -> Vec<u8> {
    let mut translator = KillTranslator::new(is_compressed);
    pieces.into_iter().flat_map(|piece| translator.translate(piece, real_id)).collect()
}
