//! Going into the background, but only once there is something to show for it.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};

use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, dup2_stderr, dup2_stdin, dup2_stdout, fork, setsid};

/// A process whose caller is still waiting, and which still has the caller's terminal and streams. So
/// errors, prompts and Ctrl-C all work as usual until it [detaches](Self::detach).
#[derive(Debug)]
pub struct Attached {
    ready: PipeWriter,
}

/// Returns in a child. The parent stays here: it exits when the child detaches, or with the child's
/// status if that exits first. Call this before any other thread starts.
pub fn fork_for_background() -> io::Result<Attached> {
    let (mut waiting, ready) = io::pipe()?;
    // SAFETY: with only one thread, the child inherits no lock that it can't release.
    let ForkResult::Parent { child } = unsafe { fork() }? else { return Ok(Attached { ready }) };
    drop(ready);
    let mut status = [0];
    std::process::exit(match waiting.read_exact(&mut status) {
        Ok(()) => status[0].into(),
        Err(_) => match waitpid(child, None)? {
            WaitStatus::Exited(_, code) => code,
            WaitStatus::Signaled(_, signal, _) => super::killed_by(signal as i32).into(),
            _ => 1,
        },
    })
}

impl Attached {
    /// Lets the caller go. Stderr goes to `log` from now on. No stream is kept, because Terraform and
    /// kubectl wait until all of them are closed.
    pub fn detach(self, log: Option<File>) -> io::Result<()> {
        self.detach_with_status(log, 0)
    }

    /// The caller sees `status` as our exit code, although we go on.
    pub fn detach_with_status(mut self, log: Option<File>, status: u8) -> io::Result<()> {
        let nothing = File::options().read(true).write(true).open("/dev/null")?;
        setsid()?;
        dup2_stdin(&nothing)?;
        dup2_stdout(&nothing)?;
        dup2_stderr(log.as_ref().unwrap_or(&nothing))?;
        self.ready.write_all(&[status])
    }
}
