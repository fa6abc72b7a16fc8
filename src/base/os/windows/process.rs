//! Our parent, and waiting for another process to exit.

use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};

use windows_sys::Win32::Foundation::ERROR_INVALID_PARAMETER;
use windows_sys::Win32::System::Threading::{
    INFINITE, OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject,
};

use crate::base::os::{ProcessId, ancestors};

/// The system's idle process, which never exits.
const IDLE: ProcessId = ProcessId(0);

/// Our parent, or the idle process if we have none.
pub fn parent_id() -> ProcessId {
    ancestors().next().map_or(IDLE, |parent| parent.id)
}

/// Opens another process's stderr, which has no name to open it by here.
pub fn stderr_of(_: ProcessId) -> Option<File> {
    None
}

/// Waits for a process to exit. It need not be a child. One that we may not watch is taken to run for ever.
pub async fn process_exited(id: ProcessId) {
    // SAFETY: the call takes no pointers, and the handle that it returns has no other owner.
    let process = unsafe { HandleOrNull::from_raw_handle(OpenProcess(PROCESS_SYNCHRONIZE, 0, id.0)) };
    let is_unknown = io::Error::last_os_error().raw_os_error() == Some(ERROR_INVALID_PARAMETER.cast_signed());
    match OwnedHandle::try_from(process) {
        Ok(process) => {
            // SAFETY: the closure owns the handle.
            let wait = move || unsafe { WaitForSingleObject(process.as_raw_handle(), INFINITE) };
            let _ = tokio::task::spawn_blocking(wait).await;
        }
        Err(_) if is_unknown && id != IDLE => {}
        Err(_) => std::future::pending().await,
    }
}
