//! Tunnels that are saved in `ssm-tunnel.toml`. Later releases must read today's files, so a key never goes
//! away or changes its meaning.

mod document;
mod keys;
mod source;
mod table;

use std::path::Path;

use crate::aws::{Aws, Settings};
use crate::cli::DefaultPort;
use crate::failure::{Failure, Kind};
use crate::registry::Name;
use crate::tunnel::TunnelSpec;
pub use keys::Flags;
use source::Source;
use table::Table;

/// A file in which every key and value has been checked.
pub struct File {
    source: Source,
    tables: Vec<Table>,
}

/// A table, with the command line's flags in place of its keys.
pub struct SavedTunnel {
    pub name: Name,
    pub settings: Settings,
    pub spec: TunnelSpec,
}

impl File {
    /// Reads the file that was passed with `--config`, or else the nearest.
    pub fn read(config: Option<&Path>) -> Result<Self, Failure> {
        let source = config.map_or_else(Source::discover, Source::trusted)?;
        Ok(Self { tables: table::parse(&source)?, source })
    }

    pub fn path(&self) -> &Path {
        &self.source.path
    }

    /// The tunnels' names, in the file's order.
    pub fn names(&self) -> Vec<Name> {
        self.tables.iter().map(|table| table.name.clone()).collect()
    }

    /// Returns each of `names` once, with `flags` in place of its keys.
    pub fn tunnels(
        &self,
        names: &[Name],
        flags: &Flags,
        default_port: DefaultPort,
    ) -> Result<Vec<SavedTunnel>, Failure> {
        let distinct = names.iter().enumerate().filter(|(index, name)| !names[..*index].contains(name));
        distinct.map(|(_, name)| self.tunnel(self.table(name)?, flags, default_port)).collect()
    }

    fn table(&self, name: &Name) -> Result<&Table, Failure> {
        self.tables.iter().find(|table| table.name == *name).ok_or_else(|| {
            let names: Vec<_> = self.names().iter().map(Name::to_string).collect();
            Kind::Usage
                .because(format!("there is no tunnel called {name} in {}", self.path().display()))
                .hint(format!("it has {}", names.join(", ")))
        })
    }

    fn tunnel(
        &self,
        table: &Table,
        flags: &Flags,
        default_port: DefaultPort,
    ) -> Result<SavedTunnel, Failure> {
        let mistake = |why: &str| self.source.mistake(table.offset, format_args!("{} {why}", table.name));
        let mut merged = flags.clone();
        for (key, text) in table.values.iter().filter(|(key, _)| !flags.displace(key)) {
            merged.fill(key, text, &self.source).map_err(|why| mistake(&why))?;
        }
        let (Flags { tunnel, global }, listen) = (&merged, &merged.tunnel.listen);
        let needs_port =
            listen.remote_host.is_some() || listen.local_port.is_some() || listen.local_socket.is_some();
        if needs_port && listen.port.is_none() {
            return Err(mistake("has no port")
                .hint("remote-host, local-port and local-socket go with port, and not with L"));
        }
        if listen.local_socket.is_some() && (listen.local_port.is_some() || listen.bind.is_some()) {
            return Err(mistake("can't have both local-socket and local-port or bind"));
        }
        if tunnel.session.node.target.is_none() {
            return Err(mistake("has no target"));
        }
        if !listen.has_destination() {
            return Err(mistake("has no port"));
        }
        let unusable = |failure: Failure| mistake(&format!("can't be used: {failure}"));
        let (settings, spec) =
            (global.settings().map_err(unusable)?, tunnel.spec(default_port).map_err(unusable)?);
        Ok(SavedTunnel { name: table.name.clone(), settings, spec })
    }
}

/// Loads an identity for each tunnel. Those with the same settings share theirs, and so log in only once.
pub async fn identities(tunnels: &[SavedTunnel]) -> Vec<Result<Aws, Failure>> {
    let mut loaded: Vec<Result<Aws, Failure>> = Vec::new();
    for tunnel in tunnels {
        loaded.push(match tunnels.iter().zip(&loaded).find(|(other, _)| other.settings == tunnel.settings) {
            Some((_, aws)) => aws.clone(),
            None => Aws::load(tunnel.settings.clone()).await,
        });
    }
    loaded
}
