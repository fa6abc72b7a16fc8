//! Processes that outlive the command that started them.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, IntoRawHandle};
use std::process::Stdio;

use tokio::process::{ChildStderr, ChildStdin, Command};
use windows_sys::Win32::Foundation::{CloseHandle, HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Console::{STD_ERROR_HANDLE, SetStdHandle};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, DETACHED_PROCESS,
};

use super::check;

/// Starts this binary again, and returns pipes to its stdin and from its stderr. It gets neither our console nor
/// our caller's pipes, because Terraform, kubectl and shells wait until every copy of those is closed.
pub fn spawn_worker(arguments: &[impl AsRef<OsStr>]) -> io::Result<(ChildStdin, ChildStderr)> {
    keep_streams_from_children();
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut spawn =
        |flags| command.creation_flags(DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP | flags).spawn();
    // Our caller's job may end when the caller does, and may forbid leaving it.
    let child = spawn(CREATE_BREAKAWAY_FROM_JOB).or_else(|_| spawn(0))?;
    Ok(child.stdin.zip(child.stderr).expect("both are piped"))
}

/// Closes the pipe that a worker's command is reading. Its stderr goes to `log` from now on, or else nowhere.
pub fn detach_worker(log: Option<&File>) -> io::Result<()> {
    let log = log.map_or_else(|| File::options().write(true).open("NUL"), File::try_clone)?;
    let pipe = io::stderr().lock();
    // SAFETY: the standard library looks the handle up for each write, and the lock holds off those meanwhile.
    unsafe {
        let old = pipe.as_raw_handle();
        check(SetStdHandle(STD_ERROR_HANDLE, log.into_raw_handle()))?;
        check(CloseHandle(old))
    }
}

/// Makes the standard handles private. A child inherits every other kind, whatever its own streams are.
#[expect(clippy::disallowed_methods, reason = "it writes nothing")]
fn keep_streams_from_children() {
    for stream in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: the call takes no pointers, and only fails for a stream that we lack.
        unsafe { SetHandleInformation(stream, HANDLE_FLAG_INHERIT, 0) };
    }
}
