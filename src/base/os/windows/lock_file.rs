//! Lock files, which show that a process is alive. A real lock would keep readers out here, so the holder instead keeps
//! the file open, and shares it with no other writer. Windows closes it however the holder ends.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::path::{self, Path};
use std::time::Duration;

use tempfile::TempPath;
use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{FILE_SHARE_DELETE, FILE_SHARE_READ};

/// How often to try a file that is open for only a moment, as to a virus scanner or to `is_held`.
const MAX_ATTEMPTS: usize = 200;
const ATTEMPT_PAUSE: Duration = Duration::from_millis(5);

/// An exclusively held file, which is removed when it is dropped.
#[derive(Debug)]
pub struct LockFile {
    // Declared first so that it is closed first. The removal then fails only if another process has taken it.
    file: File,
    _path: TempPath,
}

impl LockFile {
    /// Takes and empties the file, or gives `None` if another process holds it.
    pub fn acquire(path: &Path) -> io::Result<Option<Self>> {
        if path::absolute(path)?.file_name() != path.file_name() {
            return Err(io::Error::other("Windows keeps that name for a device, so choose another"));
        }
        let mut options = File::options();
        options.write(true).create(true).truncate(true).share_mode(FILE_SHARE_READ);
        let mut attempts = 0;
        loop {
            let error = match options.open(path) {
                Ok(file) => return Ok(Some(Self { file, _path: TempPath::try_from_path(path)? })),
                Err(error) => error,
            };
            if Self::is_held(path) {
                return Ok(None);
            }
            attempts += 1;
            // A file that is being removed gives the second.
            let may_pass = is_in_use(&error) || error.kind() == ErrorKind::PermissionDenied;
            if !may_pass || attempts == MAX_ATTEMPTS {
                return Err(error);
            }
            std::thread::sleep(ATTEMPT_PAUSE);
        }
    }

    pub fn is_held(path: &Path) -> bool {
        let without_writers =
            File::options().read(true).share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE).open(path);
        without_writers.is_err_and(|error| is_in_use(&error))
    }

    /// Whether others can still find it. Nobody can remove the file while it is held.
    pub fn is_in_place(&self) -> bool {
        true
    }

    pub fn append(&self, content: &[u8]) -> io::Result<()> {
        (&self.file).write_all(content)
    }
}

fn is_in_use(error: &io::Error) -> bool {
    error.raw_os_error() == Some(ERROR_SHARING_VIOLATION.cast_signed())
}
