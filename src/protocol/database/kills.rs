//! Puts the server's connection id into a MySQL client's `KILL`.
//!
//! A client cancels a query by sending `KILL QUERY` on a second connection, with the id from the first one's greeting.
//! We greet a client before we dial, and so have to make that id up. The real one takes its place here, padded to the same
//! length. Nothing else is changed.

use std::ops::Range;

use super::mysql::{HEADER_LEN, parse_header};

/// The ids that are made up. They have ten digits, as many as any real one, and fit in Java's `int`.
pub const MADE_UP_IDS: Range<u32> = 2_000_000_000..i32::MAX as u32;
const DIGITS: usize = 10;

const QUERY: u8 = 0x03;
const PROCESS_KILL: u8 = 0x0c;
/// What comes before a query's text if the connection allows attributes, and the query has none.
const NO_ATTRIBUTES: &[u8] = &[0, 1];
/// The size of the longest packet that is looked at.
const MAX_PACKET: usize = 512;
/// The end of a compressed packet's header if its payload was left as it is, as one under 50 bytes is.
const NOT_COMPRESSED: &[u8] = &[0; 3];

/// The state of one client's packets, from the end of its login on.
pub struct KillTranslator {
    /// Whether each packet is wrapped in one of the compressed protocol.
    is_compressed: bool,
    /// The start of a packet, which is held back until it is whole or known to be no `KILL`.
    held: Vec<u8>,
    /// How much is left of a packet that is passing through.
    passing: usize,
    /// Whether the last packet had the highest number and more is to follow, as in a long `LOAD DATA LOCAL`.
    is_wrapping: bool,
}

impl KillTranslator {
    pub fn new(is_compressed: bool) -> Self {
        Self { is_compressed, held: Vec::new(), passing: 0, is_wrapping: false }
    }

    /// Returns what is to be sent for the client's next `input`. `real_id` looks up an id that may have been made up.
    pub fn translate(&mut self, mut input: &[u8], real_id: impl Fn(u32) -> Option<u32>) -> Vec<u8> {
        let mut output = Vec::with_capacity(self.held.len() + input.len());
        while let Some(&byte) = input.first() {
            if self.passing > 0 {
                let (passed, rest) = input.split_at(self.passing.min(input.len()));
                output.extend_from_slice(passed);
                self.passing -= passed.len();
                input = rest;
                continue;
            }
            self.held.push(byte);
            input = &input[1..];
            if self.is_done_with_held(&real_id) {
                output.append(&mut self.held);
            }
        }
        output
    }

    /// Looks at the packet that is held, translates it if it is whole, and returns whether it can be sent.
    fn is_done_with_held(&mut self, real_id: impl Fn(u32) -> Option<u32>) -> bool {
        let Some((header, rest)) = self.held.split_first_chunk_mut::<HEADER_LEN>() else { return false };
        let (payload_len, sequence) = parse_header(*header);
        let len = if self.is_compressed { payload_len + NOT_COMPRESSED.len() } else { payload_len };
        let may_be_kill = sequence == 0 && !self.is_wrapping && len <= MAX_PACKET;
        if may_be_kill && rest.len() < len {
            return false;
        }
        self.is_wrapping = sequence == u8::MAX && payload_len > 0;
        if !may_be_kill {
            self.passing = len;
            return true;
        }
        if !self.is_compressed {
            translate_command(rest, real_id);
        } else if rest.starts_with(NOT_COMPRESSED)
            && let Some(command) = rest.get_mut(NOT_COMPRESSED.len() + HEADER_LEN..)
        {
            translate_command(command, real_id);
        }
        true
    }
}

fn translate_command(command: &mut [u8], real_id: impl Fn(u32) -> Option<u32>) {
    match command {
        [PROCESS_KILL, id @ ..] => {
            if let Some(real) = (&*id).try_into().ok().map(u32::from_le_bytes).and_then(real_id) {
                id.copy_from_slice(&real.to_le_bytes());
            }
        }
        [QUERY, query @ ..] if is_kill(query.strip_prefix(NO_ATTRIBUTES).unwrap_or(query)) => {
            for number in query.split_mut(|byte| !byte.is_ascii_digit()).filter(|it| it.len() == DIGITS) {
                if let Some(real) = String::from_utf8_lossy(number).parse().ok().and_then(&real_id) {
                    number.copy_from_slice(format!("{real:0DIGITS$}").as_bytes());
                }
            }
        }
        _ => {}
    }
}

/// Whether a query is one `KILL` statement, after any comments.
fn is_kill(query: &[u8]) -> bool {
    let text = String::from_utf8_lossy(query).to_ascii_uppercase();
    let mut rest = text.trim().trim_end_matches(';');
    // The server runs what is in `/*!` and `/*M!`.
    while let Some((comment, after)) = rest.strip_prefix("/*").and_then(|comment| comment.split_once("*/"))
        && !comment.trim_start_matches('M').starts_with('!')
    {
        rest = after.trim_start();
    }
    rest.starts_with("KILL") && !rest.contains(';')
}
