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
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures_util::future::join;
use tokio::io::AsyncWriteExt;

use super::listing::{Entry, Listing, Measured, identity};
use super::path::BytePath;
use super::plan::{self, StagedIn};
use super::shell::{Program, RemoteShell};
use super::workers::Workers;
use super::{Copied, Job, Paths, Phase, Unfinished};
use crate::base::failure::Kind;
use crate::base::os::{self, FileStatus, Mode};
use crate::cli::display::while_connecting;
use crate::remote::CommandLauncher;
use commit::Commit;
use destination::Destination;
use measure::measure;
use receiving::Receiving;
use source::Match;
use staging::Staging;

const BODY: &str = include_str!("download.sh");
const OUTPUT_BLOCK: u64 = 1 << 20;

struct Download<'a> {
    job: &'a Job,
    host: &'a CommandLauncher,
    pool: Workers<'a>,
}

/// What has arrived in a staging folder, and is the same as its source.
struct Verified {
    staging: Arc<Staging>,
    folders: Vec<Entry>,
    files: Vec<Measured>,
    unfinished: Option<Unfinished>,
}

pub async fn files(job: &Job, host: &CommandLauncher, sources: &[String], path: &Path) -> Result<Copied> {
    let program = Program { body: BODY, paths: sources.to_vec() };
    let mut download = Download { job, host, pool: Workers::new(host, &program, job.options.max_sessions) };
    let (server, matches, mut listing) = download.list(sources).await?;

    let path = path.to_owned();
    let preserves_modes = job.options.preserves_modes;
    let skipped = job.skipped.clone();
    let locating = os::off_thread(move || {
        let destination = Destination::locate(&path, &matches, &mut listing, &skipped)?;
        destination.survey(plan::top_level_places(&listing)).screen(&mut listing, preserves_modes, &skipped);
        anyhow::Ok((destination, listing))
    });
    let (destination, listing) = locating.await?;
    let verified = download.fetch(server, listing, &destination).await?;
    download.pool.finish().await;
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
        anyhow::Ok(Commit { destination, staging, plan, skipped })
    });
    let commit = while_connecting("Finishing", planning).await?;
    unfinished.into_iter().for_each(Unfinished::forget);
    job.phase.set(Phase::CommittingHere);
    while_connecting("Finishing", os::off_thread(|| commit.run())).await
}

/// Writes files to stdout, in order, once they have been verified.
pub async fn to_stdout(job: &Job, host: &CommandLauncher, sources: &[String]) -> Result<Copied> {
    let program = Program { body: BODY, paths: sources.to_vec() };
    let mut download = Download { job, host, pool: Workers::new(host, &program, job.options.max_sessions) };
    let (server, _, mut listing) = download.list(sources).await?;
    ensure!(listing.folders.is_empty(), Kind::Usage.because("a folder can't be written to stdout"));
    for (index, (_, file)) in listing.files.iter_mut().enumerate() {
        file.place = BytePath::new(index.to_string());
    }

    let scratch = os::off_thread(tempfile::tempdir).await.context("can't make a temporary folder")?;
    let destination = Destination {
        base: scratch.path().into(),
        parent: None,
        staging_prefix: "stdout".into(),
        is_resumable: false,
        claim: None,
    };
    let verified = download.fetch(server, listing, &destination).await?;
    download.pool.finish().await;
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
        let mut block = Vec::new();
        let block =
            os::off_thread(move || file.take(OUTPUT_BLOCK).read_to_end(&mut block).map(|_| block)).await?;
        if block.is_empty() {
            return stdout.flush().await.context("can't write to stdout");
        }
        stdout.write_all(&block).await.context("can't write to stdout")?;
    }
}

impl Download<'_> {
    async fn list(&mut self, sources: &[String]) -> Result<(RemoteShell, Vec<Match>, Listing<BytePath>)> {
        self.pool.grow_for(0).await?;
        let server = while_connecting("Connecting", self.pool.take()).await?;
        let listing = async {
            let mut matches = source::expand(&server, sources, &self.job.skipped).await?;
            if matches!(self.job.paths, Paths::ToStdout { .. }) {
                source::number(&mut matches);
            }
            let listing = source::list(&server, &matches, self.job).await?;
            anyhow::Ok((matches, listing))
        };
        let (matches, listing) = while_connecting("Listing the source", listing).await?;
        Ok((server, matches, listing))
    }

    /// Brings the listing's entries into a staging folder, unless none is left to bring.
    async fn fetch(
        &mut self,
        server: RemoteShell,
        listing: Listing<BytePath>,
        destination: &Destination,
    ) -> Result<Option<Verified>> {
        self.pool.grow_for(listing.size()).await?;
        let warning = old_agent::warn_if_it_keeps_output(self.host, listing.size());
        let hashing = self.pool.meanwhile(join(measure(&server, &listing.files, &self.job.skipped), warning));
        let mut files = while_connecting("Hashing the source", hashing).await.0?;
        self.pool.put_back(server);
        let mut folders = listing.folders;
        if folders.is_empty() && files.is_empty() {
            return Ok(None);
        }

        let is_resumable = destination.is_resumable;
        let destination = destination.clone();
        let skipped = self.job.skipped.clone();
        let opening = os::off_thread(move || {
            let identity = identity(&folders, files.iter().map(|file| &file.measured), None);
            let mut staging = Staging::open(&destination, &identity)?;
            let prepared = staging.prepare(&mut folders, &mut files, &skipped);
            prepared.with_context(|| format!("can't write in {}", staging.folder.display()))?;
            anyhow::Ok((staging.read_journal(), Arc::new(staging), folders, files))
        });
        let (journal, staging, folders, files) = self.pool.meanwhile(opening).await?;
        let unfinished = is_resumable.then(|| Unfinished::in_folder(staging.folder.display()));
        self.pool.transfer(Arc::new(Receiving::new(&files, staging.clone())), &journal).await?;

        let shared = staging.clone();
        let skipped = self.job.skipped.clone();
        let files =
            while_connecting("Verifying", os::off_thread(move || shared.verify(files, &skipped))).await?;
        Ok(Some(Verified { staging, folders, files, unfinished }))
    }
}
