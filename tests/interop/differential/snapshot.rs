//! All that is in a folder at one moment, and how two such differ.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use super::data::summary;

/// Every time that a test gives to a file is before this one, and the present is after it.
pub const RECENT: i64 = 1_600_000_000;

/// The entries, by their paths from the folder. The folder itself has the empty path.
#[derive(Clone)]
pub struct Snapshot(pub BTreeMap<PathBuf, Entry>);

#[derive(Clone, PartialEq)]
pub struct Entry {
    pub body: Body,
    pub mode: u32,
    pub owner: u32,
    pub group: u32,
    /// When it was modified, unless that was during the test.
    pub time: Option<i64>,
}

#[derive(Clone, PartialEq)]
pub enum Body {
    File { content: Vec<u8>, links: u64 },
    Folder,
    Link(PathBuf),
    Special,
}

impl Snapshot {
    pub fn of(root: &Path) -> Self {
        let mut snapshot = Self(BTreeMap::new());
        snapshot.add(root, Path::new(""));
        snapshot
    }

    fn add(&mut self, root: &Path, path: &Path) {
        let place = root.join(path);
        // What a session that is still alive removes meanwhile is left out.
        let Ok(metadata) = place.symlink_metadata() else { return };
        let body = if metadata.is_file() {
            let Ok(content) = fs::read(&place) else { return };
            Body::File { content, links: metadata.nlink() }
        } else if metadata.is_symlink() {
            let Ok(target) = fs::read_link(&place) else { return };
            Body::Link(target)
        } else if metadata.is_dir() {
            for child in fs::read_dir(&place).into_iter().flatten().flatten() {
                self.add(root, &path.join(child.file_name()));
            }
            Body::Folder
        } else {
            Body::Special
        };
        let time = Some(metadata.mtime()).filter(|&time| time < RECENT);
        let entry = Entry {
            body,
            mode: metadata.mode() & 0o7777,
            owner: metadata.uid(),
            group: metadata.gid(),
            time,
        };
        self.0.insert(path.into(), entry);
    }

    /// Panics with every difference from `expected`, but for the times of the paths in `any_time`.
    #[track_caller]
    pub fn assert_is(&self, expected: &Self, any_time: &BTreeSet<PathBuf>, when: &str) {
        let mut report = String::new();
        for path in self.0.keys().chain(expected.0.keys()).collect::<BTreeSet<_>>() {
            let wanted = expected.0.get(path);
            let mut found = self.0.get(path).cloned();
            if let Some(found) = &mut found
                && any_time.contains(path)
            {
                found.time = wanted.and_then(|wanted| wanted.time);
            }
            if found.as_ref() != wanted {
                report += &format!("{path:?}\n    expected {wanted:?}\n    found    {found:?}\n");
            }
        }
        assert!(report.is_empty(), "{when}, these differ:\n{report}");
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04o} {}:{} time {:?} ", self.mode, self.owner, self.group, self.time)?;
        match &self.body {
            Body::File { content, links } => write!(f, "file with {links} links and {}", summary(content)),
            Body::Folder => write!(f, "folder"),
            Body::Link(target) => write!(f, "link to {target:?}"),
            Body::Special => write!(f, "special file"),
        }
    }
}
