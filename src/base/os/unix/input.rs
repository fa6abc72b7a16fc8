//! Reading stdin, and asking about it without reading it.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::{fstat, stat};
use nix::unistd::{getpgrp, read, tcgetpgrp};

use super::output::unread;

/// How often a job in the background looks whether it has been given the terminal.
const FOREGROUND_INTERVAL: Duration = Duration::from_millis(100);

/// Blocks until stdin has input or has ended, even if it is non-blocking.
///
/// A job in the background waits until it is in the foreground, because reading the terminal would stop it.
pub fn read_stdin(buffer: &mut [u8]) -> io::Result<usize> {
    let stdin = io::stdin();
    let wait = || poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE);
    let is_terminal = stdin.is_terminal();
    loop {
        if is_terminal && wait() == Err(Errno::EINTR) {
            continue;
        }
        if is_terminal && tcgetpgrp(&stdin).is_ok_and(|foreground| foreground != getpgrp()) {
            std::thread::sleep(FOREGROUND_INTERVAL);
            continue;
        }
        match read(&stdin, buffer) {
            Err(Errno::EINTR) => {}
            Err(Errno::EAGAIN) => {
                let _ = wait();
            }
            outcome => return Ok(outcome?),
        }
    }
}

/// Whether stdin has input or may yet get some, and is not a terminal.
pub fn has_piped_input() -> bool {
    let stdin = io::stdin();
    let has_unread = || unread(stdin.as_fd()).is_some_and(|bytes| bytes > 0);
    let is_quiet = || poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(0);
    let Ok(file) = fstat(&stdin) else { return false };
    match file.st_mode & libc::S_IFMT {
        libc::S_IFIFO | libc::S_IFSOCK => is_quiet() || has_unread(),
        libc::S_IFREG => file.st_size > 0,
        libc::S_IFCHR => !stdin.is_terminal() && stat("/dev/null").is_ok_and(|it| it.st_rdev != file.st_rdev),
        _ => true,
    }
}
