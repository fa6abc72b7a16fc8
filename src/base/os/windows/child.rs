//! Runs a command as if we weren't in between. It shares our console, which gives it each Ctrl-C itself.

use std::ffi::OsStr;
use std::io;
use std::os::windows::process::CommandExt;
use std::process::Command;
use std::ptr::null;

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, GetCurrentProcess};

use super::{check, terminal};
use crate::base::os::{ExitCode, StopRequests};

/// The character between the items of a variable such as `PATH`.
pub const LIST_SEPARATOR: char = ';';

/// A job that holds this process, and so all that it starts. They are killed if we die before it is dropped.
struct JobObject(HANDLE);

/// Makes the command for a program that the user named. As in a shell, `npm` finds `npm.cmd`.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = which::which(&program).map_or_else(|_| Command::new(&program), Command::new);
    if terminal::open().is_err() {
        // It would otherwise open a console window of its own.
        command.creation_flags(CREATE_NO_WINDOW);
    }
    command
}

/// Makes the command that opens a URL, given as one more argument: the `chosen` program, or else the desktop's.
pub fn browser(chosen: Option<String>) -> Command {
    let mut browser = command(chosen.as_deref().unwrap_or("rundll32"));
    if chosen.is_none() {
        browser.arg("url.dll,FileProtocolHandler");
    }
    browser
}

/// Runs a command, and returns its exit status. Requests to stop reach it without us.
pub async fn run_child(command: Command, stops: &mut StopRequests) -> io::Result<ExitCode> {
    let _job = JobObject::join()?;
    let mut child = tokio::process::Command::from(command).spawn()?;
    loop {
        tokio::select! {
            biased;
            _ = stops.next() => {}
            status = child.wait() => return Ok(ExitCode(status?.code().expect("every status has one here"))),
        }
    }
}

impl JobObject {
    /// Joins a new job. Adding only the child would miss whatever that had started by then.
    fn join() -> io::Result<Self> {
        // SAFETY: both pointers may be null.
        let job = unsafe { CreateJobObjectW(null(), null()) };
        check((!job.is_null()).into())?;
        let job = Self(job);
        job.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        // SAFETY: both handles are valid. The job's is never closed, and so lasts exactly as long as we do.
        check(unsafe { AssignProcessToJobObject(job.0, GetCurrentProcess()) })?;
        Ok(job)
    }

    fn set_limits(&self, flags: u32) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        let value = (&raw const limits).cast();
        let len = size_of_val(&limits) as u32;
        // SAFETY: `value` points to `len` bytes, which outlive the call.
        check(unsafe { SetInformationJobObject(self.0, JobObjectExtendedLimitInformation, value, len) })
    }
}

/// Spares what a command that has ended left running, as on Unix.
impl Drop for JobObject {
    fn drop(&mut self) {
        let _ = self.set_limits(0);
    }
}
