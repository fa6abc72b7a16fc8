//! Carrying out a plan on the target.

use std::collections::BTreeMap;

use super::change::{self, Change};
use super::parcel::mode_in_archive;
use super::staging::{RemoteStaging, make_folders};
use crate::base::failure::Failure;
use crate::base::os::Mode;
use crate::remote::copy::Copied;
use crate::remote::copy::claim::{self, FolderClaim};
use crate::remote::copy::listing::{ListedEntry, Measured};
use crate::remote::copy::path::BytePath;
use crate::remote::copy::plan::{DENIED, FilePlacement, MODE_NOT_SET, Plan, reminder};
use crate::remote::copy::request::{BATCH, ShellRequest};
use crate::remote::copy::shell::{RemoteShell, ShellReply};
use crate::remote::copy::skipped::Skipped;

/// The last stage of an upload, in which the verified files take their places.
pub struct RemoteCommit<'a> {
    pub shell: &'a RemoteShell,
    pub staging: &'a RemoteStaging,
    pub plan: &'a Plan,
    pub skipped: &'a Skipped,
    /// Whether the files came in an archive, which gave them their modes.
    pub is_unpacked: bool,
}

impl RemoteCommit<'_> {
    pub async fn run(&self, claim: Option<&FolderClaim<BytePath>>) -> Result<Copied, Failure> {
        match self.plan.sole_new_folder() {
            Some(top) if self.staging.is_in_base() => self.publish(top, claim).await,
            _ => self.merge().await,
        }
    }

    /// Finishes a new folder in the staging folder, and gives it its name in one step.
    async fn publish(
        &self,
        top: &ListedEntry,
        claim: Option<&FolderClaim<BytePath>>,
    ) -> Result<Copied, Failure> {
        let mut copied = Copied::default();
        let mut by_mode = BTreeMap::<_, Vec<_>>::new();
        for (file, placement) in &self.plan.files {
            copied.add(file);
            if let FilePlacement::Create { mode } | FilePlacement::CreateInFolder { mode } = *placement {
                by_mode.entry(mode).or_default().push(file);
            }
        }
        let mut requests = Vec::new();
        if let Some(claim) = claim
            && claim.folder != self.staging.base
        {
            let file = self.staging.path_of(&top.place).join(claim::FILE_NAME);
            requests.push(ShellRequest::new("note").arg(file).arg(claim.source.to_string()));
        }
        for (mode, files) in by_mode {
            requests.extend(files.chunks(BATCH).filter_map(|batch| self.set_mode(mode, batch)));
        }
        for batch in self.plan.stamped_folders.chunks(BATCH) {
            let stamps = batch.iter().map(|folder| self.stamp_staged(folder, top));
            requests.push(ShellRequest::all(stamps));
        }
        self.shell.call_all(requests).await?;
        let publish = self
            .staging
            .command("publish")
            .arg(&top.place)
            .arg(&self.staging.base)
            .arg(top.mode.to_string())
            .arg(top.mode.symbolic())
            .arg(top.unix_time().to_string());
        self.shell.call_all([publish, self.staging.discard.clone()]).await?;
        Ok(copied)
    }

    /// The request that gives a staged folder its mode and time. The top one stays open, or it could not be moved.
    fn stamp_staged(&self, folder: &ListedEntry, top: &ListedEntry) -> ShellRequest {
        let mode = if folder.place == top.place { folder.mode.with(Mode::OWNER_ALL) } else { folder.mode };
        stamp(&self.staging.path_of(&folder.place), mode, folder)
    }

    /// Gives each entry its place in a folder that exists.
    async fn merge(&self) -> Result<Copied, Failure> {
        self.make_folders().await?;
        let copied = self.place_files().await?;
        self.shell.call(self.staging.discard.clone()).await?;

        let finish = |batch: &[ListedEntry]| self.finish_folders(batch);
        for (batch, reply) in self.shell.call_in_batches(&self.plan.stamped_folders, finish).await? {
            self.skip_if_failed(&batch[0], &reply);
        }
        Ok(copied)
    }

    /// Opens the folders whose modes change, and makes the new ones.
    async fn make_folders(&self) -> Result<(), Failure> {
        // A failure shows again when the folder gets its final mode.
        let open = |batch: &[ListedEntry]| self.set_working_modes(batch);
        self.shell.call_in_batches(&self.plan.changed_folders, open).await?;
        let make = |batch: &[ListedEntry]| self.make_new_folders(batch);
        for (batch, reply) in self.shell.call_in_batches(&self.plan.new_folders, make).await? {
            self.skip_if_failed(&batch[0], &reply);
        }
        Ok(())
    }

    /// The request that makes folders, with a reminder in each that is to be closed later.
    fn make_new_folders(&self, folders: &[ListedEntry]) -> ShellRequest {
        let mut requests = vec![ShellRequest::new("persist")];
        requests.push(make_folders(&self.staging.base, folders, |folder| folder.mode));
        for place in folders.iter().filter_map(reminder) {
            requests.push(ShellRequest::new("note").arg(self.staging.base.join(place)));
        }
        // A default access list overrides the umask, and a later run would keep the mode that this gave.
        requests.push(self.set_working_modes(folders));
        ShellRequest::all(requests)
    }

    /// The request that removes folders' reminders, and gives them their final modes and times.
    fn finish_folders(&self, folders: &[ListedEntry]) -> ShellRequest {
        let mut requests = vec![ShellRequest::new("persist")];
        for folder in folders {
            if let Some(place) = reminder(folder) {
                requests.push(ShellRequest::new("rm -f").arg(self.staging.base.join(place)));
            }
            requests.push(stamp(&self.path_of(folder), folder.mode, folder));
        }
        ShellRequest::all(requests)
    }

    /// The request that gives folders their modes, but leaves them open to their owner.
    fn set_working_modes(&self, folders: &[ListedEntry]) -> ShellRequest {
        let mut requests = Vec::new();
        for alike in folders.chunk_by(|a, b| a.mode == b.mode) {
            let mode = alike[0].mode.with(Mode::OWNER_ALL);
            let paths = alike.iter().map(|folder| self.path_of(folder));
            requests.push(ShellRequest::new(&format!("set_mode {mode} {}", mode.symbolic())).args(paths));
        }
        ShellRequest::all(requests)
    }

    /// Renames files in batches. Those of a batch that fails are then taken one by one, with those written in place.
    async fn place_files(&self) -> Result<Copied, Failure> {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for (file, placement) in &self.plan.files {
            alike.entry((file.entry.place.parent(), *placement)).or_default().push(file);
        }
        let mut singles = Vec::new();
        let mut batches = Vec::new();
        let mut changes = Vec::new();
        for (&(_, placement), files) in &alike {
            for batch in files.chunks(BATCH) {
                match self.rename(batch, placement) {
                    Some(request) => {
                        batches.push((batch, placement));
                        changes.push(self.change(batch, request));
                    }
                    None => singles.extend(batch.iter().map(|&file| (file, placement))),
                }
            }
        }
        let mut copied = Copied::default();
        let replies = change::make(self.shell, changes).await?;
        for ((batch, placement), reply) in batches.into_iter().zip(replies) {
            for &file in batch {
                if reply.errors.is_none() {
                    copied.add(file);
                } else {
                    singles.push((file, placement));
                }
            }
        }

        let mut changes = Vec::with_capacity(singles.len());
        for &(file, placement) in &singles {
            changes.push(self.change(&[file], self.place_alone(file, placement)));
        }
        let replies = change::make(self.shell, changes).await?;
        for ((file, _), reply) in singles.into_iter().zip(replies) {
            self.skip_if_failed(&file.entry, &reply);
            if reply.errors.is_none() {
                copied.add(file);
            }
        }
        Ok(copied)
    }

    /// Describes a request that writes some files of one folder.
    fn change(&self, files: &[&Measured], request: ShellRequest) -> Change {
        Change {
            folder: self.staging.base.join(files[0].entry.place.parent()),
            names: files.iter().map(|file| file.entry.place.name().dotted()).collect(),
            bytes: files.iter().map(|file| file.entry.size).sum(),
            request,
        }
    }

    /// The request that renames some files of one folder, if that is how they take their places.
    fn rename(&self, files: &[&Measured], placement: FilePlacement) -> Option<ShellRequest> {
        let mut requests = Vec::new();
        match placement {
            FilePlacement::Create { mode } => requests.extend(self.set_mode(mode, files)),
            // It must be read to be copied.
            FilePlacement::CreateInFolder { mode } => {
                requests.extend(self.set_mode(mode.with(Mode::OWNER_READ), files))
            }
            FilePlacement::Replace { mode, owner } => {
                let chown = format!("chown {}:{}", owner.user, owner.group);
                requests.push(self.staging.in_tree(&chown, files.iter().map(|file| &file.entry)));
                requests.extend(self.set_mode(mode, files));
            }
            FilePlacement::Overwrite | FilePlacement::Compare => return None,
        }
        let folder = files[0].entry.place.parent();
        let function = match placement {
            _ if folder.is_empty() && self.staging.is_in_base() => "rename",
            FilePlacement::CreateInFolder { .. } => "deliver cp",
            _ => "deliver mv",
        };
        let from = self.staging.path_of(&folder);
        let to = self.staging.base.join(&folder);
        let names = files.iter().map(|file| file.entry.place.name().dotted());
        requests.push(ShellRequest::new(function).arg(from).arg(to).args(names));
        // A default access list may have narrowed the copy's mode, and under -p it must not.
        if let FilePlacement::CreateInFolder { mode } = placement {
            let paths = files.iter().map(|file| self.path_of(&file.entry));
            requests.push(ShellRequest::new(&format!("chmod {mode}")).args(paths));
        }
        Some(ShellRequest::all(requests))
    }

    /// The request that gives one file its place, whether or not a failed batch has done so already.
    fn place_alone(&self, file: &Measured, placement: FilePlacement) -> ShellRequest {
        let path = self.path_of(&file.entry);
        let digest = file.digest.to_string();
        let holds = ShellRequest::new("holds").arg(&path).arg(&digest);
        let request = match placement {
            FilePlacement::Create { .. } | FilePlacement::CreateInFolder { .. } => {
                return holds.or(self.rename(&[file], placement).unwrap_or_default());
            }
            FilePlacement::Replace { .. } | FilePlacement::Overwrite => {
                let staged = self.staging.path_of(&file.entry.place);
                let overwrite = ShellRequest::new("overwrite")
                    .arg(staged)
                    .arg(&path)
                    .arg(&digest)
                    .arg(&self.staging.folder);
                let write = match self.rename(&[file], placement) {
                    Some(rename) => holds.or(rename.in_subshell()).or(overwrite),
                    None => overwrite,
                };
                write.and(ShellRequest::new(&format!("try_touch {}", file.entry.unix_time())).arg(&path))
            }
            FilePlacement::Compare => holds.or(ShellRequest::new("fail").arg(DENIED)),
        };
        match self.plan.modes.for_existing(&file.entry) {
            Some(mode) => {
                let chmod = ShellRequest::new(&format!("chmod {mode}")).arg(&path);
                request.and(chmod.or(ShellRequest::new("fail").arg(MODE_NOT_SET)))
            }
            None => request,
        }
    }

    /// The request that gives staged files a mode, unless they have it.
    fn set_mode(&self, mode: Mode, files: &[&Measured]) -> Option<ShellRequest> {
        let has_it = |file: &&Measured| mode_in_archive(&file.entry, self.plan.modes) == mode;
        if self.is_unpacked && files.iter().all(has_it) {
            return None;
        }
        let entries = files.iter().map(|file| &file.entry);
        Some(self.staging.in_tree(&format!("chmod {mode}"), entries))
    }

    fn skip_if_failed(&self, entry: &ListedEntry, reply: &ShellReply) {
        if let Some(reason) = reply.reason() {
            self.skipped.add(self.path_of(entry), reason);
        }
    }

    fn path_of(&self, entry: &ListedEntry) -> BytePath {
        self.staging.base.join(&entry.place)
    }
}

/// The request that gives the folder at `path` this mode, and its source's time.
fn stamp(path: &BytePath, mode: Mode, folder: &ListedEntry) -> ShellRequest {
    ShellRequest::new(&format!("stamp {mode} {} {}", mode.symbolic(), folder.unix_time())).arg(path)
}
