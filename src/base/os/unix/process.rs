//! Our parent, and waiting for another process to exit.

use std::fs::{self, File};
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::base::os::ProcessId;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub fn parent_id() -> ProcessId {
    ProcessId(std::os::unix::process::parent_id())
}

/// Opens another process's stderr, if the system has `/proc` and that is a pipe, a terminal or a file that it appends
/// to. In any other file, that process would write over our text.
pub fn stderr_of(id: ProcessId) -> Option<File> {
    let path = format!("/proc/{}/fd/2", id.0);
    let kind = fs::metadata(&path).ok()?.file_type();
    if !kind.is_fifo() && !kind.is_char_device() && appends_to_stderr(id) != Some(true) {
        return None;
    }
    // Otherwise a pipe with no reader would never open.
    File::options().append(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path).ok()
}

fn appends_to_stderr(id: ProcessId) -> Option<bool> {
    let details = fs::read_to_string(format!("/proc/{}/fdinfo/2", id.0)).ok()?;
    let flags = details.lines().find_map(|line| line.strip_prefix("flags:"))?;
    let flags = libc::c_int::from_str_radix(flags.trim(), 8).ok()?;
    Some(flags & libc::O_APPEND != 0)
}

/// Waits for a process to exit. It need not be a child.
pub async fn process_exited(id: ProcessId) {
    let notified = async {
        // SAFETY: it owns the descriptor, and so keeps it open for as long as it is registered.
        let exit = unsafe { AsyncFd::register_with_interest(watch_for_exit(id)?, Interest::READABLE) }?;
        exit.readable().await.map(drop)
    };
    // Polling is a last resort, because a zombie or a reused id misleads it.
    if notified.await.is_err() {
        while kill(Pid::from_raw(id.0.cast_signed()), None) != Err(Errno::ESRCH) {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

/// Returns a pidfd, which is readable once the process has exited. It needs Linux 5.3.
#[cfg(target_os = "linux")]
fn watch_for_exit(id: ProcessId) -> io::Result<OwnedFd> {
    // SAFETY: the call takes no pointers.
    let descriptor = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, id.0, 0) })?;
    // SAFETY: the new descriptor has no other owner.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) })
}

/// Returns a kqueue that is readable once the process has exited.
#[cfg(target_os = "macos")]
fn watch_for_exit(id: ProcessId) -> io::Result<OwnedFd> {
    use std::os::fd::AsRawFd;
    use std::ptr::{null, null_mut};

    let exit = libc::kevent {
        ident: id.0 as usize,
        filter: libc::EVFILT_PROC,
        flags: libc::EV_ADD,
        fflags: libc::NOTE_EXIT,
        data: 0,
        udata: null_mut(),
    };
    // SAFETY: the new descriptor has no other owner, and `kevent` reads one event and writes none.
    unsafe {
        let queue = OwnedFd::from_raw_fd(Errno::result(libc::kqueue())?);
        Errno::result(libc::kevent(queue.as_raw_fd(), &exit, 1, null_mut(), 0, null()))?;
        Ok(queue)
    }
}
