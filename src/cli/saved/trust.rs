//! The found files that the user has vouched for, each only with the content that it had then.

use std::path::{Path, PathBuf};
use std::{fs, io};

use aws_lc_rs::digest::{SHA256, digest};

use super::source::place_of;
use crate::base::os::{self, Access};

/// What the user has said of a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Trust {
    Trusted,
    /// It was trusted, and has been edited since.
    Changed,
    Never,
}

pub fn of(path: &Path, text: &str) -> Trust {
    match record_path(path).and_then(fs::read) {
        Ok(recorded) if recorded == hash(text.as_bytes()).as_bytes() => Trust::Trusted,
        Ok(_) => Trust::Changed,
        Err(_) => Trust::Never,
    }
}

pub fn grant(path: &Path, text: &str) -> io::Result<()> {
    os::write_atomically(&record_path(path)?, hash(text.as_bytes()).as_bytes(), Access::Private)
}

pub fn revoke(path: &Path) -> io::Result<()> {
    match fs::remove_file(record_path(path)?) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// Returns where a file's digest is kept.
fn record_path(path: &Path) -> io::Result<PathBuf> {
    let state =
        os::Folder::State.ours().ok_or_else(|| io::Error::other("neither HOME nor XDG_STATE_HOME is set"))?;
    let place = place_of(path)?;
    Ok(state.join("trusted").join(hash(place.as_os_str().as_encoded_bytes())))
}

fn hash(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}
