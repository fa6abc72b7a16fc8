//! Writing a file in place, where it can't be replaced by a rename.

use std::fs::{File, TryLockError};
use std::io::{self, Seek};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

use crate::base::os::Mode;
use crate::remote::copy::digest::Digest;

/// How long to wait for a lock that another copy or program has, and the pause between tries.
const LOCK_WAIT: Duration = Duration::from_secs(30);
const LOCK_PAUSE: Duration = Duration::from_millis(100);

/// Gives `path` the content of `staged`. The old content is kept in `staging` meanwhile, and put back after a failure.
pub fn overwrite(staged: &Path, path: &Path, staging: &Path) -> Result<()> {
    // The file may have been given its final mode.
    let _ = Mode::OWNER_ALL.apply(staged);
    let mut new = File::open(staged)?;
    // Asking to create it lets the kernel refuse a file that another user has put in a shared folder.
    let mut options = File::options();
    options.write(true).create(true).truncate(false);
    let Ok(mut file) = options.clone().read(true).open(path) else {
        let mut unreadable = options.open(path)?;
        lock(&unreadable)?;
        return pour(&mut new, &mut unreadable).context("it is now damaged");
    };
    lock(&file)?;
    let mut backup = NamedTempFile::new_in(staging)?;
    io::copy(&mut file, backup.as_file_mut())?;
    let Err(error) = pour(&mut new, &mut file) else { return Ok(()) };
    if !restore(backup.as_file_mut(), &mut file).unwrap_or(false) {
        let rescued = staging.with_added_extension(format!("{:08x}", fastrand::u32(..)));
        backup.persist(&rescued).context("it is now damaged")?;
        bail!("it is now damaged, and its old content is in {}: {error}", rescued.display());
    }
    Err(error.into())
}

/// Puts the old content back, and says whether it is there. Filling in the holes of a sparse file may fail, and yet
/// have put back all that had changed.
fn restore(backup: &mut File, file: &mut File) -> io::Result<bool> {
    if pour(backup, file).is_ok() {
        return Ok(true);
    }
    file.set_len(backup.metadata()?.len())?;
    backup.rewind()?;
    file.rewind()?;
    Ok(Digest::read(backup)? == Digest::read(file)?)
}

/// Keeps two copies from writing one file at once, on a disk that has locks.
fn lock(file: &File) -> Result<()> {
    let mut waited = Duration::ZERO;
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        if waited >= LOCK_WAIT {
            bail!("another program has it locked");
        }
        std::thread::sleep(LOCK_PAUSE);
        waited += LOCK_PAUSE;
    }
    Ok(())
}

/// Gives `to` the content of `from`. It is cut to length last, so that its room on the disk is never given up.
fn pour(from: &mut File, to: &mut File) -> io::Result<()> {
    from.rewind()?;
    to.rewind()?;
    let len = io::copy(from, to)?;
    to.set_len(len)?;
    to.sync_data()
}
