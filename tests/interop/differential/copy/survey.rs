//! Lists what a copy of some sources would meet, from the trees as they are before it.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use harness::Run;

use super::case::Case;
use crate::differential::account::{READ, SEARCH};

/// One entry of the source.
pub struct Item {
    /// Its path from the source's root, through any links.
    pub source: PathBuf,
    /// The path of its copy, from the destination's root.
    pub destination: PathBuf,
    /// That of what it leads to, if the source's user can read that.
    pub metadata: Option<Metadata>,
    /// Whether it is a link to a folder that holds it.
    pub is_loop: bool,
}

impl Item {
    pub fn is_file(&self) -> bool {
        self.metadata.as_ref().is_some_and(Metadata::is_file)
    }

    pub fn is_folder(&self) -> bool {
        self.metadata.as_ref().is_some_and(Metadata::is_dir)
    }
}

/// The paths that the sources stand for. Wildcards are expanded by the shell that would do so for scp.
pub fn expand(case: &Case, root: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for source in &case.sources {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/.*?[!]".contains(c);
        if case.is_upload || root.join(source).symlink_metadata().is_ok() || !source.chars().all(is_plain) {
            paths.push(source.into());
            continue;
        }
        let mut shell = Command::new("/bin/sh");
        shell.env_clear().current_dir(root).args(["-c", &format!("printf '%s\\0' {source}")]);
        case.reader().apply(&mut shell);
        let names = shell.run().succeeds().stdout;
        let names = names.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        paths.extend(names.map(|name| PathBuf::from(OsStr::from_bytes(name))));
    }
    paths
}

/// Lists `source` and all that it holds, each folder before its content.
pub fn list(case: &Case, root: &Path, source: &Path, destination: &Path) -> Vec<Item> {
    let mut survey = Survey { case, root, entered: Vec::new(), items: Vec::new() };
    survey.visit(source, destination);
    survey.items
}

struct Survey<'a> {
    case: &'a Case,
    root: &'a Path,
    /// The real paths of the folders that are being listed.
    entered: Vec<PathBuf>,
    items: Vec<Item>,
}

impl Survey<'_> {
    fn visit(&mut self, source: &Path, destination: &Path) {
        let place = self.root.join(source);
        let real = place.canonicalize().ok();
        let is_loop = real.as_ref().is_some_and(|real| self.entered.iter().any(|it| it.starts_with(real)));
        let metadata = self.readable(&place);
        let item = Item { source: source.into(), destination: destination.into(), metadata, is_loop };
        let is_entered = item.is_folder() && !is_loop && self.case.is_recursive;
        self.items.push(item);
        if is_entered {
            self.entered.extend(real);
            for name in names_in(&place) {
                self.visit(&source.join(&name), &destination.join(&name));
            }
            self.entered.pop();
        }
    }

    fn readable(&self, place: &Path) -> Option<Metadata> {
        let reader = self.case.reader();
        let real = place.canonicalize().ok()?;
        let mut folders = real.ancestors().skip(1).chain(place.ancestors().skip(1));
        let is_in_reach = folders.all(|folder| reader.may(SEARCH, &folder.metadata().unwrap()));
        real.metadata().ok().filter(|metadata| is_in_reach && reader.may(READ, metadata))
    }
}

pub fn names_in(folder: &Path) -> Vec<PathBuf> {
    let mut names: Vec<PathBuf> =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into()).collect();
    names.sort();
    names
}
