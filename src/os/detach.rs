//! Going into the background, but only once there is something to show for it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, dup2_stderr, dup2_stdin, dup2_stdout, fork, setsid};

/// Where descriptors are looked for on a system that doesn't list them.
const USUAL_DESCRIPTORS: std::ops::Range<RawFd> = 0..1024;

/// A process whose caller is still waiting, and which still has the caller's terminal and streams. So
/// errors, prompts and Ctrl-C all work as usual until it [detaches](Self::detach).
#[derive(Debug)]
pub struct Attached {
    parent: UnixStream,
    has_detached: Arc<AtomicBool>,
    /// The caller's other pipes and locks.
    inherited: Vec<OwnedFd>,
}

/// Returns in a child. The parent stays here: it exits when the child detaches, or with the child's
/// status if that exits first. Call this before any other thread starts, and before any file is opened.
pub fn fork_for_background() -> io::Result<Attached> {
    let inherited = inherited_descriptors();
    let (mut to_child, to_parent) = UnixStream::pair()?;
    // SAFETY: with only one thread, the child inherits no lock that it can't release.
    let ForkResult::Parent { child } = unsafe { fork() }? else { return Attached::new(to_parent, inherited) };
    drop(to_parent);
    let mut status = [0];
    std::process::exit(match to_child.read_exact(&mut status) {
        Ok(()) => status[0].into(),
        Err(_) => match waitpid(child, None)? {
            WaitStatus::Exited(_, code) => code,
            WaitStatus::Signaled(_, signal, _) => super::StopRequest(signal as i32).exit_code().into(),
            _ => 1,
        },
    })
}

impl Attached {
    /// The parent is the only process that the caller knows of, so if that is killed, we stop too.
    fn new(parent: UnixStream, inherited: Vec<OwnedFd>) -> io::Result<Self> {
        let attached = Self { parent, has_detached: Arc::default(), inherited };
        let (mut parent, has_detached) = (attached.parent.try_clone()?, attached.has_detached.clone());
        std::thread::Builder::new().spawn(move || {
            let _ = parent.read_exact(&mut [0]);
            if !has_detached.load(Ordering::SeqCst) {
                let _ = kill(Pid::this(), Signal::SIGTERM);
            }
        })?;
        Ok(attached)
    }

    /// Lets the caller go. Stderr goes to `log` from now on. Nothing of the caller's is kept, because
    /// Terraform, kubectl and shells wait until every pipe is closed.
    pub async fn detach(self, log: Option<File>) -> io::Result<()> {
        self.detach_with_status(log, 0).await
    }

    /// The caller sees `status` as our exit code, although we go on.
    pub async fn detach_with_status(mut self, log: Option<File>, status: u8) -> io::Result<()> {
        let was_flushed = crate::report::flushed().await;
        let nothing = File::options().read(true).write(true).open("/dev/null")?;
        setsid()?;
        dup2_stdin(&nothing)?;
        dup2_stdout(&nothing)?;
        dup2_stderr(log.as_ref().unwrap_or(&nothing))?;
        if !was_flushed {
            crate::report::stderr_was_replaced();
        }
        self.inherited.clear();
        self.has_detached.store(true, Ordering::SeqCst);
        self.parent.write_all(&[status])
    }
}

fn inherited_descriptors() -> Vec<OwnedFd> {
    let listed: Vec<RawFd> = match fs::read_dir("/dev/fd") {
        Ok(entries) => entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect(),
        Err(_) => USUAL_DESCRIPTORS.collect(),
    };
    // SAFETY: asking about a number is harmless. One that is open came from the caller, so it has no owner here.
    let own =
        |number| unsafe { (libc::fcntl(number, libc::F_GETFD) >= 0).then(|| OwnedFd::from_raw_fd(number)) };
    listed.into_iter().filter(|&number| number > libc::STDERR_FILENO).filter_map(own).collect()
}
