//! A plan of a folder's content, which can be built many times over.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{Mode, UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use crate::differential::data::Data;

/// The nodes, by their paths from the root. The root has the empty path.
#[derive(Clone, Default)]
pub struct Tree(pub BTreeMap<PathBuf, Node>);

#[derive(Clone)]
pub struct Node {
    pub kind: Kind,
    pub mode: u32,
    pub owner: u32,
    pub group: u32,
    pub time: i64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    File(Data),
    Folder,
    /// Another name for the file at this path from the root, which also decides the mode, owner and time.
    HardLink(PathBuf),
    /// A symbolic link, which never leads out of the tree.
    Link(PathBuf),
    Fifo,
}

impl Tree {
    /// Builds it at `root`, with each path as `spell` writes it.
    pub fn build(&self, root: &Path, spell: fn(&Path) -> PathBuf) {
        let place = |path: &Path| root.join(spell(path));
        for (path, node) in &self.0 {
            match &node.kind {
                Kind::File(data) => fs::write(place(path), data.bytes()).unwrap(),
                Kind::Folder => fs::create_dir(place(path)).unwrap(),
                Kind::Link(target) => symlink(spell(target), place(path)).unwrap(),
                Kind::Fifo => nix::unistd::mkfifo(&place(path), Mode::empty()).unwrap(),
                Kind::HardLink(_) => {}
            }
        }
        for (path, node) in &self.0 {
            if let Kind::HardLink(original) = &node.kind {
                fs::hard_link(place(original), place(path)).unwrap();
            }
        }
        for (path, node) in &self.0 {
            if matches!(node.kind, Kind::HardLink(_)) {
                continue;
            }
            lchown(place(path), Some(node.owner), Some(node.group)).unwrap();
            if !matches!(node.kind, Kind::Link(_)) {
                set_mode(&place(path), node.mode);
            }
            set_time(&place(path), node.time);
        }
    }

    /// The paths of all but the root.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.keys().skip(1).cloned().collect()
    }

    pub fn folders(&self) -> Vec<PathBuf> {
        self.0.keys().filter(|&path| self.0[path].kind == Kind::Folder).cloned().collect()
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.0.keys().filter(|&path| matches!(self.0[path].kind, Kind::File(_))).cloned().collect()
    }

    /// The same tree, with other bytes in every file.
    pub fn with_other_content(&self) -> Self {
        let mut other = self.clone();
        for node in other.0.values_mut() {
            if let Kind::File(data) = &mut node.kind {
                data.seed = !data.seed;
            }
        }
        other
    }
}

pub fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Sets the time of what is at `path`, even if that is a link.
pub fn set_time(path: &Path, time: i64) {
    let time = TimeSpec::new(time, 0);
    utimensat(AT_FDCWD, path, &time, &time, UtimensatFlags::NoFollowSymlink).unwrap();
}

impl fmt::Debug for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (path, Node { kind, mode, owner, group, .. }) in &self.0 {
            write!(f, "\n{mode:04o} {owner:>5}:{group:<5} {path:?} {kind:?}")?;
        }
        Ok(())
    }
}
