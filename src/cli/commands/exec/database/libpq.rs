//! The settings of `psql`, and of the many drivers that read libpq's variables.
//!
//! These also apply to any other server that the command names, so none of them may weaken its TLS.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{CA_FILE, ClientFiles, LocalDatabase, mentions};
use crate::base::failure::Kind;
use crate::base::os;

/// The name of authorities that stands for the system's, and that implies [`VERIFY_FULL`].
const SYSTEM: &str = "system";
const VERIFY_FULL: &str = "verify-full";
/// The keys of a service that would lead a client past the port, or fail its login.
const ADDRESS_AND_PASSWORD: [&str; 4] = ["host", "hostaddr", "port", "password"];

/// Sets the address and the login. The port suits every `PGSSLMODE`.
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
    if let Some(name) = os::variable("PGSERVICE") {
        let service = redirect_service(&name, database, files)?;
        command.env("PGSERVICEFILE", files.write("pg_service.conf", &service)?);
    }
    let mode = os::variable("PGSSLMODE");
    let is_checking = os::variable("PGSSLROOTCERT").is_some()
        || mode.as_ref().is_some_and(|mode| mode.starts_with("verify-"))
        || mentions(command, "sslmode=verify-");
    if let Some(own) = own_authorities() {
        command.env("PGSSLROOTCERT", database.write_authorities("root.crt", Some(own), files)?);
    } else if is_checking {
        command.env("PGSSLROOTCERT", files.folder().join(CA_FILE));
        // Given authorities, libpq checks every server, and by default goes on without TLS if that fails.
        if mode.is_none_or(|mode| mode == "prefer") {
            command.env("PGSSLMODE", VERIFY_FULL);
        }
    }
    Ok(())
}

/// The file of authorities that the user has given libpq.
pub fn own_authorities() -> Option<PathBuf> {
    let Some(chosen) = os::variable("PGSSLROOTCERT") else {
        return own_file(".postgresql/root.crt", "root.crt");
    };
    let is_an_outer_commands = os::variable("SSM_TUNNEL_CA_FILE").as_ref() == Some(&chosen);
    if chosen == SYSTEM || is_an_outer_commands { None } else { Some(chosen.into()) }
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
            Some(("sslrootcert", SYSTEM)) => {
                format!("sslrootcert={}\nsslmode={VERIFY_FULL}", files.folder().join(CA_FILE).display())
            }
            Some(("sslrootcert", own)) => {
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
