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
/// The size of the longest command that is looked at.
const MAX_COMMAND: usize = 64;

/// The state of one client's packets, from the end of its login on.
#[derive(Default)]
pub struct KillTranslator {
    /// The start of a packet, which is held back until it is whole or known to be no `KILL`.
    held: Vec<u8>,
    /// How much is left of a packet that is passing through.
    passing: usize,
}

impl KillTranslator {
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
            let Some((header, payload)) = self.held.split_first_chunk_mut::<HEADER_LEN>() else { continue };
            let (len, sequence) = parse_header(*header);
            if sequence != 0 || len > MAX_COMMAND {
                self.passing = len;
            } else if payload.len() == len {
                translate_command(payload, &real_id);
            } else {
                continue;
            }
            output.append(&mut self.held);
        }
        output
    }
}

fn translate_command(command: &mut [u8], real_id: impl Fn(u32) -> Option<u32>) -> Option<()> {
    match command.split_first_mut()? {
        (&mut PROCESS_KILL, id) => {
            let real = real_id(u32::from_le_bytes((&*id).try_into().ok()?))?;
            id.copy_from_slice(&real.to_le_bytes());
        }
        (&mut QUERY, query) => {
            let text = str::from_utf8(query.strip_prefix(NO_ATTRIBUTES).unwrap_or(query)).ok()?;
            let id = killed_id(text)?;
            let real = real_id(id.parse().ok()?)?;
            let start = query.len() - text.len() + text.rfind(id)?;
            query[start..start + DIGITS].copy_from_slice(format!("{real:DIGITS$}").as_bytes());
        }
        _ => {}
    }
    Some(())
}

/// The id in a statement of the form `KILL [QUERY | CONNECTION] ID`, if it is long enough to be made up.
fn killed_id(statement: &str) -> Option<&str> {
    // MySQL's own client hides the second word from old servers.
    let words = statement.split([' ', ';']).filter(|word| !["", "/*!50000", "*/"].contains(word));
    let words: Vec<_> = words.collect();
    let (id, verb) = words.split_last()?;
    let is_kill = ["KILL", "KILL QUERY", "KILL CONNECTION"].contains(&&*verb.join(" ").to_ascii_uppercase());
    if is_kill && id.len() == DIGITS { Some(id) } else { None }
}
