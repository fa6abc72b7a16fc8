//! Copying files to and from a target, over several sessions at once.
//!
//! The sources are listed, and each file is hashed. Their bytes then travel in ranges, into a private staging folder.
//! The files that have the same hash there take their places, as a [plan](plan) says.

mod claim;
mod concatenation;
mod digest;
mod download;
mod encoding;
mod exclusion;
mod listing;
mod location;
mod path;
mod plan;
mod request;
mod schedule;
mod shell;
mod skipped;
mod upload;
mod walk;
mod workers;

use anyhow::Result;
use std::cell::Cell;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;
use tokio::time::Instant;
use tracing::info;

use crate::base::os::Mode;
use crate::base::progress;
use crate::base::report::one_line;
use crate::remote::CommandLauncher;
pub use exclusion::Exclusion;
use listing::Measured;
pub use location::CopyLocation;
use plan::Modes;
use skipped::Skipped;

/// A copy to make.
pub struct CopyJob {
    paths: Paths,
    options: CopyOptions,
    phase: Cell<CopyPhase>,
    skipped: Skipped,
}

/// The sources and the destination. Those on the target are as the user wrote them.
pub enum Paths {
    Upload { sources: Vec<PathBuf>, destination: String },
    FromStdin { destination: String },
    Download { sources: Vec<String>, destination: PathBuf },
    ToStdout { sources: Vec<String> },
}

/// What the flags of `cp` ask for.
#[derive(Clone)]
pub struct CopyOptions {
    pub recursive: bool,
    pub preserves_modes: bool,
    pub exclusions: Vec<Exclusion>,
    /// The most sessions to use, if the user chose.
    pub max_sessions: Option<usize>,
}

/// How far a copy has got, which decides what stopping it would leave.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CopyPhase {
    /// The destination is as it was.
    Staging,
    /// The target is giving files their names. It finishes the few in hand by itself.
    CommittingOnTarget,
    /// This process is giving files their names, and may be writing one in place.
    CommittingHere,
    /// All has its place, so running the command again would be a second copy.
    Done,
}

/// How much has taken its place.
#[derive(Default)]
struct Copied {
    files: usize,
    bytes: u64,
}

/// A guard that tells the user where a copy has left its data, however it is cut short.
struct Unfinished(Option<String>);

impl CopyJob {
    pub fn new(paths: Paths, options: CopyOptions) -> Self {
        Self { paths, options, phase: CopyPhase::Staging.into(), skipped: Skipped::default() }
    }

    pub fn phase(&self) -> CopyPhase {
        self.phase.get()
    }

    /// Makes the copy. It fails if any entry was skipped, even though the others have been copied.
    pub async fn run(&self, launcher: &CommandLauncher) -> Result<()> {
        let start = Instant::now();
        let copied = match &self.paths {
            Paths::Upload { sources, destination } => {
                upload::files(self, launcher, sources, destination).await?
            }
            Paths::FromStdin { destination } => upload::stdin(self, launcher, destination).await?,
            Paths::Download { sources, destination } => {
                download::files(self, launcher, sources, destination).await?
            }
            Paths::ToStdout { sources } => download::to_stdout(self, launcher, sources).await?,
        };
        let outcome = self.skipped.check();
        if outcome.is_ok() || copied.files > 0 {
            copied.report(start.elapsed());
        }
        let Err(mut failure) = outcome else { return Ok(()) };
        if self.skipped.has_denial() {
            failure = failure
                .hint("if that is on the target, cp acts there as the session's user, usually ssm-user");
        }
        Err(failure.into())
    }
}

impl CopyOptions {
    fn modes(&self, umask: Mode) -> Modes {
        if self.preserves_modes { Modes::Preserved } else { Modes::Masked(umask) }
    }
}

impl Copied {
    fn add(&mut self, file: &Measured) {
        self.files += 1;
        self.bytes += file.entry.size;
    }

    fn report(&self, elapsed: Duration) {
        let noun = if self.files == 1 { "file" } else { "files" };
        let size = progress::size(self.bytes);
        info!("Copied {} {noun}, {size}, in {:.1} s.", self.files, elapsed.as_secs_f64());
    }
}

impl Unfinished {
    fn in_folder(folder: impl Display) -> Self {
        Self(Some(folder.to_string()))
    }

    fn forget(mut self) {
        self.0 = None;
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some(folder) = &self.0 {
            info!("The same command continues from what has arrived, which is in {}.", one_line(folder));
        }
    }
}

/// A path on the target without the `~` that may start it. The script takes a relative one to start in the home folder.
fn without_tilde(path: &str) -> &str {
    match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => rest.trim_start_matches('/'),
        _ => path,
    }
}
