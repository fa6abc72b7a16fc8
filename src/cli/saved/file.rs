//! One file, with the keys and values of each of its tables checked.

use toml::Spanned;

use super::document::{Map, SavedDocument, TomlValue, in_order};
use super::source::{Discovery, FileText, project_of};
use super::table::{self, EXTENDS, Setting};
use super::trust::Trust;
use crate::background::registry::{Name, Project, TunnelId};
use crate::base::failure::Failure;
use crate::tunnel::settings::Key;

pub const LAYOUT: &str = "each tunnel is a table, which starts with a line such as [tunnels.db]; the only other tables \
                          are [defaults] and [groups]";
/// How many characters of a line with bad syntax are shown.
const MAX_SHOWN: usize = 200;
/// The longest chain of tunnels that one may extend.
const MAX_BASES: usize = 16;

/// A file in which each value is good by itself. Combinations are checked once the layers and flags are merged.
pub struct SavedFile {
    pub source: FileText,
    pub project: Option<Project>,
    pub defaults: Vec<Setting>,
    pub tunnels: Vec<TunnelTable>,
    pub groups: Vec<Group>,
}

/// A tunnel as its own table has it.
pub struct TunnelTable {
    pub name: Name,
    pub offset: usize,
    pub settings: Vec<Setting>,
    pub base: Option<Base>,
}

/// The tunnel that another extends, and where it says so.
pub struct Base {
    pub name: Name,
    offset: usize,
}

/// A name for several tunnels.
pub struct Group {
    pub name: Name,
    pub offset: usize,
    pub members: Vec<Name>,
}

impl SavedFile {
    pub fn parse(source: FileText) -> Result<Self, Failure> {
        let document = parse_document(&source)?;
        let mut tunnels = Vec::new();
        for (written, mut keys) in in_order(document.tunnels) {
            let base = keys.remove(EXTENDS).map(|value| parse_base(&value, &source)).transpose()?;
            tunnels.push(TunnelTable {
                name: parse_name(&written, &source)?,
                offset: written.span().start,
                settings: table::parse(keys, &source)?,
                base,
            });
        }
        let groups = parse_groups(document.groups, &tunnels, &source)?;
        let defaults = table::parse(document.defaults, &source)?;
        let file = Self { project: project_of(&source.path), source, defaults, tunnels, groups };
        for table in &file.tunnels {
            file.lineage(table)?;
        }
        Ok(file)
    }

    /// Whether a file has defaults. That can be told despite a mistake in one of its keys, but not in its layout.
    pub fn has_defaults(source: &FileText) -> Result<bool, Failure> {
        Ok(!parse_document(source)?.defaults.is_empty())
    }

    /// Returns all of its settings, in the order of its lines.
    pub fn settings(&self) -> Vec<&Setting> {
        let mut all: Vec<_> = self.defaults.iter().collect();
        for tunnel in &self.tunnels {
            all.extend(&tunnel.settings);
        }
        all.sort_by_key(|setting| setting.offset);
        all
    }

    pub fn default_for(&self, key: &Key) -> Option<&Setting> {
        table::find(&self.defaults, key.name)
    }

    /// Returns the id of one of its tunnels or groups.
    pub fn id_of(&self, name: &Name) -> TunnelId {
        TunnelId { name: name.clone(), project: self.project.clone() }
    }

    /// Returns one of its tables, and then each that lends it keys, nearest first.
    pub fn lineage<'a>(&'a self, table: &'a TunnelTable) -> Result<Vec<&'a TunnelTable>, Failure> {
        let mut tables = vec![table];
        let mut last = table;
        while let Some(Base { name, offset }) = &last.base {
            let Some(base) = self.tunnels.iter().find(|it| it.name == *name) else {
                let failure = self
                    .source
                    .mistake(*offset, format_args!("{EXTENDS}: this file has no tunnel called {name}"));
                return Err(failure.hint("a tunnel can extend only one in the same file"));
            };
            if tables.iter().any(|it| it.name == *name) {
                return Err(self.source.mistake(*offset, format_args!("{name} would extend itself")));
            }
            if tables.len() > MAX_BASES {
                let why = format_args!("{} would extend more than {MAX_BASES} tunnels", table.name);
                return Err(self.source.mistake(table.offset, why));
            }
            tables.push(base);
            last = base;
        }
        Ok(tables)
    }

    /// Fails if it is a project's file that the user has not vouched for. `refusal` says what it can't do at `offset`.
    pub fn require_trust(&self, offset: usize, refusal: &str) -> Result<(), Failure> {
        let how = match self.source.discovery {
            Discovery::Project(Trust::Never) => "was found rather than named, and that you have not trusted",
            Discovery::Project(Trust::Changed) => "has changed since you trusted it",
            Discovery::Project(Trust::Trusted) | Discovery::Named | Discovery::Personal => return Ok(()),
        };
        let failure = self.source.mistake(offset, format_args!("{refusal} by a file that {how}"));
        Err(failure.hint("read the file, and then run `ssm-tunnel trust` or name it with --config"))
    }
}

fn parse_document(source: &FileText) -> Result<SavedDocument, Failure> {
    let root = toml::de::DeTable::parse(&source.text).map_err(|error| syntax_mistake(&error, source))?;
    SavedDocument::read(root).map_err(|error| source.mistake(offset_of(&error), error.message()).hint(LAYOUT))
}

/// Describes bad syntax. Escapes in its line show up characters that look like the right ones, as in text pasted from a
/// web page.
fn syntax_mistake(error: &toml::de::Error, source: &FileText) -> Failure {
    let offset = offset_of(error);
    let line = source.text.lines().nth(source.line_at(offset) - 1).unwrap_or_default();
    let mut shown = String::new();
    for character in line.chars().take(MAX_SHOWN) {
        if character.is_ascii() {
            shown.push(character);
        } else {
            shown += &format!("<U+{:04X}>", u32::from(character));
        }
    }
    source.mistake(offset, error.message()).hint(format!("the line is: {shown}"))
}

fn offset_of(error: &toml::de::Error) -> usize {
    error.span().unwrap_or_default().start
}

fn parse_groups(
    table: Map<Vec<Spanned<String>>>,
    tunnels: &[TunnelTable],
    source: &FileText,
) -> Result<Vec<Group>, Failure> {
    let mut groups = Vec::new();
    for (written, members) in in_order(table) {
        let name = parse_name(&written, source)?;
        let offset = written.span().start;
        if tunnels.iter().any(|tunnel| tunnel.name == name) {
            return Err(source.mistake(offset, format_args!("{name} is both a group and a tunnel")));
        }
        if members.is_empty() {
            return Err(source.mistake(offset, format_args!("the group {name} is empty")));
        }
        let members = members.iter().map(|member| parse_name(member, source)).collect::<Result<_, _>>()?;
        groups.push(Group { name, offset, members });
    }
    Ok(groups)
}

fn parse_base(value: &Spanned<TomlValue>, source: &FileText) -> Result<Base, Failure> {
    let offset = value.span().start;
    let name = match value.get_ref() {
        TomlValue::Text(text) => text.parse(),
        _ => Err("it is the name of one tunnel".into()),
    };
    Ok(Base { name: name.map_err(|why| source.mistake(offset, format_args!("{EXTENDS}: {why}")))?, offset })
}

fn parse_name(written: &Spanned<String>, source: &FileText) -> Result<Name, Failure> {
    written.get_ref().parse().map_err(|why: String| source.mistake(written.span().start, why))
}
