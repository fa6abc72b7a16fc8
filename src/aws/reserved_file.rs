//! Room on the disk for a login. A refresh token works once, so it is spent only when its successor can be saved.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, Access};

/// Several times the size of a login.
const SIZE: usize = 32 << 10;

/// A login's file, which is known to be writable and to have room.
pub struct ReservedFile {
    path: PathBuf,
    /// A file that holds room in the folder, if files can be made there. It has no name, so no exit leaves it behind.
    spare: Option<File>,
}

impl ReservedFile {
    /// Reserves the file for a refresh. Only trying would show whether it can be replaced, so it must be writable.
    pub fn for_refresh(path: &Path) -> Result<Self, Failure> {
        File::options().write(true).open(path).map_err(|error| cannot_save(path, &error))?;
        Self::for_login(path)
    }

    /// Reserves the file for a new login, which may replace one that `sudo` left.
    pub fn for_login(path: &Path) -> Result<Self, Failure> {
        // Replacing a link would leave a spent token in the file that it leads to.
        let path = dunce::canonicalize(path).unwrap_or_else(|_| path.into());
        let spare = reserve(&path).map_err(|error| cannot_save(&path, &error))?;
        Ok(Self { path, spare })
    }

    /// Replaces the login in one step. If that can't be done, as when its file is mounted by itself, writes over it.
    pub fn save(self, content: &[u8]) -> Result<(), Failure> {
        let Self { path, spare } = self;
        drop(spare);
        let Err(error) = os::write_atomically(&path, content, Access::Private) else { return Ok(()) };
        let file = File::options().write(true).open(&path).map_err(|_| cannot_save(&path, &error))?;
        overwrite(file, content).map_err(|error| cannot_save(&path, &error))
    }
}

/// Takes room both in the file and in its folder, which may be on different disks. Returns the spare file.
fn reserve(path: &Path) -> io::Result<Option<File>> {
    let is_writable = match File::options().write(true).open(path) {
        Ok(file) => {
            os::reserve_space(&file, SIZE)?;
            true
        }
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => false,
        Err(error) => return Err(error),
    };
    let is_closed = |kind| matches!(kind, ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem);
    match make_spare(path.parent().unwrap_or(Path::new("."))) {
        Err(error) if is_writable && is_closed(error.kind()) => Ok(None),
        spare => spare.map(Some),
    }
}

fn make_spare(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::tempfile_in(folder)?;
    // Random, since a file system may compress it.
    let filler: String = std::iter::repeat_with(fastrand::alphanumeric).take(SIZE).collect();
    file.write_all(filler.as_bytes())?;
    file.sync_all()?;
    Ok(file)
}

/// Writes JSON over a file. Spaces cover the rest of the old text, so the file is valid before it is cut to length.
fn overwrite(mut file: File, content: &[u8]) -> io::Result<()> {
    let old_size = file.metadata()?.len() as usize;
    let mut padded = content.to_vec();
    padded.resize(old_size.max(content.len()), b' ');
    file.write_all(&padded)?;
    file.set_len(content.len() as u64)?;
    file.sync_all()
}

fn cannot_save(path: &Path, error: &io::Error) -> Failure {
    Kind::Other
        .because(format!("can't save the login in {}: {error}", path.display()))
        .hint("make room on that disk, or allow writing there, and try again")
}
