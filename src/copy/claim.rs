//! What keeps a second run of `cp -r site www` from making `www/site`.
//!
//! That command means two things, depending on whether `www` exists. So a copy that makes `www` first writes the
//! source's name in a file beside it, and removes the file only once all has been copied.

use std::fs;
use std::path::PathBuf;

use tracing::info;

use super::path::BytePath;
use crate::os::{self, Access, FileStatus, FileType};
use crate::report::one_line;

/// The file that says which source an unfinished copy has made a folder from.
#[derive(Clone)]
pub struct Claim<Path> {
    pub file: Path,
    pub source_name: BytePath,
}

/// A claim on this machine. `upload.sh` does the same on the target.
impl Claim<PathBuf> {
    pub fn stands(&self) -> bool {
        let is_ours = |it: FileStatus| it.is_ours() && !it.is_link && it.file_type() == FileType::Regular;
        FileStatus::of(&self.file).is_ok_and(is_ours)
            && fs::read(&self.file).is_ok_and(|name| name == self.source_name.as_ref())
    }

    /// Writes the file, unless its name is another user's.
    pub fn make(&self) {
        let _ = os::write_atomically(&self.file, self.source_name.as_ref(), Access::Private);
    }

    pub fn withdraw(&self) {
        let _ = fs::remove_file(&self.file);
    }
}

/// The name of the claim on `folder`.
pub fn file_name(folder: &BytePath) -> String {
    format!("{}-made", folder.staging_prefix())
}

pub fn mention(folder: &BytePath) {
    info!("Completing {}, which an unfinished copy of this folder made.", one_line(&folder.to_string()));
}
