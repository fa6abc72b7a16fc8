//! Which running tunnel or group a name means, when several projects may each have one of that name.
//!
//! A name that the project in the current folder defines is never taken for another project's. Any other is taken for
//! whichever has it, as long as only one does.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;
use clap::Args;

use super::saved::{self, Catalog};
use crate::background::registry::{Name, Origin, Project, Registry, TunnelId, not_running};
use crate::base::failure::{Failure, Kind};

/// A tunnel or a group, as the user names it.
#[derive(Debug, Clone)]
pub enum Reference {
    Name(Name),
    /// `NAME@PROJECT`, or `NAME@` for the one that has no project.
    Id(TunnelId),
}

// Whose names a command takes.
#[derive(Debug, Default, Args)]
pub struct ProjectArgs {
    /// Take the names for this file's, instead of looking for one
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

/// What a reference means.
pub enum Meaning {
    Tunnel(TunnelId),
    Group { id: TunnelId, members: Vec<TunnelId> },
}

/// The tunnels that have left a trace in the registry, as they look from the current folder.
pub struct Running {
    project: Option<Project>,
    /// The files in effect, if they can be read. That is put off, so that none gets in the way of stopping a tunnel.
    catalog: OnceCell<Option<Catalog>>,
    tunnels: BTreeMap<TunnelId, Trace>,
}

#[derive(Default)]
struct Trace {
    is_running: bool,
    origin: Origin,
}

impl Running {
    /// Finds the tunnels that are running or were killed.
    pub async fn find(registry: &Registry, project: &ProjectArgs) -> Result<Self> {
        let config = project.config.as_deref();
        let catalog = OnceCell::new();
        if config.is_some() {
            let _ = catalog.set(Some(Catalog::read(config)?));
        }
        let mut ids = BTreeSet::from_iter(registry.ids_with_files()?);
        ids.extend(registry.ids().await?);
        let mut tunnels = BTreeMap::new();
        for id in ids {
            let origin = registry.last_record(&id).unwrap_or_default().origin;
            tunnels.insert(id.clone(), Trace { is_running: registry.is_running(&id), origin });
        }
        Ok(Self { project: saved::current_project(config), catalog, tunnels })
    }

    /// Lets names also mean these tunnels, which may have stopped.
    pub fn with_stopped(mut self, ids: Vec<TunnelId>) -> Self {
        for id in ids {
            self.tunnels.entry(id).or_default();
        }
        self
    }

    /// The shortest way to name each tunnel from here, and then each of their groups.
    pub fn choices(&self) -> Vec<String> {
        let groups: BTreeSet<_> = self.groups().map(|(id, _)| id).collect();
        self.tunnels.keys().chain(groups).map(|id| self.label(id)).collect()
    }

    /// The shortest way to name a tunnel or a group from here that can't be taken for one of this project's.
    pub fn label(&self, id: &TunnelId) -> String {
        match self.resolve(&Reference::Name(id.name.clone())) {
            Ok(Meaning::Tunnel(meant) | Meaning::Group { id: meant, .. })
                if meant == *id && !self.is_of_another_project(id) =>
            {
                id.name.to_string()
            }
            _ => in_full(id),
        }
    }

    /// Whether the current folder has a project, and a tunnel or a group has a different one.
    pub fn is_of_another_project(&self, id: &TunnelId) -> bool {
        self.project.is_some() && id.project.is_some() && id.project != self.project
    }

    /// The error for a command that needs a tunnel to be running.
    pub fn not_running(&self, id: &TunnelId) -> Failure {
        not_running(&self.label(id))
    }

