//! Doing a piece of work in a process of its own, because one that has threads can't enter a user namespace.

use std::io;

use nix::sched::{CloneFlags, clone};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::wait::{WaitPidFlag, waitpid};

const STACK_SIZE: usize = 256 << 10;

/// Runs `work` in a child that shares our memory and our descriptors, and has its own namespaces and credentials.
///
/// The calling thread is suspended until the child exits, as it is in `posix_spawn`. So the work must not wait for
/// anything.
pub fn in_helper<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let mut work = Some(work);
    let mut outcome = None;
    let run = Box::new(|| {
        outcome = work.take().map(|work| work());
        0
    });
    let mut stack = vec![0; STACK_SIZE];
    let sharing = CloneFlags::CLONE_VM | CloneFlags::CLONE_FILES | CloneFlags::CLONE_VFORK;

    // The child would run our handlers, and so a signal to the whole group would count twice.
    let blocked_before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    // SAFETY: the child stands in for this thread, whose locals and thread-local storage nothing else uses meanwhile.
    // Other threads go on, and so release any lock that it needs. Its stack is far deeper than its calls.
    let child = unsafe { clone(run, &mut stack, sharing, None) };
    let reaped = child.and_then(|child| waitpid(child, Some(WaitPidFlag::__WALL)));
    blocked_before.thread_set_mask()?;

    reaped?;
    outcome.unwrap_or_else(|| Err(io::Error::other("the helper process was killed")))
}
