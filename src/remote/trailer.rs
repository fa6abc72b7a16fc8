//! The status that `terminal.sh` prints after a command's output.

use memchr::memmem;

/// A filter that takes the trailer off the end of a pty's output.
pub struct Trailer {
    /// What the trailer starts with, or `None` if there is to be none.
    start: Option<Vec<u8>>,
    /// Output that is the trailer, or may turn out to be.
    held: Vec<u8>,
}

impl Trailer {
    pub fn new(mark: Option<&str>) -> Self {
        Self { start: mark.map(|mark| format!("\x1e{mark}:").into_bytes()), held: Vec::new() }
    }

    /// Returns the output that is known to come before the trailer.
    pub fn filter(&mut self, output: &[u8]) -> Vec<u8> {
        let Some(start) = &self.start else { return output.to_vec() };
        self.held.extend(output);
        let end = find_start(&self.held, start).unwrap_or(self.held.len());
        self.held.drain(..end).collect()
    }

    /// The command's status, once the whole trailer has come.
    pub fn status(&self) -> Option<u8> {
        let start = self.start.as_deref()?;
        let rest = self.held.strip_prefix(start)?;
        let digits = &rest[..memchr::memchr(b';', rest)?];
        Some(String::from_utf8_lossy(digits).parse().unwrap_or(u8::MAX))
    }
}

/// Finds `start` in `output`, or else as much of it as the end of `output` has room for.
fn find_start(output: &[u8], start: &[u8]) -> Option<usize> {
    if let Some(at) = memmem::find(output, start) {
        return Some(at);
    }
    let at = memchr::memrchr(start[0], output)?;
    if start.starts_with(&output[at..]) { Some(at) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_trailer_is_found_wherever_the_output_is_split() {
        let output = b"a\x1emb\x1e\x1emark:42;\r\n";
        for size in 1..=output.len() {
            let mut trailer = Trailer::new(Some("mark"));
            let shown: Vec<u8> = output.chunks(size).flat_map(|piece| trailer.filter(piece)).collect();
            assert_eq!(shown, b"a\x1emb\x1e");
            assert_eq!(trailer.status(), Some(42));
        }
    }
}
