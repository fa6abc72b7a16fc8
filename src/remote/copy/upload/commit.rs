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
use crate::remote::copy::plan::{DENIED, MODE_NOT_SET, Placement, Plan, reminder};
use crate::remote::copy::request::{BATCH, ShellRequest};
use crate::remote::copy::shell::{RemoteShell, ShellReply};
use crate::remote::copy::skipped::Skipped;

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
        for (file, step) in &self.plan.files {
            copied.add(file);
            if let Placement::Create { mode } | Placement::CreateInFolder { mode } = *step {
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
            requests.push(ShellRequest::all(batch.iter().map(|folder| {
                // Only a folder that may be written can be moved.
                let mode =
                    if folder.place == top.place { folder.mode.with(Mode::OWNER_ALL) } else { folder.mode };
                stamp(&self.staging.path_of(&folder.place), mode, folder)
            })));
        }
        self.shell.call_all(requests).await?;
        let publish = self.staging.command("publish").args([&top.place, &self.staging.base]);
        let publish = publish.args([top.mode.to_string(), top.mode.symbolic(), top.unix_time().to_string()]);
        self.shell.call_all([publish, self.staging.discard.clone()]).await?;
        Ok(copied)
    }

    /// Gives each entry its place in a folder that exists.
    async fn merge(&self) -> Result<Copied, Failure> {
        self.make_folders().await?;
        let copied = self.place_files().await?;
        self.shell.call(self.staging.discard.clone()).await?;

        let finish = |folder: &ListedEntry| {
            let remove =
                reminder(folder).map(|place| ShellRequest::new("rm -f").arg(self.staging.base.join(place)));
            ShellRequest::all(remove.into_iter().chain([stamp(&self.path_of(folder), folder.mode, folder)]))
        };
        let stamp_all = |batch: &[ListedEntry]| {
            ShellRequest::new("persist").and(ShellRequest::all(batch.iter().map(finish)))
        };
        for (batch, reply) in self.shell.call_in_batches(&self.plan.stamped_folders, stamp_all).await? {
            self.skip_if_failed(&batch[0], &reply);
        }
        Ok(copied)
    }

    async fn make_folders(&self) -> Result<(), Failure> {
        // A failure shows again when the folder gets its final mode.
        self.shell.call_in_batches(&self.plan.changed_folders, |batch| self.set_working_modes(batch)).await?;
        let make = |batch: &[ListedEntry]| {
            let reminders = batch.iter().filter_map(reminder);
            let notes = reminders.map(|place| ShellRequest::new("note").arg(self.staging.base.join(place)));
            let folders = make_folders(&self.staging.base, batch, |folder| folder.mode);
            // A default access list overrides the umask, and a later run would keep the mode that this gave.
            let modes = self.set_working_modes(batch);
            ShellRequest::all([ShellRequest::new("persist"), folders].into_iter().chain(notes).chain([modes]))
        };
        for (batch, reply) in self.shell.call_in_batches(&self.plan.new_folders, make).await? {
            self.skip_if_failed(&batch[0], &reply);
        }
        Ok(())
    }

    /// The request that gives folders their modes, but leaves them open to their owner.
    fn set_working_modes(&self, folders: &[ListedEntry]) -> ShellRequest {
        ShellRequest::all(folders.chunk_by(|a, b| a.mode == b.mode).map(|alike| {
            let mode = alike[0].mode.with(Mode::OWNER_ALL);
            ShellRequest::new(&format!("set_mode {mode} {}", mode.symbolic()))
                .args(alike.iter().map(|it| self.path_of(it)))
        }))
    }

    /// Renames files in batches. Those of a batch that fails are then taken one by one, with those written in place.
    async fn place_files(&self) -> Result<Copied, Failure> {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for (file, step) in &self.plan.files {
            alike.entry((file.entry.place.parent(), *step)).or_default().push(file);
        }
        let mut singles = Vec::new();
        let mut batches = Vec::new();
        let mut changes = Vec::new();
        for (&(_, step), files) in &alike {
            for batch in files.chunks(BATCH) {
                match self.rename(batch, step) {
                    Some(request) => {
                        batches.push((batch, step));
                        changes.push(self.change(batch, request));
                    }
                    None => singles.extend(batch.iter().map(|&file| (file, step))),
                }
            }
        }
        let mut copied = Copied::default();
        for ((batch, step), reply) in batches.into_iter().zip(change::make(self.shell, changes).await?) {
            match reply.errors {
                None => batch.iter().for_each(|file| copied.add(file)),
                Some(_) => singles.extend(batch.iter().map(|&file| (file, step))),
            }
        }
        let changes = singles.iter().map(|&(file, step)| self.change(&[file], self.place_alone(file, step)));
        let replies = change::make(self.shell, changes.collect()).await?;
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

    /// The request that renames some files of one folder, if their step is a rename.
    fn rename(&self, files: &[&Measured], step: Placement) -> Option<ShellRequest> {
        let mut requests = Vec::new();
        match step {
            Placement::Create { mode } => requests.extend(self.set_mode(mode, files)),
            // It must be read to be copied.
            Placement::CreateInFolder { mode } => {
                requests.extend(self.set_mode(mode.with(Mode::OWNER_READ), files))
            }
            Placement::Replace { mode, owner } => {
                let chown = format!("chown {}:{}", owner.user, owner.group);
                requests.push(self.staging.in_tree(&chown, files.iter().map(|file| &file.entry)));
                requests.extend(self.set_mode(mode, files));
            }
            Placement::Overwrite | Placement::Compare => return None,
        }
        let folder = files[0].entry.place.parent();
        let function = match step {
            _ if folder.is_empty() && self.staging.is_in_base() => "rename",
            Placement::CreateInFolder { .. } => "deliver cp",
            _ => "deliver mv",
        };
        let rename = ShellRequest::new(function)
            .args([self.staging.path_of(&folder), self.staging.base.join(&folder)]);
        requests.push(rename.args(files.iter().map(|file| file.entry.place.name().dotted())));
        // A default access list may have narrowed the copy's mode, and under -p it must not.
        if let Placement::CreateInFolder { mode } = step {
            requests.push(
                ShellRequest::new(&format!("chmod {mode}"))
                    .args(files.iter().map(|it| self.path_of(&it.entry))),
            );
        }
        Some(ShellRequest::all(requests))
    }

    /// The request that gives one file its place, whether or not a failed batch has done so already.
    fn place_alone(&self, file: &Measured, step: Placement) -> ShellRequest {
        let path = self.path_of(&file.entry);
        let digest = file.digest.to_string();
        let holds = ShellRequest::new("holds").arg(&path).arg(&digest);
        let request = match step {
            Placement::Create { .. } | Placement::CreateInFolder { .. } => {
                return holds.or(self.rename(&[file], step).unwrap_or_default());
            }
            Placement::Replace { .. } | Placement::Overwrite => {
                let staged = self.staging.path_of(&file.entry.place);
                let overwrite = ShellRequest::new("overwrite")
                    .arg(staged)
                    .arg(&path)
                    .arg(&digest)
                    .arg(&self.staging.folder);
                let write = match self.rename(&[file], step) {
                    Some(rename) => holds.or(rename.in_subshell()).or(overwrite),
                    None => overwrite,
                };
                write.and(ShellRequest::new(&format!("try_touch {}", file.entry.unix_time())).arg(&path))
            }
            Placement::Compare => holds.or(ShellRequest::new("fail").arg(DENIED)),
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
        let has_it =
            |file: &&Measured| self.is_unpacked && mode_in_archive(&file.entry, self.plan.modes) == mode;
        let entries = files.iter().map(|file| &file.entry);
        (!files.iter().all(has_it)).then(|| self.staging.in_tree(&format!("chmod {mode}"), entries))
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

fn stamp(path: &BytePath, mode: Mode, folder: &ListedEntry) -> ShellRequest {
    ShellRequest::new(&format!("stamp {mode} {} {}", mode.symbolic(), folder.unix_time())).arg(path)
}
