//! Grows random trees.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::tree::{Kind, Node, Tree};
use crate::differential::account::{Account, PLAIN, STRANGER, TEAM};
use crate::differential::data::Data;
use crate::differential::seeds::Draw;
use crate::differential::snapshot::RECENT;

/// There are few of these, so that the names in two trees often meet.
const NAMES: &[&str] = &["a", "b", "c", "site", "x.txt", "y.txt", ".env"];

const ODD_NAMES: &[&[u8]] = &[
    b"two words",
    b" edges ",
    b"it's \"quoted\"",
    b"line\nbreak\n",
    b"a\rb\tc",
    b"-rf",
    b"-",
    b"*",
    b"[ab]",
    b"*.txt",
    b"~",
    b"a:b",
    b"...",
    b"{{ssm:secret}}",
    b"$(echo x)`echo y`;&|",
    b"back\\slash\\n%s",
    "é漢🦀\u{fffd}\u{81}".as_bytes(),
    b"latin\xe9\xff",
    &[b'n'; 255],
];

/// What a broken link leads to, which no copy creates.
pub const NOWHERE: &str = "nowhere";

const DEEPEST: usize = 3;

pub struct Grower<'a> {
    rng: &'a mut Rng,
    /// The user whose tree it mostly is.
    account: Account,
    /// About one choice in this many is one that can make a copy fail.
    hazards: u32,
    tree: Tree,
}

impl<'a> Grower<'a> {
    pub fn new(rng: &'a mut Rng, account: Account, hazards: u32) -> Self {
        let mode = rng.pick(&[0o755, 0o755, 0o700, 0o2775]);
        let group = rng.pick(&[account.id, TEAM]);
        let root = Node { kind: Kind::Folder, mode, owner: account.id, group, time: 1_000_000_000 };
        Self { rng, account, hazards, tree: Tree([(PathBuf::new(), root)].into()) }
    }

    /// Adds up to `count` nodes anywhere.
    pub fn scatter(&mut self, count: usize) {
        for _ in 0..count {
            let folder = self.rng.pick(&self.tree.folders());
            let path = folder.join(name(self.rng));
            let kind = self.kind(&path);
            self.add(&path, kind);
        }
    }

    /// Adds something at `path` for a copy of `original` to meet, if `path` is in a folder.
    pub fn meet(&mut self, path: &Path, original: &Kind) {
        let kind = match original {
            _ if self.is_hazard() => self.kind(path),
            Kind::Folder => Kind::Folder,
            Kind::File(data) if self.rng.one_in(5) => Kind::File(*data),
            Kind::File(data) if self.rng.one_in(5) => Kind::File(Data::of_length(self.rng, data.length)),
            _ => Kind::File(Data::draw(self.rng)),
        };
        if !self.has_room(path) || !self.rng.one_in(5) {
            return self.add(path, kind);
        }
        let elsewhere = PathBuf::from(format!("shared{}", self.tree.0.len()));
        self.add(&elsewhere, kind.clone());
        match kind {
            Kind::File(_) if self.rng.bool() => self.add(path, Kind::HardLink(elsewhere)),
            _ => self.add(path, link(path, &elsewhere)),
        }
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    fn has_room(&self, path: &Path) -> bool {
        let parent = path.parent().and_then(|parent| self.tree.0.get(parent));
        parent.is_some_and(|parent| parent.kind == Kind::Folder) && !self.tree.0.contains_key(path)
    }

    fn add(&mut self, path: &Path, kind: Kind) {
        if !self.has_room(path) {
            return;
        }
        // A link that is drawn for one depth would lead out of the tree from another.
        let kind = match kind {
            Kind::Link(target) if climb(&target) >= path.components().count() => Kind::Link(NOWHERE.into()),
            kind => kind,
        };
        let mode = if kind == Kind::Folder { self.folder_mode() } else { self.file_mode() };
        let may_differ = self.account.is_root() && self.rng.one_in(3);
        let is_foreign = may_differ || self.is_hazard();
        let owner = if is_foreign { self.rng.pick(&[0, PLAIN, STRANGER]) } else { self.account.id };
        let group = self.rng.pick(&[owner, owner, owner, TEAM, TEAM, STRANGER]);
        let time = self.rng.i64(1_000_000_000..RECENT);
        self.tree.0.insert(path.into(), Node { kind, mode, owner, group, time });
    }

    fn kind(&mut self, path: &Path) -> Kind {
        if self.is_hazard() {
            return match self.rng.u32(..4) {
                0 => Kind::Fifo,
                1 => Kind::Link(NOWHERE.into()),
                2 => link(path, path),
                _ => link(path, self.rng.pick(&path.ancestors().skip(1).collect::<Vec<_>>())),
            };
        }
        let files = self.tree.files();
        match self.rng.u32(..12) {
            0..4 if path.components().count() <= DEEPEST => Kind::Folder,
            4 if !files.is_empty() => Kind::HardLink(self.rng.pick(&files)),
            5 if !files.is_empty() => link(path, &self.rng.pick(&self.tree.paths())),
            _ => Kind::File(Data::draw(self.rng)),
        }
    }

    fn file_mode(&mut self) -> u32 {
        if self.is_hazard() {
            return self.rng.pick(&[0o000, 0o200, 0o444, 0o066, 0o4755, 0o2755]);
        }
        self.rng.pick(&[0o644, 0o644, 0o600, 0o640, 0o664, 0o666, 0o755, 0o777, 0o444, 0o400])
    }

    fn folder_mode(&mut self) -> u32 {
        if self.is_hazard() {
            return self.rng.pick(&[0o000, 0o311, 0o644, 0o555]);
        }
        self.rng.pick(&[0o755, 0o755, 0o700, 0o750, 0o775, 0o777, 0o2775, 0o2770, 0o1777, 0o555])
    }

    fn is_hazard(&mut self) -> bool {
        self.rng.one_in(self.hazards)
    }
}

pub fn name(rng: &mut Rng) -> PathBuf {
    if rng.one_in(4) { OsStr::from_bytes(rng.pick(ODD_NAMES)).into() } else { rng.pick(NAMES).into() }
}

/// A link at `path` to `target`, which are both from the root.
fn link(path: &Path, target: &Path) -> Kind {
    let to_root: PathBuf = path.components().skip(1).map(|_| "..").collect();
    let way: PathBuf = to_root.components().chain(target.components()).collect();
    Kind::Link(if way.as_os_str().is_empty() { ".".into() } else { way })
}

/// How many folders a link's target goes up by.
fn climb(target: &Path) -> usize {
    target.iter().take_while(|&part| part == "..").count()
}
