//! Writing to stdout and stderr without the standard library's locks, which a stuck write would keep.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, BorrowedFd};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::fstat;
use nix::unistd::{dup2_stderr, dup2_stdout};
use socket2::SockRef;

/// One of this process's output streams.
#[derive(Clone, Copy)]
pub enum Output {
    Stdout = libc::STDOUT_FILENO as isize,
    Stderr = libc::STDERR_FILENO as isize,
}

impl Output {
    fn descriptor(self) -> BorrowedFd<'static> {
        // SAFETY: Rust opens the standard streams before `main` if need be, and we never close them.
        unsafe { BorrowedFd::borrow_raw(self as _) }
    }

    /// Blocks until all is written. A closed stream is no reason to drop a tunnel, so errors are ignored.
    pub fn write_all(self, bytes: &[u8]) {
        let _ = self.try_write_all(bytes);
    }

    /// Blocks until all is written, or a write fails.
    pub fn try_write_all(self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match nix::unistd::write(self.descriptor(), bytes) {
                Ok(len @ 1..) => bytes = &bytes[len..],
                Err(Errno::EINTR) => {}
                // Another program that shares the stream has made it non-blocking.
                Err(Errno::EAGAIN) => {
                    let _ =
                        poll(&mut [PollFd::new(self.descriptor(), PollFlags::POLLOUT)], PollTimeout::NONE);
                }
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Ends the stream for its reader. Its descriptor then leads nowhere, so that no file that is opened later gets it.
    pub fn close(self) -> io::Result<()> {
        // A socket may be stdin as well, which would keep it open. Anything else has nothing to shut down.
        let _ = SockRef::from(&self.descriptor()).shutdown(Shutdown::Write);
        let nowhere = File::options().write(true).open("/dev/null")?;
        match self {
            Self::Stdout => Ok(dup2_stdout(nowhere)?),
            Self::Stderr => Ok(dup2_stderr(nowhere)?),
        }
    }

    /// The number of bytes that the reader has yet to take, if that is known. A full pipe accepts more only a
    /// page at a time, so this is what tells a slow reader from a stuck one.
    pub fn unread(self) -> Option<usize> {
        unread(self.descriptor())
    }
}

/// The number of bytes that wait in a pipe or a socket.
pub(super) fn unread(descriptor: BorrowedFd<'_>) -> Option<usize> {
    let mut bytes: libc::c_int = 0;
    // SAFETY: the request writes one `int`, or fails.
    let status = unsafe { libc::ioctl(descriptor.as_raw_fd(), libc::FIONREAD, &raw mut bytes) };
    if status != 0 {
        return None;
    }
    bytes.try_into().ok()
}

/// Whether stdout and stderr lead to one reader, who then sees the order of their lines.
#[expect(clippy::disallowed_methods, reason = "it only asks what stdout is")]
pub fn outputs_are_joined() -> bool {
    let file = |output: Output| fstat(output.descriptor()).map(|file| (file.st_dev, file.st_ino));
    file(Output::Stdout) == file(Output::Stderr) || (io::stdout().is_terminal() && io::stderr().is_terminal())
}
