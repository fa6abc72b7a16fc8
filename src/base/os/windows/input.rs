//! Reading stdin, and asking about it without reading it.

use std::io::{self, Read};
use std::os::windows::io::AsRawHandle;
use std::ptr::null_mut;

use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, FILE_TYPE_PIPE, GetFileType};
use windows_sys::Win32::System::Pipes::PeekNamedPipe;

/// Blocks until stdin has input or has ended.
pub fn read_stdin(buffer: &mut [u8]) -> io::Result<usize> {
    io::stdin().read(buffer)
}

/// Whether stdin is a file, or a pipe that has input or may yet get some.
pub fn has_piped_input() -> bool {
    let stdin = io::stdin().as_raw_handle();
    // SAFETY: both calls fail on a bad handle, and each of the pointers may be null.
    unsafe {
        match GetFileType(stdin) {
            // This fails once a pipe is empty and closed.
            FILE_TYPE_PIPE => PeekNamedPipe(stdin, null_mut(), 0, null_mut(), null_mut(), null_mut()) != 0,
            other => other == FILE_TYPE_DISK,
        }
    }
}
