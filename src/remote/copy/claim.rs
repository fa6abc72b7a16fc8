//! What keeps a second run of `cp -r site www` from making `www/site`.
//!
//! That command means two things, depending on whether `www` exists. So a copy that makes `www` puts a file in it that
//! identifies the source, and removes the file only once all has been copied. `upload.sh` does that on the target.

use std::fs;
use std::io;
use std::path::Path;

use tracing::info;

use super::digest::Digest;
use super::listing::Listing;
use super::path::BytePath;
use crate::base::os::{FileStatus, FileType, Mode};
use crate::base::report::one_line;

pub const FILE_NAME: &str = ".ssm-partial-made";

/// A folder that a copy makes, or that an unfinished copy of the same source has made.
#[derive(Clone)]
pub struct FolderClaim<FolderPath> {
    pub folder: FolderPath,
    pub source: Digest,
}

/// What a claim holds for the listing of one source, if that is a folder. It is the same for `site` and `site/.`.
pub fn identify<Origin>(listing: &Listing<Origin>, absolute_path: &BytePath) -> Option<Digest> {
    if listing.folders.is_empty() {
        return None;
    }
    let names: Vec<_> = absolute_path.names_without_dots().collect();
    Some(Digest::of(&names.join(&b'/')))
}

/// Tells the user that the copy goes on in a folder that an earlier run made.
pub fn mention(folder: &BytePath) {
    info!("Completing {}, which an unfinished copy of this folder made.", one_line(&folder.to_string()));
}

/// Whether a local folder holds a claim that this user made for `source`.
pub fn stands(folder: &Path, source: Digest) -> bool {
    let file = folder.join(FILE_NAME);
    let Ok(status) = FileStatus::of(&file) else { return false };
    if !status.is_ours() || status.is_link || status.file_type() != FileType::Regular {
        return false;
    }
    fs::read_to_string(&file).is_ok_and(|content| content == source.to_string())
}

/// Removes the file, and leaves the folder's mode and time as they were.
pub fn withdraw(folder: &Path) -> io::Result<()> {
    let file = folder.join(FILE_NAME);
    let before = folder.metadata()?;
    let mode = Mode::of(&before);
    mode.with(Mode::OWNER_ALL).apply(folder)?;
    // Another copy may have completed the folder.
    let _ = fs::remove_file(file);
    filetime::set_file_mtime(folder, before.modified()?.into())?;
    mode.apply(folder)
}
