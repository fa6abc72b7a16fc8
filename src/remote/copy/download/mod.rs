//! A copy from the target.

mod commit;
mod destination;
mod measure;
mod old_agent;
mod overwrite;
mod receiving;
mod source;
mod staging;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures_util::future::join;
use tokio::io::AsyncWriteExt;

use super::listing::{ListedEntry, Listing, Measured, identity};
use super::path::BytePath;
use super::plan::{self, StagedIn};
use super::shell::{Program, RemoteShell};
use super::workers::Workers;
use super::{Copied, CopyJob, CopyPhase, Paths, Unfinished};
use crate::base::failure::Kind;
use crate::base::os::{self, FileStatus, Mode};
use crate::base::progress::while_connecting;
use crate::remote::CommandLauncher;
use commit::LocalCommit;
use destination::LocalDestination;
use measure::measure;
use receiving::DownloadPayload;
use source::Match;
use staging::LocalStaging;

const BODY: &str = include_str!("download.sh");
const OUTPUT_BLOCK: u64 = 1 << 20;

/// A download, up to the point where its files have been verified.
struct Download<'a> {
    job: &'a CopyJob,
    launcher: &'a CommandLauncher,
    workers: Workers<'a>,
}

/// What has arrived in a staging folder, and is the same as its source.
struct Verified {
    staging: Arc<LocalStaging>,
    folders: Vec<ListedEntry>,
    files: Vec<Measured>,
    unfinished: Option<Unfinished>,
}

/// Downloads files and folders to a local path.
pub async fn files(
    job: &CopyJob,
    launcher: &CommandLauncher,
    sources: &[String],
    path: &Path,
) -> Result<Copied> {
    let program = Program { body: BODY, paths: sources.to_vec() };
    let mut download = Download::new(job, launcher, &program);
    let (shell, matches, mut listing) = download.list(sources).await?;

    let path = path.to_owned();
    let preserves_modes = job.options.preserves_modes;
    let skipped = job.skipped.clone();
    let locating = os::off_thread(move || {
        let destination = LocalDestination::locate(&path, &matches, &mut listing, &skipped)?;
        let survey = destination.survey(plan::top_level_places(&listing));
        survey.screen(&mut listing, preserves_modes, &skipped);
        anyhow::Ok((destination, listing))
    });
    let (destination, listing) = locating.await?;
    let verified = download.fetch(shell, listing, &destination).await?;
    download.workers.finish().await;
    let Some(Verified { staging, folders, files, unfinished }) = verified else {
        return Ok(Copied::default());
    };

    let modes = job.options.modes(Mode::umask());
    let skipped = job.skipped.clone();
    let planning = os::off_thread(move || {
        let staged: Vec<_> = files.iter().map(|file| staging.path_of(&file.entry)).collect();
        os::sync_files(&staged).with_context(|| format!("can't write in {}", staging.folder.display()))?;
        let survey = destination.survey(plan::places(&folders, &files));
        let staged_in = StagedIn {
            status: FileStatus::of(&staging.folder)?,
            is_in_base: staging.is_in(&destination.base),
        };
        let plan = survey.plan(&folders, files, modes, &staged_in, &skipped);
        anyhow::Ok(LocalCommit { destination, staging, plan, skipped })
    });
    let commit = while_connecting("Finishing", planning).await?;
    if let Some(unfinished) = unfinished {
        unfinished.forget();
    }
    job.phase.set(CopyPhase::CommittingHere);
    while_connecting("Finishing", os::off_thread(|| commit.run())).await
}

/// Writes files to stdout, in order, once they have been verified.
pub async fn to_stdout(job: &CopyJob, launcher: &CommandLauncher, sources: &[String]) -> Result<Copied> {
    let program = Program { body: BODY, paths: sources.to_vec() };
    let mut download = Download::new(job, launcher, &program);
    let (shell, _, mut listing) = download.list(sources).await?;
    ensure!(listing.folders.is_empty(), Kind::Usage.because("a folder can't be written to stdout"));
    for (index, (_, file)) in listing.files.iter_mut().enumerate() {
        file.place = BytePath::new(index.to_string());
    }

    let scratch = os::off_thread(tempfile::tempdir).await.context("can't make a temporary folder")?;
    let destination = LocalDestination {
        base: scratch.path().into(),
        parent: None,
        staging_prefix: "stdout".into(),
        is_resumable: false,
        claim: None,
    };
    let verified = download.fetch(shell, listing, &destination).await?;
    download.workers.finish().await;
    let mut copied = Copied::default();
    let Some(Verified { staging, files, .. }) = verified else { return Ok(copied) };
    let _any_output = os::allow_any_output();
    for file in &files {
        write_to_stdout(&staging.path_of(&file.entry)).await?;
        copied.add(file);
    }
    Ok(copied)
}

