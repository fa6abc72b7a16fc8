//! Carrying out a plan on this machine.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::destination::{LocalDestination, local_path};
use super::overwrite::overwrite;
use super::staging::LocalStaging;
use crate::base::os::{Mode, Owner};
use crate::remote::copy::listing::{ListedEntry, Measured};
use crate::remote::copy::plan::{DENIED, FilePlacement, MODE_NOT_SET, Plan, reminder};
use crate::remote::copy::skipped::Skipped;
use crate::remote::copy::{Copied, claim};

/// The last stage of a download, in which the verified files take their places.
pub struct LocalCommit {
    pub destination: LocalDestination,
    pub staging: Arc<LocalStaging>,
    pub plan: Plan,
    pub skipped: Skipped,
}

impl LocalCommit {
    pub fn run(self) -> Result<Copied> {
        self.staging.forget_ranges()?;
        let copied = match self.plan.sole_new_folder() {
            Some(top) if self.staging.is_in(&self.destination.base) => {
                let published = self.publish(top);
                self.staging.discard()?;
                published?
            }
            _ => self.merge()?,
        };
        if let Some(claim) = &self.destination.claim
            && self.skipped.is_empty()
        {
            claim::withdraw(&claim.folder)
                .with_context(|| format!("can't finish {}", claim.folder.display()))?;
        }
        Ok(copied)
    }

    /// Finishes a new folder in the staging folder, and gives it its name in one step.
    fn publish(&self, top: &ListedEntry) -> Result<Copied> {
        let mut copied = Copied::default();
        for (file, placement) in &self.plan.files {
            copied.add(file);
            if let FilePlacement::Create { mode } | FilePlacement::CreateInFolder { mode } = *placement {
                stamp(&self.staging.path_of(&file.entry), mode, &file.entry)?;
            }
        }
        if let Some(claim) = &self.destination.claim
            && claim.folder != self.destination.base
        {
            fs::write(self.staging.path_of(top).join(claim::FILE_NAME), claim.source.to_string())?;
        }
        for folder in &self.plan.stamped_folders {
            // Only a folder that may be written can be moved.
            let mode =
                if folder.place == top.place { folder.mode.with(Mode::OWNER_ALL) } else { folder.mode };
            stamp(&self.staging.path_of(folder), mode, folder)?;
        }
        let path = self.destination.path_of(top);
        let unmade = || format!("can't make {}", path.display());
        fs::rename(self.staging.path_of(top), &path).with_context(unmade)?;
        stamp(&path, top.mode, top).with_context(unmade)?;
        Ok(copied)
    }

    /// Gives each entry its place in a folder that exists.
    fn merge(&self) -> Result<Copied> {
        self.make_folders();
        let copied = self.place_files();
        self.staging.discard()?;
        self.finish_folders();
        Ok(copied)
    }

    /// Opens the folders whose modes change, and makes the new ones.
    fn make_folders(&self) {
        for folder in &self.plan.changed_folders {
            // A failure shows again when the folder gets its final mode.
            let _ = folder.mode.with(Mode::OWNER_ALL).apply(&self.destination.path_of(folder));
        }
        for folder in &self.plan.new_folders {
            let path = self.destination.path_of(folder);
            if let Err(error) = folder.mode.with(Mode::OWNER_ALL).make_folder(&path)
                && !path.is_dir()
            {
                self.skipped.add(path.display(), error);
            }
            if let Some(place) = reminder(folder) {
                let _ = File::create(local_path(&self.destination.base, &place));
            }
        }
    }

    fn place_files(&self) -> Copied {
        let mut copied = Copied::default();
        for (file, placement) in &self.plan.files {
            let path = self.destination.path_of(&file.entry);
            match self.place(file, *placement, &path) {
                Ok(()) => copied.add(file),
                Err(error) => self.skipped.add(path.display(), format_args!("{error:#}")),
            }
        }
        copied
    }

    /// Removes the folders' reminders, and gives them their final modes and times.
    fn finish_folders(&self) {
        for folder in &self.plan.stamped_folders {
            let path = self.destination.path_of(folder);
            if let Some(place) = reminder(folder) {
                let _ = fs::remove_file(local_path(&self.destination.base, &place));
            }
            if let Err(error) = stamp(&path, folder.mode, folder) {
                self.skipped.add(path.display(), error);
            }
        }
    }

    fn place(&self, file: &Measured, placement: FilePlacement, path: &Path) -> Result<()> {
        let entry = &file.entry;
        let staged = self.staging.path_of(entry);
        match placement {
            FilePlacement::Create { mode } => return Ok(rename(&staged, path, mode, None, entry)?),
            FilePlacement::CreateInFolder { mode } => return Ok(deliver(&staged, path, mode, None, entry)?),
            FilePlacement::Replace { mode, owner } => {
                if rename(&staged, path, mode, Some(owner), entry).is_ok() {
                    return Ok(());
                }
                self.write_in_place(&staged, path, entry)?;
            }
            FilePlacement::Overwrite => self.write_in_place(&staged, path, entry)?,
            FilePlacement::Compare => ensure!(file.digest.is_of_file(path), DENIED),
        }
        if let Some(mode) = self.plan.modes.for_existing(entry) {
            mode.apply(path).context(MODE_NOT_SET)?;
        }
        Ok(())
    }

    fn write_in_place(&self, staged: &Path, path: &Path, file: &ListedEntry) -> Result<()> {
        overwrite(staged, path, &self.staging.folder)?;
        // Only a file's owner may set its time.
        let _ = set_time(path, file);
        Ok(())
    }
}

/// Gives a staged file its status and then its name, by way of a copy if that is on another disk.
fn rename(
    staged: &Path,
    path: &Path,
    mode: Mode,
    owner: Option<Owner>,
    file: &ListedEntry,
) -> io::Result<()> {
    finish(staged, mode, owner, file)?;
    match fs::rename(staged, path) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => deliver(staged, path, mode, owner, file),
        renamed => renamed,
    }
}

/// Copies a file into the folder of `path` and renames it there, so it inherits what new files in that folder do.
fn deliver(
    staged: &Path,
    path: &Path,
    mode: Mode,
    owner: Option<Owner>,
    file: &ListedEntry,
) -> io::Result<()> {
    // The file may have been given its final mode.
    Mode::OWNER_ALL.apply(staged)?;
    let mut copy =
        tempfile::Builder::new().prefix(".ssm-partial-").tempfile_in(path.parent().unwrap_or(path))?;
    io::copy(&mut File::open(staged)?, copy.as_file_mut())?;
    if owner.is_some() {
        copy.as_file().sync_data()?;
    }
    let copy = copy.into_temp_path();
    finish(&copy, mode, owner, file)?;
    Ok(copy.persist(path)?)
}

fn finish(path: &Path, mode: Mode, owner: Option<Owner>, file: &ListedEntry) -> io::Result<()> {
    if let Some(owner) = owner {
        owner.apply(path)?;
    }
    stamp(path, mode, file)
}

fn stamp(path: &Path, mode: Mode, entry: &ListedEntry) -> io::Result<()> {
    set_time(path, entry)?;
    mode.apply(path)
}

fn set_time(path: &Path, entry: &ListedEntry) -> io::Result<()> {
    filetime::set_file_mtime(path, entry.modified.into())
}
