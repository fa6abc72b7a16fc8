//! Other processes: who our ancestors are, and when one exits.

use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// The id of a process, which is stored as a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId(u32);

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// A running process.
#[derive(Debug)]
pub struct Process {
    pub id: ProcessId,
    pub name: String,
}

pub fn parent_id() -> ProcessId {
    ProcessId(std::os::unix::process::parent_id())
}

/// Our parent, its parent, and so on.
pub fn ancestors() -> impl Iterator<Item = Process> {
    let (mut system, mut next) = (System::new().ok(), Some(sysinfo::Pid::from_u32(parent_id().0)));
    std::iter::from_fn(move || {
        let (system, id, details) = (system.as_mut()?, next?, ProcessRefreshKind::nothing().without_tasks());
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, details);
        let process = system.process(id)?;
        next = process.parent();
        Some(Process { id: ProcessId(id.as_u32()), name: process.name().display().to_string() })
    })
}

/// Waits for a process to exit. It need not be a child.
pub async fn process_exited(id: ProcessId) {
    #[cfg(target_os = "linux")]
    if wait_on_pidfd(id).await.is_ok() {
        return;
    }
    while kill(Pid::from_raw(id.0.cast_signed()), None) != Err(Errno::ESRCH) {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// Waits on a pidfd, which needs Linux 5.3. Unlike polling, it is not misled by a zombie or a reused id.
#[cfg(target_os = "linux")]
async fn wait_on_pidfd(id: ProcessId) -> std::io::Result<()> {
    use std::os::fd::{FromRawFd, OwnedFd};

    use tokio::io::{Interest, unix::AsyncFd};

    // SAFETY: the call takes no pointers, and the descriptor that it returns has no other owner.
    let exited = unsafe {
        let descriptor = Errno::result(libc::syscall(libc::SYS_pidfd_open, id.0, 0))?;
        AsyncFd::register_with_interest(OwnedFd::from_raw_fd(descriptor as i32), Interest::READABLE)?
    };
    exited.readable().await.map(drop)
}
