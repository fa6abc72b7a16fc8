//! Finding where a download goes, and what is there.

use std::collections::HashMap;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::source::Match;
use crate::base::os::FileStatus;
use crate::remote::copy::claim::{self, FolderClaim};
use crate::remote::copy::listing::{ListedEntry, Listing};
use crate::remote::copy::path::BytePath;
use crate::remote::copy::plan::Survey;
use crate::remote::copy::skipped::Skipped;

/// The place on this machine that a download goes to.
#[derive(Clone)]
pub struct LocalDestination {
    /// The folder that the copy's entries are made in.
    pub base: PathBuf,
    /// The folder that holds the destination, if that is not the base.
    pub parent: Option<PathBuf>,
    /// What the names of its staging folders start with.
    pub staging_prefix: String,
    /// Whether a later run can find what this one leaves.
    pub is_resumable: bool,
    /// The claim on the destination, if a later run would otherwise put the source inside it.
    pub claim: Option<FolderClaim<PathBuf>>,
}

impl LocalDestination {
    /// Finds where the sources go: inside `path` if that is a folder, and otherwise at `path` itself. The listing's places
    /// become relative to the base, and those that this system can't name are skipped.
    pub fn locate(
        path: &Path,
        sources: &[Match],
        listing: &mut Listing<BytePath>,
        skipped: &Skipped,
    ) -> Result<Self> {
        let mut root = path::absolute(path)?;
        let is_folder = !listing.folders.is_empty();
        // A slash at the end asks for a folder, which a folder's copy is anyway.
        let asks_for_folder = !is_folder && root.to_string_lossy().ends_with(path::is_separator);
        let needs_folder = sources.len() != 1 || asks_for_folder || BytePath::from(path).name().is_empty();
        ensure!(!needs_folder || root.is_dir(), "there is no folder {}", root.display());
        let mut claim = None;
        if let [source] = sources {
            let identity = claim::identify(listing, &source.path);
            let is_claimed = identity.is_some_and(|identity| claim::stands(&root, identity));
            if is_claimed {
                claim::mention(&BytePath::from(path));
            }
            if root.is_dir() && !is_claimed {
                let inside = source.name.under(&root);
                root =
                    inside.context("its name is not allowed here, so the destination must give another")?;
            } else if is_claimed || !source.name.is_empty() {
                claim = identity.map(|source| FolderClaim { folder: root.clone(), source });
            }
        }
        if root.is_file() {
            root = dunce::canonicalize(&root)?;
        }
        let staging_prefix = BytePath::from(&*root).staging_prefix();
        let base = if root.is_dir() { &root } else { root.parent().unwrap_or(&root) };
        ensure!(base.is_dir(), "there is no folder {}", base.display());
        if !root.is_dir() {
            listing.nest_in(&BytePath::from(&*root).name());
        }

        skip_unnameable(listing, base, skipped);
        let parent = match root.parent() {
            Some(parent) if parent != base => Some(parent.to_owned()),
            _ => None,
        };
        Ok(Self { base: base.to_owned(), parent, staging_prefix, is_resumable: true, claim })
    }

    pub fn path_of(&self, entry: &ListedEntry) -> PathBuf {
        local_path(&self.base, &entry.place)
    }

    /// Reads the status of some places.
    pub fn survey(&self, places: impl IntoIterator<Item = BytePath>) -> Survey {
        let mut existing = HashMap::new();
        for place in places {
            if let Ok(status) = FileStatus::of(&local_path(&self.base, &place)) {
                existing.insert(place, status);
            }
        }
        Survey { base: BytePath::from(&*self.base), existing }
    }
}

/// Drops the entries that this system can't name. What is inside such a folder goes with it, unreported.
fn skip_unnameable(listing: &mut Listing<BytePath>, base: &Path, skipped: &Skipped) {
    for (entry, _) in listing.entries() {
        if entry.place.name().under(base).is_none() {
            skipped.add(&entry.place, "its name is not allowed here");
        }
    }
    let is_nameable = |entry: &ListedEntry| entry.place.under(base).is_some();
    listing.folders.retain(is_nameable);
    listing.files.retain(|(_, file)| is_nameable(file));
}

/// A place's path in a tree that is at `root`.
pub fn local_path(root: &Path, place: &BytePath) -> PathBuf {
    place.under(root).expect("places that can't be named here have been skipped")
}
