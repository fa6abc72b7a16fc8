//! The private folder where a download is kept until it has been verified.

use anyhow::{Context, Result};
use parking_lot::Mutex;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::destination::{LocalDestination, local_path};
use super::measure::{RemoteContent, RemoteFile};
use crate::base::os::{self, FileStatus, FileType, LockFile, Mode};
use crate::remote::copy::listing::{ListedEntry, Measured};
use crate::remote::copy::skipped::{CHANGED, Skipped};

const LOCK: &str = "lock";
/// The folder that holds the files, under the names that they will have.
const TREE: &str = "tree";
/// The list of the ranges that have arrived. It is only a hint, so nothing is synced for its sake.
const JOURNAL: &str = "journal";

/// A staging folder that this process has locked. Its name has the data's identity in it.
pub struct LocalStaging {
    pub folder: PathBuf,
    /// The lock, unless the disk has none or the folder has been removed.
    lock: Mutex<Option<LockFile>>,
    /// Whether the ranges are those of the identity, which they aren't once a file has been dropped.
    keeps_journal: bool,
}

impl LocalStaging {
    /// Takes over the folder that an earlier run left with the same data, or makes one. Other abandoned ones are removed.
    pub fn open(destination: &LocalDestination, identity: &str) -> Result<Self> {
        let prefix = &destination.staging_prefix;
        // A copy that was killed just after it had made the folder has left its own beside that.
        if let Some(parent) = &destination.parent {
            for old in Self::abandoned_in(parent, prefix) {
                let _ = old.remove();
            }
        }
        let error = match Self::open_in(&destination.base, prefix, identity) {
            Ok(staging) => return Ok(staging),
            Err(error) => error,
        };
        // Files in a closed folder can still be written in place.
        if let Ok(staging) = Self::open_in(&std::env::temp_dir(), prefix, identity) {
            return Ok(staging);
        }
        Err(error).with_context(|| format!("can't write in {}", destination.base.display()))
    }

    /// Makes the tree, with a file of the right size for each of `files`. One that can't be made is dropped.
    pub fn prepare(
        &mut self,
        folders: &mut Vec<ListedEntry>,
        files: &mut Vec<RemoteFile>,
        skipped: &Skipped,
    ) -> Result<()> {
        let is_intact = |file: &RemoteFile| self.path_of(&file.measured.entry).is_file();
        if !self.read_journal().is_empty() && files.iter().all(is_intact) {
            return Ok(());
        }
        let tree = self.folder.join(TREE);
        self.forget_ranges()?;
        remove_tree(&tree)?;
        Mode::OWNER_ALL.make_folder(&tree)?;

        let count = folders.len() + files.len();
        let is_made = |entry: &ListedEntry, made: io::Result<()>| {
            let Err(error) = made else { return true };
            skipped.add(&entry.place, error);
            false
        };
        folders.retain(|folder| is_made(folder, self.make_folder(folder)));
        files.retain(|file| is_made(&file.measured.entry, self.make_file(file)));
        self.keeps_journal = folders.len() + files.len() == count;
        Ok(())
    }

    pub fn is_in(&self, folder: &Path) -> bool {
        self.folder.parent() == Some(folder)
    }

    pub fn path_of(&self, entry: &ListedEntry) -> PathBuf {
        local_path(&self.folder.join(TREE), &entry.place)
    }

    pub fn read_journal(&self) -> Vec<u8> {
        fs::read(self.folder.join(JOURNAL)).unwrap_or_default()
    }

    /// Notes in the journal that a range has arrived.
    pub fn record(&self, Range { start, end }: Range<u64>) -> io::Result<()> {
        if !self.keeps_journal {
            return Ok(());
        }
        let mut journal = os::append_privately(&self.folder.join(JOURNAL))?;
        journal.write_all(format!("{start} {end}\n").as_bytes())
    }

    /// Empties the journal, which must not claim files that have left the tree.
    pub fn forget_ranges(&self) -> io::Result<()> {
        File::create(self.folder.join(JOURNAL))?;
        Ok(())
    }

