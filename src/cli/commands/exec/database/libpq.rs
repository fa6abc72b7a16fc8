//! The settings of `psql`, and of the many drivers that read libpq's variables.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{ClientFiles, LocalDatabase, mentions};
use crate::base::failure::Kind;
use crate::base::os;

/// The value of `PGSSLROOTCERT` that stands for the system's authorities.
const SYSTEM: &str = "system";

/// Sets the address and the login. `PGSSLMODE` is left alone, since it also applies to any other server that the command
/// names, and the port suits every mode.
pub fn set_variables(database: &LocalDatabase, command: &mut Command) {
    command.env("PGHOST", database.address.ip().to_string());
    command.env("PGPORT", database.address.port().to_string());
    command.env("PGUSER", database.user());
    command.env("PGPASSWORD", database.password.expose());
    // It would outrank `PGHOST`.
    command.env_remove("PGHOSTADDR");
}

/// Keeps the user's own settings from refusing the port, or from leading past it.
pub fn configure(database: &LocalDatabase, files: &ClientFiles, command: &mut Command) -> Result<()> {
    if checks_certificates(command) {
        command.env("PGSSLROOTCERT", database.write_authorities("root.crt", own_authorities(), files)?);
    }
    if let Some(name) = os::variable("PGSERVICE") {
        command.env("PGSERVICEFILE", files.write("pg_service.conf", &redirect_service(&name, database)?)?);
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

/// Whether libpq is going to check the port's certificate. If not, it is given no authorities, because with some it checks
/// other servers too, and by default goes on without TLS when that fails.
fn checks_certificates(command: &Command) -> bool {
    os::variable("PGSSLROOTCERT").is_some()
        || own_authorities().is_some()
        || os::variable("PGSSLMODE").is_some_and(|mode| mode.starts_with("verify-"))
        || mentions(command, "sslmode=verify-")
}

/// Returns the user's services and then the system's, with the port's address in the one that is called `name`. A service
/// outranks the variables, and of two values in it, libpq takes the first.
fn redirect_service(name: &str, database: &LocalDatabase) -> Result<String> {
    let chosen = os::variable("PGSERVICEFILE").map(PathBuf::from);
    let users = chosen.or_else(|| own_file(".pg_service.conf", ".pg_service.conf"));
    let systems = os::variable("PGSYSCONFDIR").map(|folder| Path::new(&folder).join("pg_service.conf"));
    let host = database.address.ip();
    let port = database.address.port();
    let password = database.password.expose();
    let mut services = String::new();
    let mut is_found = false;
    for path in users.into_iter().chain(systems) {
        for line in String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).lines() {
            services += &format!("{line}\n");
            if line.trim_start().starts_with(&format!("[{name}]")) {
                services += &format!(
                    "host={host}\nhostaddr={host}\nport={port}\npassword={password}\nsslmode=prefer\n"
                );
                is_found = true;
            }
        }
    }
    if !is_found {
        return Err(Kind::Usage
            .because(format!("can't find PGSERVICE's service {name}, which might lead to another database"))
            .hint("set PGSYSCONFDIR to the folder that has its pg_service.conf, or unset PGSERVICE")
            .into());
    }
    Ok(services)
}

/// Finds one of the user's files for libpq. It has one path under the home folder, and another under `APPDATA`.
fn own_file(in_home: &str, in_app_data: &str) -> Option<PathBuf> {
    let under_app_data =
        os::variable("APPDATA").map(|folder| Path::new(&folder).join("postgresql").join(in_app_data));
    under_app_data.into_iter().chain(os::in_home(Path::new(in_home))).find(|path| path.exists())
}
