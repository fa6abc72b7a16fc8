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
            claim = claim::identify(listing, &source.path)
                .map(|source| FolderClaim { folder: root.clone(), source });
            if claim.as_ref().is_some_and(|claim| claim::stands(&root, claim.source)) {
                claim::mention(&BytePath::from(path));
            } else if root.is_dir() {
                claim = None;
                let inside = source.name.under(&root);
                root =
                    inside.context("its name is not allowed here, so the destination must give another")?;
            } else if source.name.is_empty() {
                claim = None;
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

        let is_nameable = |entry: &ListedEntry| entry.place.under(base).is_some();
        for (entry, _) in listing.entries().filter(|(entry, _)| entry.place.name().under(base).is_none()) {
            skipped.add(&entry.place, "its name is not allowed here");
        }
        listing.folders.retain(is_nameable);
        listing.files.retain(|(_, file)| is_nameable(file));
        let parent = root.parent().filter(|&parent| parent != base).map(Path::to_owned);
        Ok(Self { base: base.to_owned(), parent, staging_prefix, is_resumable: true, claim })
    }

    pub fn path_of(&self, entry: &ListedEntry) -> PathBuf {
        local_path(&self.base, &entry.place)
    }

    /// Reads the status of some places.
    pub fn survey(&self, places: impl IntoIterator<Item = BytePath>) -> Survey {
        let mut existing = HashMap::new();
        for place in places {
            existing.extend(FileStatus::of(&local_path(&self.base, &place)).map(|status| (place, status)));
        }
        Survey { base: BytePath::from(&*self.base), existing }
    }
}

/// A place's path in a tree that is at `root`.
pub fn local_path(root: &Path, place: &BytePath) -> PathBuf {
    place.under(root).expect("places that can't be named here have been skipped")
}
