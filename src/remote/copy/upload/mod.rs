//! A copy to the target.

mod change;
mod commit;
mod content;
mod destination;
mod parcel;
mod source;
mod staging;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use tokio::time::timeout;
use tracing::warn;

use super::claim;
use super::listing::{ListedEntry, Listing, Measured, identity};
use super::path::BytePath;
use super::plan::{self, Modes, Plan, StagedIn};
use super::request::ShellRequest;
use super::shell::{Program, RemoteShell, malformed};
use super::workers::Workers;
use super::{Copied, CopyJob, CopyPhase, Unfinished, without_tilde};
use crate::base::failure::Kind;
use crate::base::os::{self, Mode};
use crate::base::progress::while_connecting;
use crate::remote::CommandLauncher;
use commit::RemoteCommit;
use content::LocalContent;
use destination::{RemoteDestination, When, survey};
use parcel::{Parcel, UploadPayload};
use staging::RemoteStaging;

const BODY: &str = include_str!("upload.sh");
/// How long a copy that is complete waits for its claim to be removed. Nothing stops it by then.
const WITHDRAW_TIME: Duration = Duration::from_secs(10);

/// What is uploaded, as far as that decides where it goes.
enum Sources {
    /// One file or folder.
    One {
        /// The name that its copy has in a folder. `folder/.` has none.
        name: BytePath,
        absolute_path: BytePath,
    },
    Several,
    Stdin,
}

/// An upload whose sources have been listed.
struct Upload<'a> {
    job: &'a CopyJob,
    workers: Workers<'a>,
    sources: Sources,
}

/// The entries that are to be sent, and where they go.
struct Prepared {
    destination: RemoteDestination,
    folders: Vec<ListedEntry>,
    files: Vec<Measured>,
    /// The content of each of `files`.
    contents: Vec<LocalContent>,
}

/// Uploads local files and folders.
pub async fn files(
    job: &CopyJob,
    launcher: &CommandLauncher,
    paths: &[PathBuf],
    destination: &str,
) -> Result<Copied> {
    let sources = match paths {
        [path] => {
            let absolute_path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
            Sources::One {
                name: BytePath::from(path.as_path()).name(),
                absolute_path: BytePath::from(absolute_path.as_path()),
            }
        }
        _ => Sources::Several,
    };
    let paths = paths.to_vec();
    let options = job.options.clone();
    let skipped = job.skipped.clone();
    let listing = os::off_thread(move || source::list(&paths, &options, &skipped)).await?;
    if listing.is_empty() {
        return Ok(Copied::default());
    }
    run(job, launcher, sources, listing, destination).await
}

/// Uploads stdin as one file.
pub async fn stdin(job: &CopyJob, launcher: &CommandLauncher, destination: &str) -> Result<Copied> {
    let (content, size) = LocalContent::from_stdin().await?;
    let entry = ListedEntry {
        place: BytePath::default(),
        size,
        mode: Mode::ALL_READ_WRITE,
        modified: SystemTime::now(),
    };
    let listing = Listing { folders: Vec::new(), files: vec![(content, entry)] };
    run(job, launcher, Sources::Stdin, listing, destination).await
}

async fn run(
    job: &CopyJob,
    launcher: &CommandLauncher,
    sources: Sources,
    listing: Listing<LocalContent>,
    destination: &str,
) -> Result<Copied> {
    let program = Program { body: BODY, paths: vec![destination.into()] };
    let workers = Workers::new(launcher, &program, job.options.max_sessions);
    let mut upload = Upload { job, workers, sources };
    let copied = upload.run(listing, without_tilde(destination)).await?;
    upload.workers.finish().await;
    Ok(copied)
}

