//! The files that are in effect, and the tunnels and groups that their names stand for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tracing::warn;

use super::file::{Group, LAYOUT, SavedFile, TunnelTable};
use super::merge::SavedTunnel;
use super::overrides;
use super::source::{self, FileText};
use crate::background::registry::{Name, Origin, SavedFacts, TunnelId};
use crate::base::failure::{Failure, Kind};
use crate::tunnel::settings::TunnelSettings;

/// The files that are in effect, nearest first: the one that was named, or else the project's and the personal one.
pub struct Catalog(Vec<SavedFile>);

/// A tunnel or a group, and where it is defined.
pub struct Definition {
    pub name: Name,
    pub path: PathBuf,
    pub line: usize,
    pub defined: Defined,
}

/// What a definition says.
pub enum Defined {
    Tunnel(Box<TunnelSettings>),
    Group(Vec<Name>),
}

/// What a name stands for. A tunnel comes with its own file and those beneath it.
enum Named<'a> {
    Tunnel(&'a TunnelTable, &'a [SavedFile]),
    Group(&'a Group, &'a SavedFile),
}

impl Catalog {
    /// Reads the file that was passed with `--config`, or else those that are found.
    pub fn read(config: Option<&Path>) -> Result<Self, Failure> {
        if let Some(path) = config {
            return Ok(Self(vec![SavedFile::parse(FileText::named(path)?)?]));
        }
        let mut files = Vec::new();
        if let Some(source) = FileText::project()? {
            files.push(SavedFile::parse(source)?);
        }
        files.extend(read_personal(files.is_empty())?);
        if files.is_empty() {
            return Err(source::none_found());
        }
        Ok(Self(files))
    }

    /// Returns the files' paths, in words for a message.
    pub fn paths(&self) -> String {
        let paths: Vec<_> = self.0.iter().map(|file| file.source.path.display().to_string()).collect();
        paths.join(" and ")
    }

    /// Returns the name of each tunnel and group, once.
    pub fn names(&self) -> Vec<&Name> {
        let mut names = Vec::new();
        let mut seen = BTreeSet::new();
        for file in &self.0 {
            names.extend(file.tunnels.iter().map(|tunnel| &tunnel.name));
            names.extend(file.groups.iter().map(|group| &group.name));
        }
        names.retain(|&name| seen.insert(name));
        names
    }

    /// Returns the names of the nearest file's tunnels, in its order. It must have some. One that only lends its keys to
    /// others, and is not a whole tunnel by itself, is left out.
    pub fn nearest_names(&self) -> Result<Vec<Name>, Failure> {
        let file = &self.0[0];
        if file.tunnels.is_empty() {
            return Err(Kind::Usage
                .because(format!("{} has no tunnels", file.source.path.display()))
                .hint(LAYOUT));
        }
        let bases: BTreeSet<_> = file.tunnels.iter().filter_map(|it| Some(&it.base.as_ref()?.name)).collect();
        let mut names = Vec::new();
        for table in &file.tunnels {
            let tunnel = SavedTunnel::merge(table, &self.0, &TunnelSettings::default())?;
            let is_whole = tunnel.has_target() && tunnel.settings.has_destination();
            if is_whole || !bases.contains(&table.name) {
                names.push(table.name.clone());
            }
        }
        Ok(names)
    }

    /// Returns every tunnel and group that no nearer file hides, whether or not it is trusted.
    pub fn definitions(&self, flags: &TunnelSettings) -> Result<Vec<Definition>, Failure> {
        let mut definitions = Vec::new();
        for name in self.names() {
            let (file, offset, defined) = match self.find(name)? {
                Named::Group(group, file) => (file, group.offset, Defined::Group(group.members.clone())),
                Named::Tunnel(table, files) => {
                    let settings = SavedTunnel::merge(table, files, flags)?.settings;
                    (&files[0], table.offset, Defined::Tunnel(settings.into()))
                }
            };
            let path = file.source.path.clone();
            definitions.push(Definition {
                name: name.clone(),
                path,
                line: file.source.line_at(offset),
                defined,
            });
        }
        Ok(definitions)
    }

    /// Returns the id of the tunnel or the group that a name stands for.
    pub fn id_of(&self, name: &Name) -> Option<TunnelId> {
        match self.find(name).ok()? {
            Named::Tunnel(_, files) => Some(files[0].id_of(name)),
            Named::Group(_, file) => Some(file.id_of(name)),
        }
    }

    /// Returns the tunnels of a group, or `None` if the name is not one.
    pub fn group(&self, name: &Name) -> Option<Vec<TunnelId>> {
        let Ok(Named::Group(group, file)) = self.find(name) else { return None };
        Some(group.members.iter().map(|member| self.id_of(member).unwrap_or(file.id_of(member))).collect())
    }

    /// Returns what a running tunnel is to know of its file.
    pub fn facts_of(&self, tunnel: &SavedTunnel) -> SavedFacts {
        let mut origin = Origin::default();
        if let Ok(Named::Tunnel(_, files)) = self.find(&tunnel.id.name) {
            origin.file =
                std::path::absolute(&files[0].source.path).ok().map(|path| path.display().to_string());
        }
        for file in &self.0 {
            for group in file.groups.iter().filter(|group| group.members.contains(&tunnel.id.name)) {
                origin.groups.extend(self.id_of(&group.name).zip(self.group(&group.name)));
            }
        }
        let untrusted_variables = tunnel.untrusted_variables.clone();
        SavedFacts { origin, env: tunnel.settings.env.clone(), untrusted_variables }
    }

