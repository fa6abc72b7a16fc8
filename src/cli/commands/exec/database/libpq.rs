//! The settings of `psql`, and of the many drivers that read libpq's variables.
//!
//! These also apply to any other server that the command names, so none of them may weaken its TLS. That is why the port's
//! certificate is only ever added to authorities that the user has. Given some, libpq checks every server, and by default
//! goes on without TLS if that fails.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{ClientFiles, LocalDatabase};
use crate::base::failure::Kind;
use crate::base::os;

/// The name of authorities that stands for the system's.
const SYSTEM: &str = "system";
/// The keys of a service that would lead a client past the port, or fail its login.
const ADDRESS_AND_PASSWORD: [&str; 4] = ["host", "hostaddr", "port", "password"];

/// Keeps the user's own settings from refusing the port, or from leading past it.
pub fn configure(database: &LocalDatabase, files: &ClientFiles, command: &mut Command) -> Result<()> {
    if let Some(name) = os::variable("PGSERVICE") {
        let service = redirect_service(&name, database, files)?;
        command.env("PGSERVICEFILE", files.write("pg_service.conf", &service)?);
    }
    if let Some(own) = own_authorities() {
        command.env("PGSSLROOTCERT", database.write_authorities("root.crt", Some(own), files)?);
    }
    Ok(())
}

/// The file of authorities that the user has given libpq.
pub fn own_authorities() -> Option<PathBuf> {
    match os::variable("PGSSLROOTCERT") {
        Some(chosen) if chosen == SYSTEM => None,
        Some(chosen) => Some(chosen.into()),
        None => own_file(".postgresql/root.crt", "root.crt"),
    }
}

/// Returns the user's services and then the system's, where the one that is called `name` has no address or password. A
/// service outranks the variables.
fn redirect_service(name: &str, database: &LocalDatabase, files: &ClientFiles) -> Result<String> {
    let heading = format!("[{name}]");
    let mut services = String::new();
    let mut is_found = false;
    let mut is_inside = false;
    for line in read_services().lines().map(str::trim) {
        if line.starts_with('[') {
            // libpq reads only the first of a name.
            is_inside = !is_found && line.starts_with(&heading);
            is_found |= is_inside;
        }
        let replacement = match line.split_once('=') {
            _ if !is_inside => line.to_owned(),
            Some((key, _)) if ADDRESS_AND_PASSWORD.contains(&key) => continue,
            Some(("sslrootcert", own)) if own != SYSTEM && Path::new(own).exists() => {
                let both = database.write_authorities("service.crt", Some(own.into()), files)?;
                format!("sslrootcert={}", both.display())
            }
            _ => line.to_owned(),
        };
        services += &format!("{replacement}\n");
    }
    if !is_found {
        return Err(Kind::Usage
            .because(format!("can't find PGSERVICE's service {name}, which might lead to another database"))
            .hint("set PGSYSCONFDIR to the folder that has its pg_service.conf, or unset PGSERVICE")
            .into());
    }
    Ok(services)
}

fn read_services() -> String {
    let chosen = os::variable("PGSERVICEFILE").map(PathBuf::from);
    let users = chosen.or_else(|| own_file(".pg_service.conf", ".pg_service.conf"));
    let systems = os::variable("PGSYSCONFDIR").map(|folder| Path::new(&folder).join("pg_service.conf"));
    let contents: Vec<_> = users.into_iter().chain(systems).filter_map(|path| fs::read(path).ok()).collect();
    String::from_utf8_lossy(&contents.join(&b'\n')).into()
}

/// Finds one of the user's files for libpq. It has one path under the home folder, and another under `APPDATA`.
fn own_file(in_home: &str, in_app_data: &str) -> Option<PathBuf> {
    let under_app_data =
        os::variable("APPDATA").map(|folder| Path::new(&folder).join("postgresql").join(in_app_data));
    under_app_data.into_iter().chain(os::in_home(Path::new(in_home))).find(|path| path.exists())
}
