//! Other processes: who our ancestors are, and when one exits.

use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

/// The id of a process, which is stored as a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId(u32);

const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub struct Process {
    pub id: ProcessId,
    pub name: String,
    parent: ProcessId,
}

pub fn parent_id() -> ProcessId {
    ProcessId(std::os::unix::process::parent_id())
}

/// Our parent, its parent, and so on.
pub fn ancestors() -> impl Iterator<Item = Process> {
    std::iter::successors(describe(parent_id()), |process| describe(process.parent))
}

#[cfg(target_os = "linux")]
fn describe(id: ProcessId) -> Option<Process> {
    // "ID (NAME) STATE PARENT ...", where the name may hold anything.
    let stat = String::from_utf8_lossy(&std::fs::read(format!("/proc/{}/stat", id.0)).ok()?).into_owned();
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    Some(Process { id, name: name.into(), parent: ProcessId(rest.split_whitespace().nth(1)?.parse().ok()?) })
}

#[cfg(not(target_os = "linux"))]
fn describe(id: ProcessId) -> Option<Process> {
    let mut ps = std::process::Command::new("/bin/ps");
    let output = ps.args(["-c", "-o", "ppid=,comm=", "-p", &id.0.to_string()]).output().ok()?;
    let line = String::from_utf8_lossy(&output.stdout).into_owned();
    let (parent, name) = line.trim().split_once(' ').filter(|_| id.0 > 0)?;
    Some(Process { id, name: name.trim().into(), parent: ProcessId(parent.parse().ok()?) })
}

/// Waits for a process to exit. It need not be a child.
pub async fn process_exited(id: ProcessId) {
    #[cfg(target_os = "linux")]
    if watch_descriptor(id).await.is_ok() {
        return;
    }
    while kill(Pid::from_raw(id.0.cast_signed()), None) != Err(Errno::ESRCH) {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// Unlike polling, this is not fooled by a zombie or by an id that is used again. It needs Linux 5.3.
#[cfg(target_os = "linux")]
async fn watch_descriptor(id: ProcessId) -> std::io::Result<()> {
    use std::os::fd::{FromRawFd, OwnedFd};

    use tokio::io::{Interest, unix::AsyncFd};

    // SAFETY: the call takes no pointers, and the descriptor that it returns has no other owner.
    let exited = unsafe {
        let descriptor = Errno::result(libc::syscall(libc::SYS_pidfd_open, id.0, 0))?;
        AsyncFd::register_with_interest(OwnedFd::from_raw_fd(descriptor as i32), Interest::READABLE)?
    };
    exited.readable().await.map(drop)
}
