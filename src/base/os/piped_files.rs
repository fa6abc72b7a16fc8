//! Files that only this process can read, and perhaps only once: pipes, and inherited descriptors such as `/dev/stdin`.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::SizeLimit;

static READ: Mutex<PipedFiles> = Mutex::new(PipedFiles(Vec::new()));

/// The paths and contents of the piped files that have been read. They may hold secrets.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PipedFiles(Vec<(OsString, Vec<u8>)>);

/// Reads a file that the user named, up to [`SizeLimit::FILE`]. An ordinary one is read anew each time, and a piped one
/// gives what it first did.
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let read_anew = || SizeLimit::FILE.read(File::open(path)?);
    let is_descriptor = ["/dev/stdin", "/dev/fd", "/proc/self"].iter().any(|it| path.starts_with(it));
    if !is_descriptor && path.is_file() {
        return read_anew();
    }
    let mut read = READ.lock();
    if let Some((_, content)) = read.0.iter().find(|(known, _)| known == path) {
        return Ok(content.clone());
    }
    let content = read_anew()?;
    read.0.push((path.into(), content.clone()));
    Ok(content)
}

impl PipedFiles {
    /// Those that this process has read.
    pub fn read_so_far() -> Self {
        READ.lock().clone()
    }

    /// Makes [`read_file`] give what another process has read.
    pub fn adopt(self) {
        *READ.lock() = self;
    }
}
