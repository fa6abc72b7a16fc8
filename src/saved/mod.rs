//! Tunnels that are saved in `ssm-tunnel.toml`. Later releases must read today's files, so a key never goes
//! away or changes its meaning.

mod keys;
mod source;
mod tables;

use std::ffi::OsString;
use std::path::Path;

use clap::Parser;
use clap::error::ErrorKind;

use crate::cli::{self, SavedArgs};
use crate::failure::{Failure, Kind};
use crate::registry::Name;
use keys::{KEYS, Key};
use source::Source;
use tables::Table;

/// The first of each pair, on the command line, also sets aside the second in the file.
const DISPLACES: [(&str, &str); 5] = [
    ("local-port", "local-socket"),
    ("bind", "local-socket"),
    ("local-socket", "local-port"),
    ("local-socket", "bind"),
    ("role-arn", "external-id"),
];

/// A file in which every key and value has been checked.
pub struct File {
    source: Source,
    tables: Vec<Table>,
}

pub struct Tunnel {
    pub name: Name,
    pub args: SavedArgs,
}

impl File {
    /// Looks for one, unless the user `named` it.
    pub fn read(named: Option<&Path>) -> Result<Self, Failure> {
        let source = named.map_or_else(Source::find, Source::named)?;
        Ok(Self { tables: tables::parse(&source)?, source })
    }

    pub fn path(&self) -> &Path {
        &self.source.path
    }

    /// In the file's order.
    pub fn names(&self) -> Vec<Name> {
        self.tables.iter().map(|table| table.name.clone()).collect()
    }

    /// Each of `names` once, with this process's flags in place of the file's keys.
    pub fn tunnels(&self, names: &[Name]) -> Result<Vec<Tunnel>, Failure> {
        let command_line = cli::CommandLine::of_this_process();
        let given: Vec<_> =
            KEYS.iter().filter_map(|key| Some((key, command_line.values(&key.id())?))).collect();
        let distinct = names.iter().enumerate().filter(|(index, name)| !names[..*index].contains(name));
        distinct.map(|(_, name)| self.tunnel(self.table(name)?, &given)).collect()
    }

    fn table(&self, name: &Name) -> Result<&Table, Failure> {
        self.tables.iter().find(|table| table.name == *name).ok_or_else(|| {
            let names: Vec<_> = self.names().iter().map(Name::to_string).collect();
            Kind::Usage
                .because(format!("there is no tunnel called {name} in {}", self.path().display()))
                .hint(format!("it has {}", names.join(", ")))
        })
    }

    fn tunnel(&self, table: &Table, given: &[(&'static Key, Vec<OsString>)]) -> Result<Tunnel, Failure> {
        let is_outranked = |key: &Key| {
            given.iter().any(|(flag, _)| flag.name == key.name || DISPLACES.contains(&(flag.name, key.name)))
        };
        let settings = table.settings.iter().filter(|(key, _)| !is_outranked(key)).chain(given);
        let flags = settings.flat_map(|(key, values)| values.iter().filter_map(|value| key.flag(value)));

        let mistake = |why: &str| self.source.mistake(table.offset, format_args!("{} {why}", table.name));
        let args = SavedArgs::try_parse_from(flags).map_err(|error| match error.kind() {
            ErrorKind::MissingRequiredArgument => mistake("has no port")
                .hint("remote-host, local-port and local-socket go with port, and not with L"),
            ErrorKind::ArgumentConflict => mistake("can't have both local-socket and local-port or bind"),
            other => mistake(&format!("can't be used: {other}")),
        })?;
        if args.tunnel.session.node.target.is_none() {
            return Err(mistake("has no target"));
        }
        if !args.tunnel.listen.has_destination() {
            return Err(mistake("has no port"));
        }
        Ok(Tunnel { name: table.name.clone(), args })
    }
}
