//! The folder on the target where an upload is kept until it has been verified. `upload.sh` describes what is in it.

use super::destination::RemoteDestination;
use crate::base::failure::Failure;
use crate::base::os::Mode;
use crate::remote::copy::digest::Digest;
use crate::remote::copy::listing::{ListedEntry, Measured};
use crate::remote::copy::path::BytePath;
use crate::remote::copy::plan::Modes;
use crate::remote::copy::request::{BATCH, ShellRequest};
use crate::remote::copy::shell::{RemoteShell, malformed};
use crate::remote::copy::skipped::{CHANGED, Skipped};

/// A staging folder that this run has made on the target.
pub struct RemoteStaging {
    pub folder: BytePath,
    /// The folder that the copy's entries are made in. The staging folder is in it, unless it is closed.
    pub base: BytePath,
    /// The request that removes it, along with any that earlier copies to the same place have left.
    pub discard: ShellRequest,
}

impl RemoteStaging {
    /// Makes the folder, and returns it with the journal of what earlier runs had sent of the same data.
    pub async fn open(
        shell: &RemoteShell,
        destination: &RemoteDestination,
        identity: &str,
    ) -> Result<(Self, Vec<u8>), Failure> {
        let base = destination.base();
        let prefix = destination.root.staging_prefix();
        let output = shell.call(ShellRequest::new("stage").arg(&base).arg(&prefix).arg(identity)).await?;
        let end = memchr::memchr(0, &output).ok_or_else(malformed)?;
        let folder = BytePath::new(&output[..end]);
        let journal = output[end + 1..].to_vec();
        let beside_own = folder.parent().join(&prefix);
        // A copy that made the destination had its folder beside that.
        let beside_destination = destination.root.parent().join(&prefix);
        let discard = ShellRequest::new("discard").arg(&folder).arg(beside_own).arg(beside_destination);
        Ok((Self { folder, base, discard }, journal))
    }

    pub fn is_in_base(&self) -> bool {
        self.folder.parent().names().eq(self.base.names())
    }

    /// Where the entry for `place` is kept.
    pub fn path_of(&self, place: &BytePath) -> BytePath {
        self.folder.join("tree").join(place)
    }

    /// Verifies a file that was sent as it is, and puts it in the tree. Until then, another run can continue from it.
    pub async fn verify_file(
        &self,
        shell: &RemoteShell,
        file: Measured,
        skipped: &Skipped,
    ) -> Result<Vec<Measured>, Failure> {
        let data = self.folder.join("sealed/data");
        let hash = ShellRequest::new("digests").arg(&data);
        let output =
            shell.call(ShellRequest::all([self.command("seal"), self.command("isolate"), hash])).await?;
        let digest = Digest::parse(String::from_utf8_lossy(&output).trim())?;
        if digest != file.digest {
            skipped.add(self.base.join(&file.entry.place), CHANGED);
            return Ok(Vec::new());
        }
        let staged = self.path_of(&file.entry.place);
        let touch = ShellRequest::new(&format!("touch -d @{}", file.entry.unix_time())).arg(&staged);
        shell.call(ShellRequest::new("mv").arg(&data).arg(&staged).and(touch)).await?;
        Ok(vec![file])
    }

    /// Unpacks an archive into the tree, and returns the files there that are the same as their sources.
    pub async fn verify_archive(
        &self,
        shell: &RemoteShell,
        folders: &[ListedEntry],
        files: Vec<Measured>,
        modes: Modes,
        skipped: &Skipped,
    ) -> Result<Vec<Measured>, Failure> {
        let mut requests = vec![self.command("seal")];
        let tree = self.path_of(&BytePath::default());
        for batch in folders.chunks(BATCH) {
            requests.push(make_folders(&tree, batch, |folder| modes.for_new(folder)));
        }
        if !files.is_empty() {
            requests.push(self.command("unpack"));
        }
        shell.call_all(requests).await?;

        let hash = |batch: &[Measured]| self.in_tree("digests", batch.iter().map(|file| &file.entry));
        let mut verified = Vec::with_capacity(files.len());
        let mut removals = Vec::new();
        for (batch, reply) in shell.call_in_batches(&files, hash).await? {
            let mut lines = reply.lines();
            for file in batch {
                let digest = lines.next().and_then(|line| Digest::parse(line).ok());
                if digest == Some(file.digest) {
                    verified.push(file.clone());
                } else {
                    skipped.add(self.base.join(&file.entry.place), reply.reason().unwrap_or(CHANGED));
                    removals.push(self.in_tree("rm -f", [&file.entry]));
                }
            }
        }
        shell.call_all(removals).await?;
        Ok(verified)
    }

    /// Runs a command on entries of the tree.
    pub fn in_tree<'a>(
        &self,
        command: &str,
        entries: impl IntoIterator<Item = &'a ListedEntry>,
    ) -> ShellRequest {
        let enter = ShellRequest::new("cd").arg(self.path_of(&BytePath::default()));
        let places = entries.into_iter().map(|entry| entry.place.dotted());
        enter.and(ShellRequest::new(command).args(places))
    }

    /// The request that calls a function of the script with the folder as its first argument.
    pub fn command(&self, function: &str) -> ShellRequest {
        ShellRequest::new(function).arg(&self.folder)
    }
}

/// The request that makes folders under `root`. Each has its mode from the start, but is open to its owner.
pub fn make_folders(
    root: &BytePath,
    folders: &[ListedEntry],
    mode_of: impl Fn(&ListedEntry) -> Mode,
) -> ShellRequest {
    let mut requests = vec![ShellRequest::new("cd").arg(root)];
    for alike in folders.chunk_by(|a, b| mode_of(a) == mode_of(b)) {
        let umask = mode_of(&alike[0]).with(Mode::OWNER_ALL).complement();
        let places = alike.iter().map(|folder| folder.place.dotted());
        requests.push(ShellRequest::new(&format!("umask {umask} && mkdir -p")).args(places));
    }
    ShellRequest::all(requests)
}
