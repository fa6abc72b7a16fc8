//! The two changes that input undergoes on its way to a pty.

/// A filter for ssh's escape: `~.` at the start of a line leaves, and `~~` there is one `~`.
#[derive(Debug, Default, Clone, Copy)]
pub enum Escape {
    #[default]
    AtLineStart,
    AfterTilde,
    WithinLine,
}

impl Escape {
    /// Returns the keys to send, or `None` to leave.
    pub fn filter(&mut self, typed: &[u8]) -> Option<Vec<u8>> {
        let mut keys = Vec::with_capacity(typed.len());
        for &key in typed {
            match (*self, key) {
                (Self::AtLineStart, b'~') => {
                    *self = Self::AfterTilde;
                    continue;
                }
                (Self::AfterTilde, b'.') => return None,
                (Self::AfterTilde, b'~') => keys.push(key),
                (Self::AfterTilde, _) => keys.extend([b'~', key]),
                _ => keys.push(key),
            }
            *self = if matches!(key, b'\r' | b'\n') { Self::AtLineStart } else { Self::WithinLine };
        }
        Some(keys)
    }
}

/// A filter that turns each line ending in piped input into the `\r` that the Enter key sends. Windows takes
/// nothing else, and a Unix pty turns it back.
#[derive(Debug, Default)]
pub struct LineEndings {
    last: Option<u8>,
}

impl LineEndings {
    pub fn as_typed(&mut self, text: &[u8]) -> Vec<u8> {
        let as_key = |&byte: &u8| match (self.last.replace(byte), byte) {
            (Some(b'\r'), b'\n') => None,
            (_, b'\n') => Some(b'\r'),
            _ => Some(byte),
        };
        text.iter().filter_map(as_key).collect()
    }

    /// Ends the last line, if the input didn't. Within a line, a line editor takes Ctrl-D as Delete.
    pub fn finish(self) -> &'static [u8] {
        if matches!(self.last, None | Some(b'\r' | b'\n')) { b"" } else { b"\r" }
    }
}
