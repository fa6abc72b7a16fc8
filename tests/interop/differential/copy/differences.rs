//! What `cp` should leave: scp's result, but for the deliberate differences, which are all stated here.
//!
//! Each is either a change to scp's trees before it runs, or a correction of what it has left. All else is compared:
//! names, content, modes, owners, groups, times, links, and whether the copy failed. Only inode numbers are not,
//! because a file with one link may be replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::case::Case;
use super::scp::{Scp, spell};
use super::survey::{self, Item};
use super::tree::{set_mode, set_time};
use crate::differential::account::{READ, SEARCH, WRITE};
use crate::differential::site::scratch;
use crate::differential::snapshot::{Body, RECENT, Snapshot};

/// What the name of each folder of unfinished data has in it.
pub const PARTIAL: &str = ".ssm-partial";

/// The file that a copy with skipped entries leaves in a destination folder that it has made.
pub const CLAIM: &str = ".ssm-partial-made";

const SETGID: u32 = 0o2000;

pub struct Expected {
    pub tree: Snapshot,
    /// The paths whose times are not promised.
    pub any_time: BTreeSet<PathBuf>,
    pub succeeds: bool,
    /// The entries that `cp` must name as skipped.
    pub skipped: Vec<PathBuf>,
    /// The entries that scp was given.
    pub items: Vec<Item>,
    pub scp_stderr: String,
}

/// Works out the result of a case whose trees are at `source` and `destination`, and leaves those as they are.
///
/// Gives `None` for a case with no one right result, such as two names of one file that get different content.
pub fn expect(case: &Case, scp: &Scp, source: &Path, destination: &Path) -> Option<Expected> {
    let scratch = scratch();
    let judge = Judge {
        case,
        source,
        destination,
        scp_source: scratch.path().join("source"),
        scp_destination: scratch.path().join("destination"),
    };
    judge.expect(scp)
}

struct Judge<'a> {
    case: &'a Case,
    source: &'a Path,
    destination: &'a Path,
    scp_source: PathBuf,
    scp_destination: PathBuf,
}

/// Why scp is not shown an entry.
#[derive(PartialEq)]
enum Omission {
    /// `cp` names it, and exits 1.
    Skipped,
    Excluded,
    AlreadyThere,
}

