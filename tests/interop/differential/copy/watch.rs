//! Checks that each file of a destination is the old one or a whole new one.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::trial::Trial;
use crate::differential::account::{Account, SEARCH, WRITE};
use crate::differential::data::summary;
use crate::differential::tools::Flavor;

pub struct Watch(Vec<Watched>);

struct Watched {
    place: PathBuf,
    old: Option<Vec<u8>>,
    /// Its content in each source.
    new: Vec<Vec<u8>>,
    /// Whether it can only be written in place, which takes a moment.
    is_in_place: bool,
}

impl Watch {
    /// Begins to watch the files that the trial copies from any of `sources`, which differ only in content.
    pub fn new(trial: &Trial, sources: &[&Path]) -> Self {
        let mut files = Vec::new();
        for item in trial.expected.items.iter().filter(|item| item.is_file()) {
            let place = trial.destination.join(&item.destination);
            files.push(Watched {
                old: fs::read(&place).ok(),
                new: sources.iter().map(|source| fs::read(source.join(&item.source)).unwrap()).collect(),
                is_in_place: place.metadata().is_ok_and(|old| {
                    !can_replace(trial.case.writer(), &place, &old) || is_listed(trial, &place, &old)
                }),
                place,
            });
        }
        Self(files)
    }

    /// Checks the files that can be replaced in one step, and says whether any of them has been.
    #[track_caller]
    pub fn check_running(&self) -> bool {
        let mut has_changed = false;
        for file in self.0.iter().filter(|file| !file.is_in_place) {
            has_changed |= file.check("while cp ran") != file.old;
        }
        has_changed
    }

    /// Checks every file, once nothing is writing.
    #[track_caller]
    pub fn check_at_rest(&self) {
        for file in &self.0 {
            file.check("after cp had stopped");
        }
    }

    /// Checks that every file that can be replaced in one step is a new one. With `is_at_rest`, so is every other.
    #[track_caller]
    pub fn assert_all_new(&self, is_at_rest: bool) {
        for file in self.0.iter().filter(|file| is_at_rest || !file.is_in_place) {
            let content = file.check("after cp had succeeded");
            assert!(content.is_some_and(|it| file.new.contains(&it)), "{:?} was not copied", file.place);
        }
    }
}

impl Watched {
    #[track_caller]
    fn check(&self, when: &str) -> Option<Vec<u8>> {
        let content = fs::read(&self.place).ok();
        let is_whole = content == self.old || content.as_ref().is_some_and(|it| self.new.contains(it));
        assert!(
            is_whole,
            "{when}, {:?} was neither old nor new: {:?}",
            self.place,
            content.as_deref().map(summary)
        );
        content
    }
}

/// Whether `writer` can rename a file over an old one, and lose none of that one's links, owner or group.
fn can_replace(writer: Account, place: &Path, old: &Metadata) -> bool {
    let folder = place.canonicalize().unwrap().parent().unwrap().metadata().unwrap();
    let keeps_owner = writer.is_root() || (old.uid() == writer.id && writer.is_in(old.gid()));
    old.nlink() == 1 && keeps_owner && writer.may(WRITE | SEARCH, &folder)
}

/// Whether it is one of the further files that the manual says are written in place.
fn is_listed(trial: &Trial, place: &Path, old: &Metadata) -> bool {
    let is_link_among_others =
        place.is_symlink() && (trial.expected.items.len() > 1 || trial.case.sources.len() > 1);
    let may_hide_a_list = trial.case.is_upload && trial.case.setup.flavor == Flavor::BusyBox;
    let is_shared_folder = place.parent().unwrap().metadata().unwrap().mode() & 0o1000 != 0;
    let is_planted = is_shared_folder && old.uid() != trial.case.writer().id;
    is_link_among_others || may_hide_a_list || is_planted || old.mode() & 0o7000 != 0
}
