//! What a copy is made of, whether it comes from here or from the target.

use std::time::{SystemTime, UNIX_EPOCH};

use super::digest::{Digest, Hasher};
use super::path::BytePath;
use crate::base::os::Mode;

/// The most that a file may hold if its size says nothing, as under `/proc`. Such a file is read once, into memory.
pub const MAX_UNSIZED_MIB: u64 = 32;

/// The folders and files of a copy. An `Origin` says where a file's content is.
pub struct Listing<Origin> {
    /// The folders, with each before those inside it.
    pub folders: Vec<ListedEntry>,
    pub files: Vec<(Origin, ListedEntry)>,
}

/// A file or a folder of a copy, with the status that its source has.
#[derive(Debug, Clone)]
pub struct ListedEntry {
    /// Where it goes, relative to the destination.
    pub place: BytePath,
    pub size: u64,
    pub mode: Mode,
    pub modified: SystemTime,
}

/// A file that has been read through. Its size is the number of bytes that were read.
#[derive(Debug, Clone)]
pub struct Measured {
    pub entry: ListedEntry,
    pub digest: Digest,
}

impl<Origin> Listing<Origin> {
    pub fn is_empty(&self) -> bool {
        self.folders.is_empty() && self.files.is_empty()
    }

    /// The size of all files together.
    pub fn size(&self) -> u64 {
        self.files.iter().map(|(_, file)| file.size).fold(0, u64::saturating_add)
    }

    /// Each entry, and whether it is a folder.
    pub fn entries(&self) -> impl Iterator<Item = (&ListedEntry, bool)> {
        let folders = self.folders.iter().map(|folder| (folder, true));
        let files = self.files.iter().map(|(_, file)| (file, false));
        folders.chain(files)
    }

    /// Makes the places relative to the folder that holds the destination, whose name is `name`.
    pub fn nest_in(&mut self, name: &BytePath) {
        for folder in &mut self.folders {
            folder.place = name.join(&folder.place);
        }
        for (_, file) in &mut self.files {
            file.place = name.join(&file.place);
        }
    }

    /// Drops the entry at `place`, and all that is in it.
    pub fn remove(&mut self, place: &BytePath) {
        let is_outside = |entry: &ListedEntry| !entry.place.starts_with(place);
        self.folders.retain(is_outside);
        self.files.retain(|(_, file)| is_outside(file));
    }
}

impl ListedEntry {
    /// Its time in seconds since 1970, which is the earliest that an archive can hold.
    pub fn unix_time(&self) -> u64 {
        self.modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
    }
}

/// A short name for a copy's data. Only a copy with the same one continues from what another has left.
/// An archive's `framing` is part of its data.
pub fn identity<'a>(
    folders: &[ListedEntry],
    files: impl IntoIterator<Item = &'a Measured>,
    framing: Option<Digest>,
) -> String {
    let mut hasher = Hasher::new();
    hasher.add(format!("{framing:?}").as_bytes());
    for folder in folders {
        hasher.add(format!(" {:?}", folder.place).as_bytes());
    }
    for file in files {
        hasher.add(format!(" {:?} {} {}", file.entry.place, file.entry.size, file.digest).as_bytes());
    }
    hasher.finish().to_string()[..16].to_owned()
}