impl Upload<'_> {
    async fn run(&mut self, listing: Listing<LocalContent>, path: &str) -> Result<Copied> {
        while_connecting("Connecting", self.workers.grow_for(listing.size())).await?;
        let shell = while_connecting("Connecting", self.workers.take()).await?;
        let preparing = self.workers.meanwhile(prepare(self.job, &shell, &self.sources, listing, path));
        let Prepared { destination, folders, files, contents } =
            while_connecting("Hashing the source", preparing).await?;
        if folders.is_empty() && files.is_empty() {
            self.workers.put_back(shell);
            return Ok(Copied::default());
        }

        let modes = self.job.options.modes(destination.umask);
        let parcel = pack(&folders, &files, contents, modes)?;
        let is_archive = parcel.framing.is_some();
        if is_archive {
            self.workers.meanwhile(shell.call(ShellRequest::new("need tar cp"))).await?;
        }
        let identity = identity(&folders, &files, parcel.framing);
        let opening = RemoteStaging::open(&shell, &destination, &identity);
        let (staging, journal) = self.workers.meanwhile(opening).await?;
        self.workers.put_back(shell);
        let unfinished = Unfinished::in_folder(format_args!("{} on the target", staging.folder));
        let payload = UploadPayload { parcel, staging: staging.folder.clone() };
        self.workers.transfer(Arc::new(payload), &journal).await?;

        let shell = self.workers.take().await?;
        let verifying = async {
            let verified = match &files[..] {
                [file] if !is_archive => staging.verify_file(&shell, file.clone(), &self.job.skipped).await?,
                _ => staging.verify_archive(&shell, &folders, files, modes, &self.job.skipped).await?,
            };
            self.plan(&shell, &staging, &folders, verified, modes).await
        };
        let plan = while_connecting("Verifying", verifying).await?;

        unfinished.forget();
        self.job.phase.set(CopyPhase::CommittingOnTarget);
        let skipped = &self.job.skipped;
        let commit =
            RemoteCommit { shell: &shell, staging: &staging, plan: &plan, skipped, is_unpacked: is_archive };
        let copied = while_connecting("Finishing", commit.run(destination.claim.as_ref())).await?;
        self.job.phase.set(CopyPhase::Done);
        if let Some(claim) = &destination.claim
            && skipped.is_empty()
        {
            withdraw_claim(&shell, &claim.folder).await;
        }
        self.workers.put_back(shell);
        Ok(copied)
    }

    /// Looks at the destination as it is now, which may be long after the copy began.
    async fn plan(
        &self,
        shell: &RemoteShell,
        staging: &RemoteStaging,
        folders: &[ListedEntry],
        files: Vec<Measured>,
        modes: Modes,
    ) -> Result<Plan> {
        let (mut top_level, inner): (Vec<_>, Vec<_>) =
            plan::places(folders, &files).into_iter().partition(BytePath::is_top_level);
        top_level.push(staging.folder.clone());
        let mut found = survey(shell, When::Late, &staging.base, &top_level).await?;
        let status = found.existing.remove(&staging.folder).ok_or_else(malformed)?;
        if found.existing.keys().any(|place| !place.is_empty()) {
            found.existing.extend(survey(shell, When::Late, &staging.base, &inner).await?.existing);
        }
        let staged_in = StagedIn { status, is_in_base: staging.is_in_base() };
        Ok(found.plan(folders, files, modes, &staged_in, &self.job.skipped))
    }
}

/// Finds the destination, skips what it is sure to refuse, and hashes the other files.
async fn prepare(
    job: &CopyJob,
    shell: &RemoteShell,
    sources: &Sources,
    mut listing: Listing<LocalContent>,
    path: &str,
) -> Result<Prepared> {
    let destination = locate(shell, sources, &mut listing, path).await?;
    let top_level = plan::top_level_places(&listing);
    let found = survey(shell, When::Early, &destination.base(), &top_level).await?;
    found.screen(&mut listing, job.options.preserves_modes, &job.skipped);

    let Listing { folders, files } = listing;
    let skipped = job.skipped.clone();
    let measuring = os::off_thread(move || content::measure(files, &skipped));
    let (contents, files) = shell.keeping_alive(measuring).await;
    Ok(Prepared { destination, folders, files, contents })
}

/// Removes the claim from a folder that is complete. The copy has succeeded even if that fails.
async fn withdraw_claim(shell: &RemoteShell, folder: &BytePath) {
    let request = ShellRequest::new("withdraw").arg(folder).arg(claim::FILE_NAME);
    let outcome = timeout(WITHDRAW_TIME, shell.call(request)).await;
    if !matches!(outcome, Ok(Ok(_))) {
        warn!("{} may be left in the copy, and can be deleted", claim::FILE_NAME);
    }
}

/// Finds the destination, and makes the listing's places relative to its base.
async fn locate(
    shell: &RemoteShell,
    sources: &Sources,
    listing: &mut Listing<LocalContent>,
    path: &str,
) -> Result<RemoteDestination> {
    // A slash at the end asks for a folder, which a folder's copy is anyway.
    let trimmed = path.trim_end_matches('/');
    let path = BytePath::new(if listing.folders.is_empty() || trimmed.is_empty() { path } else { trimmed });
    let destination = match sources {
        Sources::One { name, absolute_path } => {
            let source = claim::identify(listing, absolute_path);
            RemoteDestination::locate(shell, &path, name, source).await?
        }
        Sources::Several | Sources::Stdin => {
            RemoteDestination::locate(shell, &path, &BytePath::default(), None).await?
        }
    };
    let root = &destination.root;
    match sources {
        Sources::One { .. } => {}
        Sources::Several => ensure!(destination.is_folder, "there is no folder {root}"),
        Sources::Stdin => ensure!(
            !destination.is_folder,
            Kind::Usage.because(format!("{root} is a folder")).hint("stdin has no name, so give the file's")
        ),
    }
    if !destination.is_folder {
        listing.nest_in(&root.name());
    }
    Ok(destination)
}

/// Makes the parcel, which is an archive unless it is a lone file.
fn pack(
    folders: &[ListedEntry],
    files: &[Measured],
    mut contents: Vec<LocalContent>,
    modes: Modes,
) -> Result<Parcel> {
    match files {
        [file] if folders.is_empty() => Ok(Parcel::plain(contents.remove(0), file)),
        _ => Parcel::archive(contents, files, modes),
    }
}
