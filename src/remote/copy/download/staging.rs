//! The private folder where a download is kept until it has been verified.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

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
        let opened = Self::open_in(&destination.base, prefix, identity).or_else(|error| {
            // Files in a closed folder can still be written in place.
            Self::open_in(&std::env::temp_dir(), prefix, identity).map_err(|_| error)
        });
        opened.with_context(|| format!("can't write in {}", destination.base.display()))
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
            made.map_err(|it| skipped.add(&entry.place, it)).is_ok()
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

    pub fn record(&self, Range { start, end }: Range<u64>) -> io::Result<()> {
        if !self.keeps_journal {
            return Ok(());
        }
        os::append_privately(&self.folder.join(JOURNAL))?.write_all(format!("{start} {end}\n").as_bytes())
    }

    /// Empties the journal, which must not claim files that have left the tree.
    pub fn forget_ranges(&self) -> io::Result<()> {
        File::create(self.folder.join(JOURNAL)).map(drop)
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
            match LockFile::acquire(&folder.join(LOCK)) {
                Ok(None) => {}
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                lock => return Ok(Self { folder, lock: lock.ok().flatten().into(), keeps_journal: true }),
            }
        }
    }

    /// Locks each staging folder in `parent` that is ours, and that no process is using.
    fn abandoned_in(parent: &Path, prefix: &str) -> impl Iterator<Item = Self> {
        let is_ours = |it: FileStatus| it.is_ours() && !it.is_link && it.file_type() == FileType::Folder;
        let paths = fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path());
        let ours = paths
            .filter(move |path| name_starts_with(path, prefix) && FileStatus::of(path).is_ok_and(is_ours));
        ours.filter_map(|folder| {
            let lock = LockFile::acquire(&folder.join(LOCK)).ok().flatten()?;
            Some(Self { folder, lock: Some(lock).into(), keeps_journal: true })
        })
    }

    /// Two folders whose names are one here are merged.
    fn make_folder(&self, folder: &ListedEntry) -> io::Result<()> {
        let path = self.path_of(folder);
        if path.is_dir() { Ok(()) } else { folder.mode.with(Mode::OWNER_ALL).make_folder(&path) }
    }

    /// Fails if the name is taken. Two names on the target may be one here, if they differ only in case.
    fn make_file(&self, file: &RemoteFile) -> io::Result<()> {
        let path = self.path_of(&file.measured.entry);
        let mut made = File::create_new(&path)?;
        let filled = match &file.content {
            RemoteContent::Fetched(bytes) => made.write_all(bytes),
            _ => made.set_len(file.measured.entry.size),
        };
        filled.or_else(|error| fs::remove_file(&path).and(Err(error)))
    }

    fn remove(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if entry.file_name() != LOCK {
                remove_tree(&entry.path())?;
            }
        }
        *self.lock.lock().unwrap_or_else(PoisonError::into_inner) = None;
        // Another copy may have locked it since, and then removes it.
        let _ = fs::remove_dir(&self.folder);
        Ok(())
    }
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
    fs::read_dir(path)?.try_for_each(|entry| remove_tree(&entry?.path()))?;
    fs::remove_dir(path)
}