    /// Returns each tunnel that `names` stand for once, with `flags` in place of its keys.
    pub fn tunnels(&self, names: &[Name], flags: &TunnelSettings) -> Result<Vec<SavedTunnel>, Failure> {
        let mut tunnels: Vec<SavedTunnel> = Vec::new();
        for name in names {
            for tunnel in self.expand(name, flags)? {
                if tunnels.iter().all(|earlier| earlier.id != tunnel.id) {
                    tunnels.push(tunnel);
                }
            }
        }
        let mut as_written = Vec::new();
        for tunnel in &tunnels {
            if let Named::Tunnel(table, files) = self.find(&tunnel.id.name)? {
                as_written.push(SavedTunnel::merge(table, files, &TunnelSettings::default())?);
            }
        }
        overrides::check(&as_written, flags)?;
        Ok(tunnels)
    }

    /// Returns the one tunnel that a name stands for, for a command that takes only its target and its identity.
    pub fn way_to_target(&self, name: &Name, flags: &TunnelSettings) -> Result<SavedTunnel, Failure> {
        let Named::Tunnel(table, files) = self.find(name)? else { return Err(is_a_group(name)) };
        let tunnel = merge_with_trust(table, files, flags)?;
        if !tunnel.has_target() {
            return Err(files[0].source.mistake(table.offset, format_args!("{name} has no target")));
        }
        Ok(tunnel)
    }

    /// Returns the one tunnel that a name stands for.
    pub fn tunnel(&self, name: &Name, flags: &TunnelSettings) -> Result<SavedTunnel, Failure> {
        let mut tunnels = self.tunnels(std::slice::from_ref(name), flags)?;
        if tunnels.len() != 1 {
            return Err(is_a_group(name));
        }
        Ok(tunnels.remove(0))
    }

    fn expand(&self, name: &Name, flags: &TunnelSettings) -> Result<Vec<SavedTunnel>, Failure> {
        match self.find(name)? {
            Named::Tunnel(table, files) => Ok(vec![merge_and_check(table, files, flags)?]),
            Named::Group(group, file) => {
                group.members.iter().map(|member| self.member(member, group, file, flags)).collect()
            }
        }
    }

    /// Returns a tunnel of a group that is in `file`.
    fn member(
        &self,
        name: &Name,
        group: &Group,
        file: &SavedFile,
        flags: &TunnelSettings,
    ) -> Result<SavedTunnel, Failure> {
        let Ok(Named::Tunnel(table, files)) = self.find(name) else {
            let why = format!("the group {} has {name}, which is not a tunnel", group.name);
            return Err(file.source.mistake(group.offset, why));
        };
        let mut tunnel = merge_and_check(table, files, flags)?;
        // A project's group could otherwise bring in the variables of any of the user's own tunnels.
        let sets_variables = files[0]
            .lineage(table)?
            .iter()
            .flat_map(|it| &it.settings)
            .any(|setting| setting.key.sets_variables);
        let is_from_another_file = !std::ptr::eq(file, &files[0]);
        if sets_variables && is_from_another_file {
            let refusal = format!("{name} sets a command's variables, so it can't be put in a group");
            if let Err(failure) = file.require_trust(group.offset, &refusal) {
                tunnel.untrusted_variables.get_or_insert(failure);
            }
        }
        Ok(tunnel)
    }

    fn find(&self, name: &Name) -> Result<Named<'_>, Failure> {
        for (index, file) in self.0.iter().enumerate() {
            if let Some(table) = file.tunnels.iter().find(|table| table.name == *name) {
                return Ok(Named::Tunnel(table, &self.0[index..]));
            }
            if let Some(group) = file.groups.iter().find(|group| group.name == *name) {
                return Ok(Named::Group(group, file));
            }
        }
        let failure = Kind::Usage.because(format!("there is no tunnel called {name} in {}", self.paths()));
        let names: Vec<_> = self.names().into_iter().map(Name::to_string).collect();
        if names.is_empty() {
            return Err(failure.hint(LAYOUT));
        }
        let verb = if self.0.len() == 1 { "it has" } else { "they have" };
        Err(failure.hint(format!("{verb} {}", names.join(", "))))
    }
}

fn merge_and_check(
    table: &TunnelTable,
    files: &[SavedFile],
    flags: &TunnelSettings,
) -> Result<SavedTunnel, Failure> {
    let tunnel = merge_with_trust(table, files, flags)?;
    tunnel.check(|why| files[0].source.mistake(table.offset, format_args!("{} {why}", table.name)))?;
    Ok(tunnel)
}

fn merge_with_trust(
    table: &TunnelTable,
    files: &[SavedFile],
    flags: &TunnelSettings,
) -> Result<SavedTunnel, Failure> {
    let mut tunnel = SavedTunnel::merge(table, files, flags)?;
    tunnel.untrusted_key.take().map_or(Ok(tunnel), Err)
}

fn is_a_group(name: &Name) -> Failure {
    Kind::Usage.because(format!("{name} is a group, and this command takes one tunnel"))
}

/// Reads the personal file. Beneath a project's, one that is faulty is passed over only if it is known to have no
/// defaults, since those choose and guard the identity of the project's tunnels.
fn read_personal(is_the_only: bool) -> Result<Option<SavedFile>, Failure> {
    let Some(source) = FileText::personal()? else { return Ok(None) };
    let has_defaults = SavedFile::has_defaults(&source)?;
    match SavedFile::parse(source) {
        Ok(file) => Ok(Some(file)),
        Err(failure) if is_the_only || has_defaults => Err(failure),
        Err(failure) => {
            warn!("{}", failure.context("your personal tunnels are left out").explained());
            Ok(None)
        }
    }
}