impl Judge<'_> {
    fn expect(&self, scp: &Scp) -> Option<Expected> {
        let before = Snapshot::of(self.destination);
        let mut expected = Expected {
            tree: before.clone(),
            any_time: BTreeSet::new(),
            succeeds: false,
            skipped: Vec::new(),
            items: Vec::new(),
            scp_stderr: String::new(),
        };
        // Staging a copy in a folder changes that folder's time, even if nothing comes of it.
        let folders = before.0.iter().filter(|(_, entry)| entry.body == Body::Folder);
        expected.any_time.extend(folders.map(|(path, _)| path.clone()));

        // Several sources need a folder that exists, even if they come from one wildcard.
        let mut sources = survey::expand(self.case, self.source);
        if sources.len() > 1 && !self.goes_inside() {
            return Some(expected);
        }
        // A source that is given twice is copied once.
        let mut seen = BTreeSet::new();
        sources.retain(|source| seen.insert(source.as_os_str().to_owned()));
        let mut sources = self.open_up_dots(sources)?;

        self.case.source_tree.build(&self.scp_source, spell);
        self.case.destination_tree.build(&self.scp_destination, spell);
        self.drop_special_bits();
        self.omit_entries(&mut sources, &mut expected)?;
        self.lend_setgid_bits(&expected.items);
        if expected.items.iter().any(|item| self.is_closed_before_it_is_filled(item)) {
            return None;
        }
        let shielded = self.shield_dead_ends(&before);

        expected.succeeds = expected.skipped.is_empty();
        if !sources.is_empty() {
            let finished = scp.run(self.case, &sources, &self.scp_source, &self.scp_destination);
            expected.succeeds &= finished.code == Some(0);
            expected.scp_stderr = finished.stderr;
        }
        for item in &expected.items {
            self.correct_mode(item);
            self.restore_special_bits(item);
            self.correct_time(item, &mut expected.any_time);
        }
        expected.tree = self.read_result();
        for path in shielded {
            expected.tree.0.insert(path.clone(), before.0[&path].clone());
        }
        Some(expected)
    }

    /// `folder/.` means the folder's content, where scp refuses it.
    fn open_up_dots(&self, sources: Vec<PathBuf>) -> Option<Vec<PathBuf>> {
        let mut opened = Vec::new();
        for source in sources {
            if !source.as_os_str().as_bytes().ends_with(b"/.") {
                opened.push(source);
                continue;
            }
            let folder: PathBuf = source.components().collect();
            let items = survey::list(self.case, self.source, &folder, Path::new(""));
            let is_open = items[0].metadata.as_ref().is_some_and(|it| self.case.reader().may(SEARCH, it));
            // With no folder to copy, scp can't say what -p does to the one that takes the content.
            if !is_open || self.case.preserves || !self.case.is_recursive || items.iter().any(|it| it.is_loop)
            {
                return None;
            }
            if self.goes_inside() {
                let names = survey::names_in(&self.source.join(&folder));
                opened.extend(names.iter().map(|name| folder.join(name)));
            } else {
                opened.push(folder);
            }
        }
        Some(opened).filter(|opened| !opened.is_empty())
    }

    /// Setuid, setgid and sticky bits are never copied.
    fn drop_special_bits(&self) {
        for (path, entry) in Snapshot::of(&self.scp_source).0 {
            if entry.mode > 0o777 {
                set_mode(&self.scp_source.join(path), entry.mode & 0o777);
            }
        }
    }

    /// Says whether `cp` leaves out an entry that scp would copy. `earlier` are the entries that it takes before it.
    fn omission(&self, item: &Item, earlier: &[Item]) -> Option<Omission> {
        // scp has no --exclude.
        if self.case.excludes && item.source.iter().any(|name| name.as_bytes().ends_with(b".txt")) {
            return Some(Omission::Excluded);
        }
        // A link to a folder that holds it is skipped at once.
        if item.is_loop {
            return Some(Omission::Skipped);
        }
        // A folder that may be read but not entered is skipped, where scp makes an empty one that is closed too.
        let reader = self.case.reader();
        let is_closed = |it: &fs::Metadata| it.is_dir() && reader.may(READ, it) && !reader.may(SEARCH, it);
        if self.case.is_recursive && item.metadata.as_ref().is_some_and(is_closed) {
            return Some(Omission::Skipped);
        }
        // Of two files with one name, the first is copied.
        if item.is_file() && earlier.iter().any(|other| other.destination == item.destination) {
            return Some(Omission::Skipped);
        }
        // A file that may not be written, but already has the right content, is not a failure.
        let writer = self.case.writer();
        let place = self.destination.join(&item.destination);
        let is_locked =
            |old: fs::Metadata| old.is_file() && writer.may(READ, &old) && !writer.may(WRITE, &old);
        if item.is_file()
            && place.metadata().is_ok_and(is_locked)
            && self.is_in_reach(&place)
            && fs::read(&place).unwrap() == fs::read(self.source.join(&item.source)).unwrap()
        {
            return Some(Omission::AlreadyThere);
        }
        None
    }

    /// Nothing is written through a broken link or to a FIFO. In scp's tree each becomes a link to itself, which it
    /// fails on in the same way. Returns their paths.
    fn shield_dead_ends(&self, before: &Snapshot) -> Vec<PathBuf> {
        let mut shielded = Vec::new();
        for (path, entry) in &before.0 {
            if entry.body == Body::Special || self.destination.join(path).metadata().is_err() {
                let place = self.scp_destination.join(spell(path));
                fs::remove_file(&place).unwrap();
                symlink(place.file_name().unwrap(), &place).unwrap();
                shielded.push(path.clone());
            }
        }
        shielded
    }

    /// A new entry has exactly the source's mode, less the umask unless there is -p. A folder also inherits setgid.
    fn correct_mode(&self, item: &Item) {
        let Some(source) = &item.metadata else { return };
        let Some(copy) = self.scp_copy(item).filter(|_| self.is_new(item)) else { return };
        let umask = if self.case.preserves { 0 } else { self.case.writer().umask };
        let parent = copy.parent().unwrap().metadata().unwrap();
        let inherited = if source.is_dir() { parent.mode() & SETGID } else { 0 };
        set_mode(&copy, source.mode() & 0o777 & !umask | inherited);
    }

    /// What is made in a folder with the setgid bit inherits from it, even with -p. For that, scp's source needs the bit.
    fn lend_setgid_bits(&self, items: &[Item]) {
        for item in items.iter().filter(|item| self.case.preserves && item.is_folder()) {
            if self.destination.join(&item.destination).metadata().is_ok_and(|old| old.mode() & SETGID != 0) {
                let folder = self.scp_source.join(spell(&item.source));
                set_mode(&folder, folder.metadata().unwrap().mode() & 0o777 | SETGID);
            }
        }
    }

    /// With -p, a folder that exists gets its files before it becomes read-only. scp fails there, so it can't be the judge.
    fn is_closed_before_it_is_filled(&self, item: &Item) -> bool {
        let is_closed = item.metadata.as_ref().is_some_and(|it| it.is_dir() && it.mode() & 0o700 != 0o700);
        self.case.preserves && is_closed && !self.is_new(item) && !self.case.writer().is_root()
    }

    /// A folder that has the setgid or sticky bit keeps it, even with -p.
    fn restore_special_bits(&self, item: &Item) {
        let Ok(old) = self.destination.join(&item.destination).metadata() else { return };
        if let Some(copy) = self.scp_copy(item).filter(|copy| copy.is_dir()) {
            let rights = copy.metadata().unwrap().mode() & 0o777;
            // The kernel clears setgid when someone outside the folder's group changes its mode.
            let writer = self.case.writer();
            let is_changed = rights != old.mode() & 0o777 || rights & 0o700 != 0o700;
            let is_outsider = !writer.is_root() && !writer.is_in(old.gid()) && writer.controls(&old);
            let lost = if self.case.preserves && is_changed && is_outsider { SETGID } else { 0 };
            set_mode(&copy, rights | old.mode() & 0o7000 & !lost);
        }
    }

    /// Files, and folders that are new, keep their times without -p too. That is only tried on someone else's file.
    fn correct_time(&self, item: &Item, any_time: &mut BTreeSet<PathBuf>) {
        let Some(source) = &item.metadata else { return };
        let Some(copy) = self.scp_copy(item) else { return };
        let metadata = copy.metadata().unwrap();
        let path = spell(copy.strip_prefix(&self.scp_destination).unwrap());
        if self.case.preserves && metadata.is_dir() && metadata.mtime() == source.mtime() {
            any_time.remove(&path);
        }
        if metadata.mtime() < RECENT || (metadata.is_dir() && !self.is_new(item)) {
            return;
        }
        if self.case.writer().controls(&metadata) {
            set_time(&copy, source.mtime());
        } else {
            any_time.extend(self.names_of(&item.destination));
        }
    }
}

