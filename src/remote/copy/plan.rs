//! How each entry of a copy takes its place, so that what exists there is kept as scp keeps it.
//!
//! scp writes in place, which keeps everything about a file but can leave half of it. A rename is safer, so it is used
//! wherever the new file can be made the same as the old. Both directions follow the plan that is made here.

use std::collections::{HashMap, HashSet};

use super::listing::{ListedEntry, Listing, Measured};
use super::path::BytePath;
use super::skipped::Skipped;
use crate::base::os::{FileStatus, FileType, Mode, Owner};

/// Why an entry whose place may not be written is skipped.
pub const DENIED: &str = "Permission denied, or its disk is read-only";
/// What comes before the reason that a file kept its own mode under `-p`.
pub const MODE_NOT_SET: &str = "it has the new content, but its mode can't be set";
/// The name of a [`reminder`].
pub const REMINDER_NAME: &str = ".ssm-partial-open";

/// What is at the destination.
pub struct Survey {
    /// The folder that places are relative to, as it is shown to the user.
    pub base: BytePath,
    /// The status of each place that is taken. The empty place is the base itself.
    pub existing: HashMap<BytePath, FileStatus>,
}

/// The staging folder that holds the verified files.
pub struct StagedIn {
    pub status: FileStatus,
    /// Whether it is in the base, so that its files have inherited what new ones there do.
    pub is_in_base: bool,
}

/// Which mode an entry gets.
#[derive(Clone, Copy)]
pub enum Modes {
    /// What exists keeps its own, and what is new has the source's, less this umask.
    Masked(Mode),
    /// Everything has the source's.
    Preserved,
}

/// What a commit does with each entry that has been verified.
pub struct Plan {
    pub modes: Modes,
    /// The folders to make, with each before those inside it, and with the modes that they end with.
    pub new_folders: Vec<ListedEntry>,
    /// The folders that exist and get another mode, outermost first. They get it at the start, but open to their owner.
    pub changed_folders: Vec<ListedEntry>,
    /// Both kinds of folder, innermost first. They get their final modes and their times at the end.
    pub stamped_folders: Vec<ListedEntry>,
    pub files: Vec<(Measured, FilePlacement)>,
}

/// How a verified file takes its place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FilePlacement {
    /// Rename it to a name that is free.
    Create { mode: Mode },
    /// The same, but copy it into its folder first, because that gives new files another group or access list.
    CreateInFolder { mode: Mode },
    /// Give it this mode and owner, and rename it over the old file. If that fails, overwrite.
    Replace { mode: Mode, owner: Owner },
    /// Write it into the old file.
    Overwrite,
    /// Check that the old file, which may not be written, has the same content already.
    Compare,
}

impl Modes {
    pub fn for_new(self, entry: &ListedEntry) -> Mode {
        match self {
            Self::Masked(umask) => entry.mode.without(umask),
            Self::Preserved => entry.mode,
        }
    }

    /// The mode to give what exists, unless it keeps its own.
    pub fn for_existing(self, entry: &ListedEntry) -> Option<Mode> {
        match self {
            Self::Masked(_) => None,
            Self::Preserved => Some(entry.mode),
        }
    }
}

/// The places to survey for [`Survey::screen`].
pub fn top_level_places<Origin>(listing: &Listing<Origin>) -> Vec<BytePath> {
    let mut places = Vec::new();
    for (entry, _) in listing.entries() {
        if entry.place.is_top_level() {
            places.push(entry.place.clone());
        }
    }
    places.push(BytePath::default());
    places
}

/// The places to survey for [`Survey::plan`].
pub fn places(folders: &[ListedEntry], files: &[Measured]) -> Vec<BytePath> {
    let mut places = Vec::new();
    places.extend(folders.iter().map(|folder| folder.place.clone()));
    places.extend(files.iter().map(|file| file.entry.place.clone()));
    places.extend(folders.iter().filter_map(reminder));
    places.push(BytePath::default());
    places
}

/// The place of the file that a new folder holds while it is open to its owner, if its own mode is not. By that, a
/// later run knows to give it its mode.
pub fn reminder(folder: &ListedEntry) -> Option<BytePath> {
    let is_open_to_owner = folder.mode.with(Mode::OWNER_ALL) == folder.mode;
    if is_open_to_owner {
        return None;
    }
    Some(folder.place.join(REMINDER_NAME))
}

impl Survey {
    /// Skips the top-level entries that can't be copied, which is worth knowing before their data travels.
    pub fn screen<Origin>(&self, listing: &mut Listing<Origin>, preserves_modes: bool, skipped: &Skipped) {
        let may_open_base = preserves_modes && listing.folders.iter().any(|folder| folder.place.is_empty());
        if may_open_base {
            return;
        }
        let mut refused = Vec::new();
        for (entry, is_folder) in listing.entries() {
            if entry.place.is_top_level()
                && let Some(reason) = self.refusal(entry, is_folder)
            {
                skipped.add(self.base.join(&entry.place), reason);
                refused.push(entry.place.clone());
            }
        }
        for place in &refused {
            listing.remove(place);
        }
    }

