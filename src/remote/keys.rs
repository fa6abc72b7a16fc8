//! The two changes that input undergoes on its way to a pty.

pub const CTRL_D: u8 = 0x04;
/// How much of a line a pty is left to hold. Linux's drops all after 4,095 bytes.
const MAX_PENDING: usize = 4000;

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

/// A filter that types piped input. Each line ending becomes the `\r` that the Enter key sends: Windows takes nothing
/// else, and a Unix pty turns it back.
#[derive(Debug)]
pub struct Typist {
    reader: PtyReader,
    last: Option<u8>,
    /// The number of bytes since the pty last handed a line over.
    pending: usize,
}

/// What is known of the program that reads typed input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PtyReader {
    Unknown,
    /// A command on a Unix pty.
    Command,
}

impl Typist {
    pub fn new(reader: PtyReader) -> Self {
        Self { reader, last: None, pending: 0 }
    }

    /// Returns the keys that type the next piece of the input.
    pub fn keys_for(&mut self, text: &[u8]) -> Vec<u8> {
        let mut keys = Vec::with_capacity(text.len());
        for &byte in text {
            let previous = self.last.replace(byte);
            match (previous, byte) {
                (Some(b'\r'), b'\n') => {}
                (_, b'\n' | b'\r') => {
                    keys.push(b'\r');
                    self.pending = 0;
                }
                _ => self.type_within_line(byte, &mut keys),
            }
        }
        keys
    }

    fn type_within_line(&mut self, byte: u8, keys: &mut Vec<u8>) {
        if self.reader == PtyReader::Command && self.pending >= MAX_PENDING {
            // Within a line, this hands over what there is, and ends nothing.
            keys.push(CTRL_D);
            self.pending = 0;
        }
        keys.push(byte);
        self.pending += 1;
    }

    /// Ends the last line, if the input didn't. Within a line, a line editor takes Ctrl-D as Delete.
    pub fn finish(self) -> &'static [u8] {
        if matches!(self.last, None | Some(b'\r' | b'\n')) { b"" } else { b"\r" }
    }
}