/// The means by which the differences are applied.
impl Judge<'_> {
    /// Takes every omission out of scp's sources, and lists the rest.
    fn omit_entries(&self, sources: &mut Vec<PathBuf>, expected: &mut Expected) -> Option<()> {
        let mut shown = Vec::new();
        let mut taken: Vec<Item> = Vec::new();
        let mut already_there = BTreeSet::new();
        for source in sources.drain(..) {
            let mut items = self.list(self.source, &source);
            // It is not said whether a source that is named outright can be excluded.
            if self.omission(&items[0], &taken) == Some(Omission::Excluded) {
                return None;
            }
            let mut omitted: Vec<PathBuf> = Vec::new();
            for item in items.drain(..) {
                if omitted.iter().any(|folder| item.source.starts_with(folder)) {
                    continue;
                }
                // Nor is it said what becomes of two entries with one name, unless both are files or both are folders.
                if let Some(other) = taken.iter().find(|other| other.destination == item.destination) {
                    let are_files = item.is_file() && other.is_file();
                    let modes =
                        [&item, other].map(|it| it.metadata.as_ref().map(|it| (it.mode(), it.mtime())));
                    let are_folders = item.is_folder() && other.is_folder();
                    let is_open = other.metadata.as_ref().is_some_and(|it| it.mode() & 0o700 == 0o700);
                    let merges = are_folders && is_open && (!self.case.preserves || modes[0] == modes[1]);
                    // The content of `folder/.` is listed after the sources that have names, wherever it stands.
                    let is_in_order = !self.case.sources.iter().any(|source| source.ends_with("/."));
                    if !is_in_order || (!are_files && !merges) {
                        return None;
                    }
                }
                let is_top = item.source == source;
                match self.omission(&item, &taken) {
                    None if is_top => shown.push(source.clone()),
                    None => {}
                    Some(omission) => {
                        omitted.push(item.source.clone());
                        if !is_top {
                            self.remove_from_scp_source(&item.source);
                        }
                        match omission {
                            Omission::Skipped => expected.skipped.push(item.source),
                            Omission::Excluded => {}
                            Omission::AlreadyThere => {
                                expected.any_time.extend(self.names_of(&item.destination));
                                already_there.insert(taken.len());
                                taken.push(item);
                            }
                        }
                        continue;
                    }
                }
                taken.push(item);
            }
        }
        self.require_one_name_each(&taken)?;
        // Whether -p changes the mode of a file that is not written is not said either.
        if self.case.preserves && !already_there.is_empty() {
            return None;
        }
        for (index, item) in taken.into_iter().enumerate() {
            if !already_there.contains(&index) {
                expected.items.push(item);
            }
        }
        *sources = shown;
        self.require_only_these_left(sources, &expected.items)?;
        // A folder that several sources merge into is made by the first.
        let mut seen = BTreeSet::new();
        expected.items.retain(|item| seen.insert(item.destination.clone()));
        Some(())
    }

    /// Gives `None` if two paths in the destination lead to one entry, so that the order would decide the result.
    fn require_one_name_each(&self, items: &[Item]) -> Option<()> {
        let mut by_place = BTreeMap::new();
        let mut by_inode = BTreeMap::new();
        for Item { destination, .. } in items {
            let place = self.destination.join(destination);
            let known = place.ancestors().find(|it| it.exists()).unwrap();
            let real = known.canonicalize().unwrap().join(place.strip_prefix(known).unwrap());
            if *by_place.entry(real).or_insert(destination) != destination {
                return None;
            }
            if let Ok(metadata) = place.metadata()
                && *by_inode.entry(metadata.ino()).or_insert(destination) != destination
            {
                return None;
            }
        }
        Some(())
    }

    /// Gives `None` if an entry that was taken out of scp's source was also reached by another way.
    fn require_only_these_left(&self, sources: &[PathBuf], items: &[Item]) -> Option<()> {
        let mut left = Vec::new();
        for source in sources {
            let listed = survey::list(self.case, &self.scp_source, &spell(source), Path::new(""));
            left.extend(listed.iter().map(|item| (spell(&item.source), item.metadata.is_some())));
        }
        let mut wanted: Vec<_> =
            items.iter().map(|item| (item.source.clone(), item.metadata.is_some())).collect();
        left.sort();
        wanted.sort();
        (left == wanted).then_some(())
    }

    fn remove_from_scp_source(&self, path: &Path) {
        let place = self.scp_source.join(spell(path));
        let Ok(metadata) = place.symlink_metadata() else { return };
        let folder = place.parent().unwrap().canonicalize().unwrap();
        let time = folder.metadata().unwrap().mtime();
        if metadata.is_dir() { fs::remove_dir_all(&place) } else { fs::remove_file(&place) }.unwrap();
        set_time(&folder, time);
    }

    fn list(&self, root: &Path, source: &Path) -> Vec<Item> {
        let mut destination: PathBuf = Path::new(&self.case.destination).components().collect();
        if self.goes_inside() {
            destination.push(source.file_name().unwrap());
        }
        survey::list(self.case, root, source, &destination)
    }

    fn goes_inside(&self) -> bool {
        self.destination.join(&self.case.destination).is_dir()
    }

    fn is_new(&self, item: &Item) -> bool {
        self.destination.join(&item.destination).symlink_metadata().is_err()
    }

    fn is_in_reach(&self, place: &Path) -> bool {
        let real = place.canonicalize().unwrap();
        let mut folders = real.ancestors().skip(1).chain(place.ancestors().skip(1));
        folders.all(|folder| self.case.writer().may(SEARCH, &folder.metadata().unwrap()))
    }

    /// The real path of what scp has left in the place of an item, if that is of the item's kind.
    fn scp_copy(&self, item: &Item) -> Option<PathBuf> {
        let copy = self.scp_destination.join(spell(&item.destination)).canonicalize().ok()?;
        (copy.is_dir() == item.is_folder()).then_some(copy)
    }

    /// Every real path of the file that was at `path` in the destination.
    fn names_of(&self, path: &Path) -> Vec<PathBuf> {
        let inode = self.destination.join(path).metadata().unwrap().ino();
        let mut names = self.case.destination_tree.paths();
        names.retain(|name| self.destination.join(name).symlink_metadata().unwrap().ino() == inode);
        names
    }

    fn read_result(&self) -> Snapshot {
        let mut result = BTreeMap::new();
        for (path, mut entry) in Snapshot::of(&self.scp_destination).0 {
            if let Body::Link(target) = &mut entry.body {
                *target = spell(target);
            }
            result.insert(spell(&path), entry);
        }
        Snapshot(result)
    }
}
