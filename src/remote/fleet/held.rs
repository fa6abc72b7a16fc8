//! One stream of a node's output, of which some can't be printed yet: the start of a line, or all of it for JSON.

use std::io::{self, Read, Seek, Write};

use base64::prelude::BASE64_STANDARD;
use base64::write::EncoderWriter;
use tempfile::SpooledTempFile;

use crate::base::report::json_text;
use crate::remote::text::TextCheck;

/// How much is held in memory. The rest goes to a temporary file, so that no size has to be refused.
const IN_MEMORY: usize = 32 << 10;

pub struct Held {
    spool: SpooledTempFile,
    is_empty: bool,
    check: TextCheck,
}

impl Default for Held {
    fn default() -> Self {
        Self { spool: SpooledTempFile::new(IN_MEMORY), is_empty: true, check: TextCheck::default() }
    }
}

impl Held {
    pub fn add(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.is_empty &= bytes.is_empty();
        self.check.add(bytes);
        let kept = self.spool.write_all(bytes);
        let folder = || tempfile::env::temp_dir().display().to_string();
        kept.map_err(|error| {
            io::Error::other(format!("can't keep it in a temporary file in {}: {error}", folder()))
        })
    }

    /// Writes each line that `bytes` completes after `prefix`, and returns the start of the next, which is to be held.
    pub fn write_lines<'a>(
        &mut self,
        prefix: &str,
        bytes: &'a [u8],
        to: &mut impl Write,
    ) -> io::Result<&'a [u8]> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if !piece.ends_with(b"\n") {
                return Ok(piece);
            }
            to.write_all(prefix.as_bytes())?;
            if !self.is_empty {
                io::copy(&mut self.take()?, to)?;
            }
            to.write_all(piece)?;
        }
        Ok(&[])
    }

    /// Writes a last line that has no end.
    pub fn end_line(&mut self, prefix: &str, to: &mut impl Write) -> io::Result<()> {
        if !self.is_empty {
            self.write_lines(prefix, b"\n", to)?;
        }
        Ok(())
    }

    /// Writes it as further members of a JSON object: as `key` if it is UTF-8, and otherwise as `KEY_base64`.
    pub fn write_json(&mut self, key: &str, to: &mut impl Write) -> io::Result<()> {
        if self.check.is_text() {
            write!(to, r#","{key}":""#)?;
            copy_as_json_string(self.take()?, to)?;
        } else {
            write!(to, r#","{key}":null,"{key}_base64":""#)?;
            let mut encoder = EncoderWriter::new(&mut *to, &BASE64_STANDARD);
            io::copy(&mut self.take()?, &mut encoder)?;
            encoder.finish()?;
        }
        to.write_all(b"\"")
    }

    fn take(&mut self) -> io::Result<SpooledTempFile> {
        let mut spool = std::mem::take(self).spool;
        spool.rewind()?;
        Ok(spool)
    }
}

/// Copies UTF-8 as the inside of a JSON string, a piece at a time.
fn copy_as_json_string(mut text: impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut piece = Vec::new();
    while text.by_ref().take(IN_MEMORY as u64).read_to_end(&mut piece)? > 0 {
        // The last character may be cut, and then waits for its rest.
        let whole = piece.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let quoted = json_text(whole);
        to.write_all(&quoted.as_bytes()[1..quoted.len() - 1])?;
        piece.drain(..whole.len());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_line_of_any_length_is_printed_whole_however_it_arrives() {
        let long = "x".repeat(3 * IN_MEMORY);
        let text = format!("a\n\n{long}\r\nend");
        for size in [1, 7, IN_MEMORY, text.len()] {
            let mut held = Held::default();
            let mut printed = Vec::new();
            for piece in text.as_bytes().chunks(size) {
                let rest = held.write_lines("n: ", piece, &mut printed).unwrap();
                held.add(rest).unwrap();
                assert!(printed.is_empty() || printed.ends_with(b"\n"));
            }
            held.end_line("n: ", &mut printed).unwrap();
            assert_eq!(String::from_utf8(printed).unwrap(), format!("n: a\nn: \nn: {long}\r\nn: end\n"));
        }
    }

    #[test]
    fn json_gives_back_every_byte() {
        let text = "東\"\\\n\u{9b}a".repeat(IN_MEMORY);
        let binary = [text.as_bytes(), b"\xff"].concat();
        for (bytes, expected) in [
            (&b""[..], json!({ "id": 1, "out": "" })),
            (text.as_bytes(), json!({ "id": 1, "out": text })),
            (&binary, json!({ "id": 1, "out": null, "out_base64": BASE64_STANDARD.encode(&binary) })),
        ] {
            let mut held = Held::default();
            bytes.chunks(1000).for_each(|piece| held.add(piece).unwrap());
            let mut line = br#"{"id":1"#.to_vec();
            held.write_json("out", &mut line).unwrap();
            line.push(b'}');
            assert_eq!(serde_json::from_slice::<Value>(&line).unwrap(), expected);
        }
    }
}
