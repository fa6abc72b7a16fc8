//! One random copy: its two trees and its arguments.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use ssm_sim::TARGET;

use super::grower::{self, Grower};
use super::tree::{Kind, Tree};
use crate::differential::account::Account;
use crate::differential::data::Data;
use crate::differential::seeds::Draw;
use crate::differential::site::Setup;

const PATTERNS: &[&str] = &["*", "*.txt", "?", "[ab]", "[!a]*", ".e*", "*/*"];

/// The one pattern that is ever given to `--exclude`.
pub const EXCLUDED: &str = "*.txt";

#[derive(Debug, Clone)]
pub struct Case {
    pub setup: Setup,
    pub is_upload: bool,
    pub is_recursive: bool,
    pub preserves: bool,
    pub excludes: bool,
    /// Paths or wildcards, from the root of the source's tree.
    pub sources: Vec<String>,
    /// A path from the root of the destination's tree.
    pub destination: String,
    pub source_tree: Tree,
    pub destination_tree: Tree,
}

impl Case {
    /// About one choice in `hazards` is one that can make the copy fail.
    pub fn draw(rng: &mut Rng, hazards: u32) -> Self {
        let mut case = Self {
            setup: Setup::draw(rng),
            is_upload: rng.bool(),
            is_recursive: !rng.one_in(8),
            preserves: rng.one_in(3),
            excludes: rng.one_in(12),
            sources: Vec::new(),
            destination: String::new(),
            source_tree: Tree::default(),
            destination_tree: Tree::default(),
        };
        let size = rng.usize(2..24);
        let mut grower = Grower::new(rng, case.reader(), hazards);
        grower.scatter(size);
        case.source_tree = grower.tree().clone();
        for _ in 0..rng.pick(&[1, 1, 1, 2, 3]) {
            let source = case.draw_source(rng, hazards);
            case.sources.push(source);
        }
        case.draw_destination(rng, hazards);
        case
    }

    fn draw_source(&self, rng: &mut Rng, hazards: u32) -> String {
        let folders = self.source_tree.folders();
        if !self.is_upload && rng.one_in(4) {
            let folder = rng.pick(&folders);
            let is_simple = |text: &&str| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '/');
            let folder = Path::new(folder.to_str().filter(is_simple).unwrap_or_default());
            return text(&folder.join(rng.pick(PATTERNS)));
        }
        if rng.one_in(hazards * 2) {
            return "absent".into();
        }
        if folders.len() > 1 && !rng.one_in(3) {
            // Of two folders the one that holds more is taken.
            let size =
                |folder: &PathBuf| self.source_tree.0.keys().filter(|it| it.starts_with(folder)).count();
            let folder = std::cmp::max_by_key(rng.pick(&folders[1..]), rng.pick(&folders[1..]), size);
            return text(&folder) + rng.pick(&["", "", "", "", "/", "/."]);
        }
        text(&rng.pick(&self.source_tree.paths()))
    }

    /// Draws the destination, and a tree that has something in many of the places that the copy will reach.
    fn draw_destination(&mut self, rng: &mut Rng, hazards: u32) {
        let mut choices = rng.fork();
        let mut grower = Grower::new(rng, self.writer(), hazards);
        let is_single = self.sources.len() == 1;
        let name = PathBuf::from(text(&grower::name(&mut choices)));
        let destination = match choices.u32(..8) {
            _ if choices.one_in(hazards * 3) => choices.pick(&["missing/new", "new"]).into(),
            0..2 if is_single => name,
            2 if is_single => {
                grower.meet(&name, &Kind::File(Data::draw(&mut choices)));
                name
            }
            0..6 => {
                grower.meet(&name, &Kind::Folder);
                name
            }
            _ => PathBuf::new(),
        };
        let overlap = choices.pick(&[0.0, 0.6, 0.9, 1.0]);
        for source in &self.sources {
            let is_content = source.ends_with("/.");
            let is_wildcard = !self.source_tree.0.contains_key(Path::new(source));
            let parent = Path::new(source).parent().unwrap();
            let scope = if is_wildcard { parent } else { Path::new(source) };
            let base = if is_content { scope } else { parent };
            for (path, node) in &self.source_tree.0 {
                if path.starts_with(scope) && path != base && choices.f64() < overlap {
                    grower.meet(&destination.join(path.strip_prefix(base).unwrap()), &node.kind);
                }
            }
        }
        grower.scatter(choices.usize(..4));
        self.destination_tree = grower.tree().clone();
        self.destination = text(&destination);
        if !self.destination.is_empty() && choices.one_in(6) {
            self.destination.push('/');
        }
    }

    /// Adds a file to a source that is a folder, or puts it in the place of one that is a file.
    pub fn add_file(&mut self, data: Data) {
        let source = Path::new(&self.sources[0]);
        let Some(mut node) = self.source_tree.0.get(source).cloned() else { return };
        let path = match node.kind {
            Kind::File(_) => source.to_owned(),
            Kind::Folder => source.components().collect::<PathBuf>().join("large"),
            _ => return,
        };
        node.kind = Kind::File(data);
        node.mode = 0o644;
        self.source_tree.0.insert(path, node);
    }

    /// The account on the source's side.
    pub fn reader(&self) -> Account {
        if self.is_upload { self.setup.local } else { self.setup.target }
    }

    /// The account on the destination's side.
    pub fn writer(&self) -> Account {
        if self.is_upload { self.setup.target } else { self.setup.local }
    }

    /// The arguments for the binary under test.
    pub fn arguments(&self) -> Vec<OsString> {
        let mut arguments = vec!["cp".to_owned()];
        if self.is_recursive {
            arguments.push("-r".into());
        }
        if self.preserves {
            arguments.push("-p".into());
        }
        if self.excludes {
            arguments.push(format!("--exclude={EXCLUDED}"));
        }
        arguments.push("--".into());
        arguments.extend(self.sources.iter().map(|source| location(source, !self.is_upload)));
        arguments.push(location(&self.destination, self.is_upload));
        arguments.into_iter().map(OsString::from).collect()
    }
}

/// A path as a user would write it, with `./` only where it would mean something else without.
fn location(path: &str, is_on_target: bool) -> String {
    let is_special = path == "-" || path.starts_with('~') || path.contains(':');
    let path = if is_special { format!("./{path}") } else { path.into() };
    match path.as_str() {
        _ if is_on_target => format!("{TARGET}:{path}"),
        "" => ".".into(),
        _ => path,
    }
}

/// A path for an argument. Names that are not UTF-8 are only ever met inside folders and through wildcards.
fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
