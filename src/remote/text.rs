//! Checking that a stream is UTF-8.

/// A check of a stream that arrives in pieces, which may split a character.
#[derive(Default)]
pub struct TextCheck {
    /// The start of a character whose rest is yet to come.
    partial: Vec<u8>,
    has_failed: bool,
}

impl TextCheck {
    pub fn add(&mut self, piece: &[u8]) {
        if self.has_failed {
            return;
        }
        self.partial.extend(piece);
        let Err(error) = str::from_utf8(&self.partial) else {
            self.partial.clear();
            return;
        };
        self.has_failed = error.error_len().is_some();
        self.partial.drain(..error.valid_up_to());
    }

    /// Whether all that has been added is UTF-8, with no character left unfinished.
    pub fn is_text(&self) -> bool {
        self.partial.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_text(pieces: &[&[u8]]) -> bool {
        let mut check = TextCheck::default();
        for piece in pieces {
            check.add(piece);
        }
        check.is_text()
    }

    #[test]
    fn a_character_may_be_split_but_not_left_unfinished() {
        assert!(is_text(&[b"a\xf0\x9f", b"\xa6", b"\x80b"]));
        assert!(!is_text(&[b"a\xf0\x9f"]));
        assert!(!is_text(&[b"a\xef", b"bc", b"d"]));
    }
}