    /// Returns the files that are the same as their sources, and removes the others.
    pub fn verify(&self, files: Vec<RemoteFile>, skipped: &Skipped) -> io::Result<Vec<Measured>> {
        let mut verified = Vec::with_capacity(files.len());
        for RemoteFile { path, measured, .. } in files {
            let staged = self.path_of(&measured.entry);
            if measured.digest.is_of_file(&staged) {
                verified.push(measured);
            } else {
                skipped.add(path, CHANGED);
                fs::remove_file(staged)?;
            }
        }
        Ok(verified)
    }

    pub fn discard(&self) -> Result<()> {
        self.remove().with_context(|| format!("can't remove {}", self.folder.display()))
    }

    fn open_in(parent: &Path, prefix: &str, identity: &str) -> io::Result<Self> {
        let own_prefix = format!("{prefix}-{identity}-");
        let mut continued = None;
        for old in Self::abandoned_in(parent, prefix) {
            if continued.is_none() && name_starts_with(&old.folder, &own_prefix) {
                continued = Some(old);
            } else {
                let _ = old.remove();
            }
        }
        if let Some(staging) = continued {
            return Ok(staging);
        }
        // Another copy may take a new folder for abandoned, in the moment before it is locked.
        loop {
            let folder = parent.join(format!("{own_prefix}{:08x}", fastrand::u32(..)));
            Mode::OWNER_ALL.make_folder(&folder)?;
            let lock = match LockFile::acquire(&folder.join(LOCK)) {
                Ok(Some(lock)) => Some(lock),
                Ok(None) => continue,
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                // Not every disk has locks.
                Err(_) => None,
            };
            return Ok(Self::new(folder, lock));
        }
    }

    fn new(folder: PathBuf, lock: Option<LockFile>) -> Self {
        Self { folder, lock: Mutex::new(lock), keeps_journal: true }
    }

    /// Locks each staging folder in `parent` that is ours, and that no process is using.
    fn abandoned_in(parent: &Path, prefix: &str) -> Vec<Self> {
        let mut abandoned = Vec::new();
        let Ok(entries) = fs::read_dir(parent) else { return abandoned };
        for entry in entries.flatten() {
            let folder = entry.path();
            if name_starts_with(&folder, prefix)
                && is_own_folder(&folder)
                && let Ok(Some(lock)) = LockFile::acquire(&folder.join(LOCK))
            {
                abandoned.push(Self::new(folder, Some(lock)));
            }
        }
        abandoned
    }

    /// Makes a folder in the tree. Two folders whose names are one here are merged.
    fn make_folder(&self, folder: &ListedEntry) -> io::Result<()> {
        let path = self.path_of(folder);
        if path.is_dir() { Ok(()) } else { folder.mode.with(Mode::OWNER_ALL).make_folder(&path) }
    }

    /// Makes a file in the tree, unless its name is taken. Two names that differ only in case may be one here.
    fn make_file(&self, file: &RemoteFile) -> io::Result<()> {
        let path = self.path_of(&file.measured.entry);
        let mut made = File::create_new(&path)?;
        let filled = match &file.content {
            RemoteContent::Fetched(bytes) => made.write_all(bytes),
            _ => made.set_len(file.measured.entry.size),
        };
        if filled.is_err() {
            fs::remove_file(&path)?;
        }
        filled
    }

    fn remove(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if entry.file_name() != LOCK {
                remove_tree(&entry.path())?;
            }
        }
        *self.lock.lock() = None;
        // Another copy may have locked it since, and then removes it.
        let _ = fs::remove_dir(&self.folder);
        Ok(())
    }
}

/// Whether `path` is a folder of this user's, and not a link to one.
fn is_own_folder(path: &Path) -> bool {
    let Ok(status) = FileStatus::of(path) else { return false };
    status.is_ours() && !status.is_link && status.file_type() == FileType::Folder
}

fn name_starts_with(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// Removes a file or a folder if it is there, even if folders in it are read-only.
fn remove_tree(path: &Path) -> io::Result<()> {
    let Ok(metadata) = path.symlink_metadata() else { return Ok(()) };
    if !metadata.is_dir() {
        return fs::remove_file(path);
    }
    // Not every disk has modes.
    let _ = Mode::OWNER_ALL.apply(path);
    for entry in fs::read_dir(path)? {
        remove_tree(&entry?.path())?;
    }
    fs::remove_dir(path)
}
