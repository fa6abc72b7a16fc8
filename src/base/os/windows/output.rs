//! Writing to stdout and stderr. It goes through the standard library, which knows how a console wants its text.

use std::io::{self, Write};

use windows_sys::Win32::Foundation::CloseHandle;
use windows_sys::Win32::System::Console::{GetStdHandle, STD_ERROR_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle};

use super::check;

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

    /// Ends the stream for its reader. The standard library drops whatever is written to it later.
    pub fn close(self) -> io::Result<()> {
        let stream = match self {
            Self::Stdout => STD_OUTPUT_HANDLE,
            Self::Stderr => STD_ERROR_HANDLE,
        };
        // SAFETY: the handle is closed only once nothing can look it up, and no write is under way.
        unsafe {
            let handle = GetStdHandle(stream);
            check(SetStdHandle(stream, std::ptr::null_mut()))?;
            check(CloseHandle(handle))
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
