//! A case whose trees have been built, and whose right result is known.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use harness::Finished;
use tempfile::TempDir;

use super::case::Case;
use super::differences::{self, Expected};
use super::scp::Scp;
use super::survey::{Item, names_in};
use crate::differential::seeds::OnFailure;
use crate::differential::site::{Site, scratch};
use crate::differential::snapshot::{Body, Snapshot};
use crate::differential::tools::Tools;

pub struct Trial {
    pub case: Case,
    pub expected: Expected,
    pub source: PathBuf,
    pub destination: PathBuf,
    source_before: Snapshot,
    description: OnFailure,
    _scratch: TempDir,
}

impl Trial {
    /// Gives `None` for a case with no one right result.
    pub fn new(case: Case, scp: &Scp) -> Option<Self> {
        let mut description = OnFailure(format!("{case:#?}\n{:?}\n", case.arguments()));
        let scratch = scratch();
        let source = scratch.path().join("source");
        let destination = scratch.path().join("destination");
        case.source_tree.build(&source, Path::to_owned);
        case.destination_tree.build(&destination, Path::to_owned);
        let expected = differences::expect(&case, scp, &source, &destination)?;
        description.0 += &format!("scp said: {}\n", expected.scp_stderr);
        let source_before = Snapshot::of(&source);
        Some(Self { case, expected, source, destination, source_before, description, _scratch: scratch })
    }

    /// The machines for a copy to the destination from `source`.
    pub fn site(&self, tools: &Tools, source: &Path) -> Site {
        if self.case.is_upload {
            Site::new(&self.case.setup, tools, source, &self.destination)
        } else {
            Site::new(&self.case.setup, tools, &self.destination, source)
        }
    }

    pub fn cp(&self, site: &Site) -> Command {
        let mut command = site.tunnel();
        command.args(self.case.arguments());
        command
    }

    /// Adds a line to what is printed if the trial fails.
    pub fn note(&mut self, line: &str) {
        self.description.0 += line;
        self.description.0.push('\n');
    }

    pub fn note_run(&mut self, which: &str, finished: &Finished) {
        self.note(&format!("{which} exited with {:?} and said: {}", finished.code, finished.stderr));
    }

    /// Allows for a second run, which finds the folders there, and so sets their times only with -p.
    pub fn expect_rerun(&mut self) {
        if !self.case.preserves {
            let folders = self.expected.tree.0.iter().filter(|(_, entry)| entry.body == Body::Folder);
            self.expected.any_time.extend(folders.map(|(path, _)| path.clone()));
        }
    }

    /// Checks all that a run which has finished should have done, and that it has left nothing else.
    #[track_caller]
    pub fn assert_finished(&self, site: &Site, finished: &Finished) {
        self.assert_result("when cp returned");
        // A folder without -r is a mistake in the command, which has a code of its own.
        let is_folder = |item: &Item| self.source.join(&item.source).is_dir();
        let is_misuse = !self.case.is_recursive && self.expected.items.iter().any(is_folder);
        let codes: &[i32] = if self.expected.succeeds {
            &[0]
        } else if is_misuse {
            &[1, 2]
        } else {
            &[1]
        };
        assert!(
            codes.iter().any(|&code| finished.code == Some(code)),
            "it should exit with one of {codes:?}"
        );
        assert_eq!(finished.text(), "", "stdout");
        let leftovers = names_in(&site.temporary_folder());
        assert!(leftovers.is_empty(), "these are left in TMPDIR: {leftovers:?}");
    }

    #[track_caller]
    pub fn assert_result(&self, when: &str) {
        let mut found = Snapshot::of(&self.destination);
        if !self.expected.succeeds {
            found.0.remove(&Path::new(&self.case.destination).join(differences::CLAIM));
        }
        found.assert_is(&self.expected.tree, &self.expected.any_time, when);
        Snapshot::of(&self.source).assert_is(&self.source_before, &BTreeSet::new(), "in the source");
    }
}