async fn write_to_stdout(path: &Path) -> Result<()> {
    let file = Arc::new(File::open(path)?);
    let mut stdout = os::stdout();
    loop {
        let file = file.clone();
        let block = os::off_thread(move || read_block(&file)).await?;
        if block.is_empty() {
            return stdout.flush().await.context("can't write to stdout");
        }
        stdout.write_all(&block).await.context("can't write to stdout")?;
    }
}

fn read_block(file: &File) -> io::Result<Vec<u8>> {
    let mut block = Vec::new();
    file.take(OUTPUT_BLOCK).read_to_end(&mut block)?;
    Ok(block)
}

impl<'a> Download<'a> {
    fn new(job: &'a CopyJob, launcher: &'a CommandLauncher, program: &'a Program) -> Self {
        let workers = Workers::new(launcher, program, job.options.max_sessions);
        Self { job, launcher, workers }
    }

    /// Starts the first session, and lists the sources through it.
    async fn list(&mut self, sources: &[String]) -> Result<(RemoteShell, Vec<Match>, Listing<BytePath>)> {
        self.workers.grow_for(0).await?;
        let shell = while_connecting("Connecting", self.workers.take()).await?;
        let listing = async {
            let mut matches = source::expand(&shell, sources, &self.job.skipped).await?;
            if matches!(self.job.paths, Paths::ToStdout { .. }) {
                source::number(&mut matches);
            }
            let listing = source::list(&shell, &matches, self.job).await?;
            anyhow::Ok((matches, listing))
        };
        let (matches, listing) = while_connecting("Listing the source", listing).await?;
        Ok((shell, matches, listing))
    }

    /// Brings the listing's entries into a staging folder, unless none is left to bring.
    async fn fetch(
        &mut self,
        shell: RemoteShell,
        listing: Listing<BytePath>,
        destination: &LocalDestination,
    ) -> Result<Option<Verified>> {
        self.workers.grow_for(listing.size()).await?;
        let warning = old_agent::warn_if_it_keeps_output(self.launcher, listing.size());
        let measuring = measure(&shell, &listing.files, &self.job.skipped);
        let hashing = self.workers.meanwhile(join(measuring, warning));
        let (measured, ()) = while_connecting("Hashing the source", hashing).await;
        let mut files = measured?;
        self.workers.put_back(shell);
        let mut folders = listing.folders;
        if folders.is_empty() && files.is_empty() {
            return Ok(None);
        }

        let is_resumable = destination.is_resumable;
        let destination = destination.clone();
        let skipped = self.job.skipped.clone();
        let opening = os::off_thread(move || {
            let identity = identity(&folders, files.iter().map(|file| &file.measured), None);
            let mut staging = LocalStaging::open(&destination, &identity)?;
            let prepared = staging.prepare(&mut folders, &mut files, &skipped);
            prepared.with_context(|| format!("can't write in {}", staging.folder.display()))?;
            anyhow::Ok((staging.read_journal(), Arc::new(staging), folders, files))
        });
        let (journal, staging, folders, files) = self.workers.meanwhile(opening).await?;
        let unfinished =
            if is_resumable { Some(Unfinished::in_folder(staging.folder.display())) } else { None };
        let payload = DownloadPayload::new(&files, staging.clone());
        self.workers.transfer(Arc::new(payload), &journal).await?;

        let shared = staging.clone();
        let skipped = self.job.skipped.clone();
        let verifying = os::off_thread(move || shared.verify(files, &skipped));
        let files = while_connecting("Verifying", verifying).await?;
        Ok(Some(Verified { staging, folders, files, unfinished }))
    }
}
