//! Lock files, which show that a process is alive. The kernel drops a lock however its holder ends, and a lock,
//! unlike a process id, is never reused by another.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::os::append_privately;

/// An exclusively locked file, which is removed when it is dropped.
#[derive(Debug)]
pub struct LockFile {
    path: PathBuf,
    file: File,
}

impl LockFile {
    /// Locks and empties the file, or gives `None` if another process holds it.
    pub fn acquire(path: &Path) -> io::Result<Option<Self>> {
        loop {
            let file = append_privately(path)?;
            if got_lock(file.try_lock())? {
                // The last holder may have removed it since it was opened.
                if is_at(&file, path)? {
                    file.set_len(0)?;
                    return Ok(Some(Self { path: path.to_owned(), file }));
                }
            } else if !got_lock(file.try_lock_shared())? {
                return Ok(None);
            }
            // Otherwise the lock was only that of `is_held`, which lasts for a moment.
            std::thread::yield_now();
        }
    }

    pub fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Whether others can still find it, which they can't once its file has been removed.
    pub fn is_in_place(&self) -> bool {
        is_at(&self.file, &self.path).unwrap_or(false)
    }

    pub fn append(&self, content: &[u8]) -> io::Result<()> {
        (&self.file).write_all(content)
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // Otherwise the path may be another's lock by now.
        if self.is_in_place() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Whether a file that was opened at `path` is still there.
fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    Ok(file.metadata()?.nlink() > 0 && path.exists())
}

fn got_lock(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
