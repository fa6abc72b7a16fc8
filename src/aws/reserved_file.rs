//! Room on the disk for a login. A refresh token works once, so it is spent only when its successor can be saved.

use std::fs;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::failure::{Failure, Kind};

/// Several times the size of a login.
const SIZE: usize = 32 << 10;

/// A private file that has its space already, and that is to replace another. Dropping it frees the space.
pub struct ReservedFile {
    file: NamedTempFile,
    path: PathBuf,
}

impl ReservedFile {
    pub fn for_login(path: &Path) -> Result<Self, Failure> {
        let reserve = || {
            let folder = path.parent().unwrap_or(Path::new("."));
            fs::create_dir_all(folder)?;
            let mut file = NamedTempFile::new_in(folder)?;
            // Random, since a file system may compress it.
            let filler: String = std::iter::repeat_with(fastrand::alphanumeric).take(SIZE).collect();
            file.as_file_mut().write_all(filler.as_bytes())?;
            file.as_file().sync_all()?;
            Ok(file)
        };
        let file = reserve().map_err(|error| cannot_save(path, &error))?;
        Ok(Self { file, path: path.into() })
    }

    /// Replaces the login in one step.
    pub fn save(self, content: &[u8]) -> Result<(), Failure> {
        let Self { mut file, path } = self;
        let save = || {
            file.rewind()?;
            file.as_file_mut().write_all(content)?;
            file.as_file().set_len(content.len() as u64)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            Ok(())
        };
        save().map_err(|error| cannot_save(&path, &error))
    }
}

pub fn cannot_save(path: &Path, error: &io::Error) -> Failure {
    Kind::Other
        .because(format!("can't save the login in {}: {error}", path.display()))
        .hint("make room on that disk, or allow writing there, and try again")
}