    /// Finds what a reference means. A tunnel that it gives need not be running.
    pub fn resolve(&self, reference: &Reference) -> Result<Meaning, Failure> {
        let name = match reference {
            Reference::Id(id) if self.tunnels.contains_key(id) => return Ok(Meaning::Tunnel(id.clone())),
            Reference::Id(id) => return Ok(self.recorded(id)),
            Reference::Name(name) => name,
        };
        let own = TunnelId { name: name.clone(), project: self.project.clone() };
        let plain = TunnelId::from(name.clone());
        // One from `forward --name`, or from an earlier version, may have been started in any folder.
        let is_from_anywhere =
            self.tunnels.get(&plain).is_some_and(|it| it.is_running && it.origin.file.is_none());
        if own != plain && self.is_running(&own) {
            return if is_from_anywhere {
                Err(ambiguity(name, &[&own, &plain]))
            } else {
                Ok(Meaning::Tunnel(own))
            };
        }
        if is_from_anywhere {
            return Ok(Meaning::Tunnel(plain));
        }
        let catalog = self.catalog.get_or_init(|| Catalog::read(None).ok());
        let defined = match catalog {
            Some(catalog) => catalog.id_of(name),
            // A project's file that can't be read may define any name.
            None => self.project.as_ref().map(|_| own),
        };
        let Some(id) = defined else { return self.resolve_elsewhere(name) };
        if let Some(members) = catalog.as_ref().and_then(|catalog| catalog.group(name)) {
            return Ok(Meaning::Group { id, members });
        }
        if self.tunnels.contains_key(&id) {
            return Ok(Meaning::Tunnel(id));
        }
        if let group @ Meaning::Group { .. } = self.recorded(&id) {
            return Ok(group);
        }
        let others: Vec<_> =
            self.namesakes(name).into_iter().filter(|it| self.is_running(it)).map(in_full).collect();
        if others.is_empty() {
            return Err(not_running(name));
        }
        Err(Kind::Other
            .because(format!("this folder's tunnel {name} is not running"))
            .hint(format!("if you mean another project's, write {}", others.join(" or "))))
    }

    /// Finds what a name means that no file here defines.
    fn resolve_elsewhere(&self, name: &Name) -> Result<Meaning, Failure> {
        match self.namesakes(name)[..] {
            [] => Ok(Meaning::Tunnel(name.clone().into())),
            [only] => self.resolve(&Reference::Id(only.clone())),
            ref several => Err(ambiguity(name, several)),
        }
    }

    /// The tunnels and groups with a name. Tunnels that have ended count only if there is nothing else.
    fn namesakes(&self, name: &Name) -> Vec<&TunnelId> {
        let tunnels = self.tunnels.keys().filter(|id| id.name == *name);
        let mut live: BTreeSet<_> = self.groups().map(|(id, _)| id).filter(|id| id.name == *name).collect();
        live.extend(tunnels.clone().filter(|id| self.is_running(id)));
        if live.is_empty() { tunnels.collect() } else { live.into_iter().collect() }
    }

    /// The group with this id, as its tunnels have recorded it. Failing that, the id is taken for a tunnel's.
    fn recorded(&self, id: &TunnelId) -> Meaning {
        let mut members = Vec::new();
        for member in self.groups().filter(|(group, _)| *group == id).flat_map(|(_, members)| members) {
            if !members.contains(member) {
                members.push(member.clone());
            }
        }
        if members.is_empty() {
            Meaning::Tunnel(id.clone())
        } else {
            Meaning::Group { id: id.clone(), members }
        }
    }

    fn groups(&self) -> impl Iterator<Item = (&TunnelId, &Vec<TunnelId>)> {
        self.tunnels.values().flat_map(|trace| &trace.origin.groups)
    }

    fn is_running(&self, id: &TunnelId) -> bool {
        self.tunnels.get(id).is_some_and(|trace| trace.is_running)
    }
}

impl Meaning {
    pub fn tunnels(&self) -> &[TunnelId] {
        match self {
            Self::Tunnel(id) => std::slice::from_ref(id),
            Self::Group { members, .. } => members,
        }
    }
}

impl FromStr for Reference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('@') {
            Some((name, "")) => Ok(Self::Id(name.parse::<Name>()?.into())),
            Some(_) => text.parse().map(Self::Id),
            None => text.parse().map(Self::Name),
        }
    }
}

/// Returns each tunnel of `meanings` once, in their order.
pub fn tunnels_of(meanings: &[Meaning]) -> Vec<TunnelId> {
    let mut seen = BTreeSet::new();
    meanings.iter().flat_map(Meaning::tunnels).filter(|&id| seen.insert(id)).cloned().collect()
}

/// Writes an id so that it means the same in every folder.
fn in_full(id: &TunnelId) -> String {
    if id.project.is_some() { id.to_string() } else { format!("{id}@") }
}

fn ambiguity(name: &Name, ids: &[&TunnelId]) -> Failure {
    let ids: Vec<_> = ids.iter().copied().map(in_full).collect();
    Kind::Usage.because(format!("more than one is called {name}")).hint(format!("write {}", ids.join(" or ")))
}
