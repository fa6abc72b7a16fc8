//! Listing the sources of a copy, one level of folders at a time. Links are followed, as scp follows them.
//!
//! The caller reads the folders, here or on the target, and this decides what is copied.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::time::SystemTime;

use super::listing::{ListedEntry, Listing};
use super::path::BytePath;
use super::plan::REMINDER_NAME;
use super::skipped::Skipped;
use super::{CopyOptions, claim};
use crate::base::failure::{Failure, Kind};
use crate::base::os::{FileType, Mode};

/// A listing that is being made.
pub struct Walk<'a, Origin> {
    options: &'a CopyOptions,
    skipped: &'a Skipped,
    /// Whether there is only one source, which then is the destination itself and not an entry of it.
    has_one_source: bool,
    listing: Listing<Origin>,
    /// What each place is taken by, and whether that is a folder.
    taken: HashMap<BytePath, (Origin, bool)>,
    unread: Vec<SourceFolder<Origin>>,
    /// The places of the folders that could not be read.
    unreadable: HashSet<BytePath>,
}

/// What a path leads to.
#[derive(Clone)]
pub struct SourceStatus {
    pub file_type: FileType,
    pub size: u64,
    pub mode: Mode,
    pub modified: SystemTime,
    /// A folder's path with no links in it. One that is not a link needs none, since that follows from its parent's.
    pub real_path: Option<BytePath>,
}

/// A folder of a source, whose entries are to be [added](Walk::add_entry).
pub struct SourceFolder<Origin> {
    pub origin: Origin,
    position: Position,
}

/// Where in its source an entry is.
struct Position {
    source_name: BytePath,
    path: BytePath,
    /// The real paths of the folders that lead to it.
    ancestors: Vec<BytePath>,
}

impl<'a, Origin: Clone + Display + Into<BytePath>> Walk<'a, Origin> {
    pub fn new(source_count: usize, options: &'a CopyOptions, skipped: &'a Skipped) -> Self {
        Self {
            options,
            skipped,
            has_one_source: source_count == 1,
            listing: Listing { folders: Vec::new(), files: Vec::new() },
            taken: HashMap::new(),
            unread: Vec::new(),
            unreadable: HashSet::new(),
        }
    }

    /// Adds a source. Its name is empty if only its content is copied, as for `folder/.`.
    pub fn add_source(
        &mut self,
        origin: Origin,
        name: BytePath,
        found: Result<SourceStatus, String>,
    ) -> Result<(), Failure> {
        let lacks_flag = !self.options.recursive && found.as_ref().is_ok_and(SourceStatus::is_folder);
        if lacks_flag && self.has_one_source {
            return Err(Kind::Usage.because("it is a folder").hint("pass -r to copy it"));
        }
        let found = if lacks_flag { Err("it is a folder, which only -r copies".into()) } else { found };
        let position = Position { source_name: name, path: BytePath::default(), ancestors: Vec::new() };
        self.add(origin, position, found);
        Ok(())
    }

    /// Takes the folders that have been found since the last call.
    pub fn take_unread(&mut self) -> Vec<SourceFolder<Origin>> {
        std::mem::take(&mut self.unread)
    }

    /// Adds what has been found in a folder under this name.
    pub fn add_entry(
        &mut self,
        folder: &SourceFolder<Origin>,
        origin: Origin,
        name: &[u8],
        found: Result<SourceStatus, String>,
    ) {
        // What an unfinished copy has noted in a folder is true only there.
        if [claim::FILE_NAME, REMINDER_NAME].iter().any(|it| it.as_bytes() == name) {
            return;
        }
        let position = Position {
            source_name: folder.position.source_name.clone(),
            path: folder.position.path.join(name),
            ancestors: folder.position.ancestors.clone(),
        };
        self.add(origin, position, found);
    }

    /// Notes that a folder can't be read, or not all of it.
    pub fn skip_folder(&mut self, folder: &SourceFolder<Origin>, reason: impl Display) {
        self.skipped.add(&folder.origin, reason);
        self.unreadable.insert(self.place_of(&folder.position));
    }

    /// Returns the listing. An unreadable folder is left out unless something is in it, or its mode would be copied.
    pub fn finish(mut self) -> Listing<Origin> {
        for place in self.taken.keys().filter(|place| !place.is_empty()) {
            self.unreadable.remove(&place.parent());
        }
        self.listing.folders.retain(|folder| !self.unreadable.contains(&folder.place));
        self.listing
    }

    fn place_of(&self, position: &Position) -> BytePath {
        if self.has_one_source { position.path.clone() } else { position.source_name.join(&position.path) }
    }

    fn add(&mut self, origin: Origin, mut position: Position, found: Result<SourceStatus, String>) {
        let is_folder = found.as_ref().is_ok_and(SourceStatus::is_folder);
        if self.is_excluded(&position, is_folder) {
            return;
        }
        let found = match found {
            Ok(found) => found,
            Err(reason) => {
                self.skipped.add(origin, reason);
                return;
            }
        };
        if is_folder {
            let real_path = found.real_path.unwrap_or_else(|| position.path_in_real_parent());
            if position.ancestors.iter().any(|ancestor| ancestor.starts_with(&real_path)) {
                self.skipped.add(origin, "it leads back to a folder that holds it");
                return;
            }
            position.ancestors.push(real_path);
        } else if found.file_type != FileType::Regular {
            self.skipped.add(origin, "it is neither a regular file nor a folder");
            return;
        }
        let place = self.place_of(&position);
        let entry = ListedEntry { place, size: found.size, mode: found.mode, modified: found.modified };
        if self.take_place(&origin, entry, is_folder) && is_folder {
            self.unread.push(SourceFolder { origin, position });
        }
    }

    fn is_excluded(&self, position: &Position, is_folder: bool) -> bool {
        let exclusions = &self.options.exclusions;
        exclusions.iter().any(|it| it.matches(&position.source_name, &position.path, is_folder))
    }

    /// Lists an entry unless its place is taken, and says whether it is to be copied. Two folders are merged.
    fn take_place(&mut self, origin: &Origin, entry: ListedEntry, is_folder: bool) -> bool {
        if let Some((other, other_is_folder)) = self.taken.get(&entry.place) {
            let other_path: BytePath = other.clone().into();
            if other_path.is_same_as(&origin.clone().into()) {
                return false;
            }
            if is_folder && *other_is_folder {
                return true;
            }
            self.skipped.add(origin, format_args!("{other} goes to the same place"));
            return false;
        }
        self.taken.insert(entry.place.clone(), (origin.clone(), is_folder));
        if is_folder {
            self.listing.folders.push(entry);
        } else {
            self.listing.files.push((origin.clone(), entry));
        }
        true
    }
}

impl Position {
    /// The real path of an entry that is not a link.
    fn path_in_real_parent(&self) -> BytePath {
        match self.ancestors.last() {
            Some(parent) => parent.join(self.path.name()),
            None => BytePath::default(),
        }
    }
}

impl SourceStatus {
    fn is_folder(&self) -> bool {
        self.file_type == FileType::Folder
    }
}
