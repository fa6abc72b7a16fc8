//! Writing to stdout and stderr. It goes through the standard library, which knows how a console wants its text.

use std::io::{self, Write};

/// One of this process's output streams.
#[derive(Clone, Copy)]
pub enum Output {
    Stdout,
    Stderr,
}

impl Output {
    /// Blocks until all is written. A closed stream is no reason to drop a tunnel, so errors are ignored.
    pub fn write_all(self, bytes: &[u8]) {
        let _ = self.try_write_all(bytes);
    }

    /// Blocks until all is written, or a write fails.
    #[expect(clippy::disallowed_methods, reason = "this is the way to stdout for relayed bytes")]
    pub fn try_write_all(self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Stdout => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Self::Stderr => io::stderr().write_all(bytes),
        }
    }

    /// The number of bytes that the reader has yet to take, which here is never known.
    pub fn unread(self) -> Option<usize> {
        None
    }
}

/// Whether stdout and stderr may lead to one reader, who then sees the order of their lines.
pub fn outputs_are_joined() -> bool {
    true
}