    /// Plans a copy. What can't take its place is skipped, with all that is in it.
    pub fn plan(
        mut self,
        folders: &[ListedEntry],
        files: Vec<Measured>,
        modes: Modes,
        staged_in: &StagedIn,
        skipped: &Skipped,
    ) -> Plan {
        let mut plan = Plan {
            modes,
            new_folders: Vec::new(),
            changed_folders: Vec::new(),
            stamped_folders: Vec::new(),
            files: Vec::new(),
        };
        if let Modes::Preserved = modes {
            self.open_own_folders(folders, staged_in.status.owner.user);
        }
        let mut refused = HashSet::new();
        for folder in folders {
            if !self.admit(folder, true, &mut refused, skipped) {
                continue;
            }
            let stamped = ListedEntry { mode: self.new_mode(folder, modes), ..folder.clone() };
            let was_left_open = reminder(folder).is_some_and(|place| self.existing.contains_key(&place));
            if !self.existing.contains_key(&folder.place) {
                plan.new_folders.push(stamped.clone());
            } else if was_left_open || modes.for_existing(folder).is_some() {
                plan.changed_folders.push(stamped.clone());
            } else {
                continue;
            }
            plan.stamped_folders.push(stamped);
        }
        plan.stamped_folders.reverse();
        for file in files {
            if self.admit(&file.entry, false, &mut refused, skipped) {
                let placement = self.placement(&file.entry, modes, staged_in);
                plan.files.push((file, placement));
            }
        }
        plan
    }

    /// Says whether an entry can take its place, and otherwise adds it to `refused`. Only the outermost of the refused
    /// entries is reported as skipped.
    fn admit(
        &self,
        entry: &ListedEntry,
        is_folder: bool,
        refused: &mut HashSet<BytePath>,
        skipped: &Skipped,
    ) -> bool {
        if !refused.contains(&entry.place.parent()) {
            let Some(reason) = self.refusal(entry, is_folder) else { return true };
            skipped.add(self.base.join(&entry.place), reason);
        }
        refused.insert(entry.place.clone());
        false
    }

    /// Takes the read-only folders of `user` to be writable, as they will be until they get their sources' modes.
    fn open_own_folders(&mut self, folders: &[ListedEntry], user: u32) {
        for folder in folders {
            if let Some(status) = self.existing.get_mut(&folder.place)
                && status.owner.user == user
                && status.mode().with(Mode::OWNER_SEARCH) == status.mode()
            {
                status.is_writable = true;
            }
        }
    }

    /// Why an entry can't take its place, if it can't.
    fn refusal(&self, entry: &ListedEntry, is_folder: bool) -> Option<&'static str> {
        let Some(old) = self.existing.get(&entry.place) else {
            return match self.existing.get(&entry.place.parent()) {
                Some(folder) if !folder.is_writable => Some(DENIED),
                _ => None,
            };
        };
        match old.file_type() {
            FileType::Link => Some("it is a link that leads nowhere"),
            FileType::Folder if is_folder => None,
            _ if is_folder => Some("it is not a folder"),
            FileType::Regular if old.is_writable || old.size == entry.size => None,
            FileType::Regular => Some(DENIED),
            _ => Some("it is not a regular file"),
        }
    }

    /// Chooses how a file that has been admitted takes its place.
    fn placement(&self, file: &ListedEntry, modes: Modes, staged_in: &StagedIn) -> FilePlacement {
        let staging = &staged_in.status;
        let folder = self.nearest_folder(&file.place).unwrap_or(staging);
        let has_acls = folder.has_acl || staging.has_acl;
        let Some(old) = self.existing.get(&file.place) else {
            let mode = self.new_mode(file, modes);
            let is_alike = !has_acls && folder.inherited_group() == staging.inherited_group();
            let is_beside = staged_in.is_in_base && file.place.is_top_level();
            return if is_alike || is_beside {
                FilePlacement::Create { mode }
            } else {
                FilePlacement::CreateInFolder { mode }
            };
        };
        if !old.is_writable {
            return FilePlacement::Compare;
        }
        let has_other_names = old.is_link || old.hard_links > 1;
        let has_other_rights = has_acls || old.has_acl || old.has_special_bits();
        // The kernel has its own rules for writing to a file that someone else has put in a shared folder.
        let may_be_planted = folder.is_sticky() && old.owner.user != staging.owner.user;
        if has_other_names || has_other_rights || may_be_planted || !folder.is_writable {
            return FilePlacement::Overwrite;
        }
        FilePlacement::Replace { mode: modes.for_existing(file).unwrap_or(old.mode()), owner: old.owner }
    }

    /// The mode of a new entry. A default access list narrows it as the umask does.
    fn new_mode(&self, entry: &ListedEntry, modes: Modes) -> Mode {
        let mode = modes.for_new(entry);
        if let Modes::Masked(_) = modes
            && let Some(folder) = self.nearest_folder(&entry.place)
            && let Some(rights) = folder.default_rights
        {
            return mode.without(rights.complement());
        }
        mode
    }

    /// The innermost folder around `place` that exists. New folders inherit from it.
    fn nearest_folder(&self, place: &BytePath) -> Option<&FileStatus> {
        let parent = place.parent();
        match self.existing.get(&parent) {
            None if !parent.is_empty() => self.nearest_folder(&parent),
            status => status,
        }
    }
}

impl Plan {
    /// The folder that holds all the rest, if that is new. It can then take its name in one step.
    pub fn sole_new_folder(&self) -> Option<&ListedEntry> {
        let top = self.new_folders.first()?;
        let is_inside = |entry: &ListedEntry| entry.place.starts_with(&top.place);
        let holds_all_folders = self.stamped_folders.iter().all(is_inside);
        let holds_all_files = self.files.iter().all(|(file, _)| is_inside(&file.entry));
        if top.place.is_top_level() && holds_all_folders && holds_all_files { Some(top) } else { None }
    }
}
