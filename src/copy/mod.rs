//! Copying files to and from a target, over several sessions at once.
//!
//! The source is listed and hashed. Its bytes then travel in ranges, into a staging folder beside the destination.
//! They take their final names only if they have the same hash there, and the source's listing is still the same.

mod concatenation;
mod digest;
mod download;
mod encoding;
mod listing;
mod location;
mod pool;
mod request;
mod schedule;
mod server;
mod source;
mod staging;
mod upload;

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use tracing::{info, warn};

use crate::display;
use crate::failure::{Failure, Kind};
use crate::os;
use crate::remote::Host;
use crate::report::one_line;
use listing::Listing;
pub use location::Location;
use pool::Pool;

/// What to copy, and which way.
pub struct Job {
    pub direction: Direction,
    pub local: PathBuf,
    pub remote: String,
    pub recursive: bool,
    /// The most sessions to use, if the user chose.
    pub max_sessions: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Direction {
    Upload,
    Download,
}

/// A guard that tells the user where a copy has left its data, however it is cut short.
struct Unfinished(Option<String>);

impl Job {
    pub async fn run(&self, host: &Host) -> Result<()> {
        let (start, recursive) = (Instant::now(), self.recursive);
        // The script takes a relative path to start in the home folder.
        let remote =
            if self.remote == "~" { "" } else { self.remote.strip_prefix("~/").unwrap_or(&self.remote) };
        let (pool, listing) = match self.direction {
            Direction::Upload => {
                let source = self.local.clone();
                let listing = os::off_thread(move || Listing::read(&source, recursive)).await?;
                // A slash at the end asks for a folder, which a folder's copy is anyway.
                let trimmed =
                    Some(remote.trim_end_matches('/')).filter(|it| listing.is_folder() && !it.is_empty());
                let mut pool = Pool::new(host, trimmed.unwrap_or(remote), self.max_sessions);
                upload::run(&mut pool, &self.local, &listing).await?;
                (pool, Arc::new(listing))
            }
            Direction::Download => {
                let mut pool = Pool::new(host, remote, self.max_sessions);
                let listing = download::run(&mut pool, remote, &self.local, recursive).await?;
                (pool, listing)
            }
        };
        pool.finish().await;

        let (count, size) = (listing.files.len(), display::size(listing.size()));
        let files = if count == 1 { "file" } else { "files" };
        info!("Copied {count} {files}, {size}, in {:.1} s.", start.elapsed().as_secs_f64());
        for name in &listing.others {
            warn!("{} is neither a regular file nor a folder", one_line(name));
        }
        ensure!(
            listing.others.is_empty(),
            "what is named above was left out, though all the rest was copied"
        );
        Ok(())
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

/// The name under which a source goes into a folder, from the parts of its path. `folder/.` has none, so its content
/// goes straight in.
fn source_name<'a>(parts: impl DoubleEndedIterator<Item = &'a str>) -> Option<&'a str> {
    parts.rev().find(|part| !part.is_empty()).filter(|&name| name != "." && name != "..")
}

fn source_changed() -> Failure {
    Kind::Other
        .because("the source changed meanwhile, so the destination was left as it was")
        .hint("copy it while nothing is writing to it, or copy a snapshot")
}

fn wrong_digest() -> Failure {
    Kind::Other
        .because(
            "what arrived has a different SHA-256 from the source, so the destination was left as it was",
        )
        .hint("run the command again, which starts afresh")
}
