//! The settings of `psql`, and of other clients that are built on libpq.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tracing::warn;

use super::{ClientFiles, DatabaseLogin, authorities};
use crate::aws::Secret;
use crate::base::failure::Kind;
use crate::base::os;

const VERIFIED: &str = "verify-full";

/// Sets the address and the login. libpq connects to `PGHOSTADDR` and checks the certificate against `PGHOST`, as if
/// there were no tunnel.
pub fn set_variables(login: &DatabaseLogin, token: &Secret, command: &mut Command) {
    command.envs([
        ("PGHOST", login.host.as_str()),
        ("PGHOSTADDR", &login.local.ip().to_string()),
        ("PGPORT", &login.local.port().to_string()),
        ("PGUSER", login.user),
        ("PGPASSWORD", token.expose()),
        ("PGSSLMODE", VERIFIED),
        // Kerberos's encryption would take the place of TLS.
        ("PGGSSENCMODE", "disable"),
    ]);
}

/// Sees to it that libpq has authorities to check the certificate against.
pub fn choose_authorities(
    login: &DatabaseLogin,
    files: &mut ClientFiles,
    command: &mut Command,
) -> Result<()> {
    if let Some(mode) = os::variable("PGSSLMODE").filter(|mode| mode != VERIFIED) {
        warn!("PGSSLMODE={mode} is ignored, since the token must go only to {}", login.host);
    }
    match os::variable("PGSSLROOTCERT") {
        Some(chosen) if chosen == "system" => {}
        Some(chosen) => authorities::warn_if_missing(Path::new(&chosen), login.aws.region()?),
        None => {
            let own = own_file(".postgresql/root.crt", "root.crt");
            command.env("PGSSLROOTCERT", authorities::choose(login, own, files)?);
        }
    }
    Ok(())
}

/// Keeps the user's services from turning the certificate's check off.
pub fn override_services(files: &mut ClientFiles, command: &mut Command) -> Result<()> {
    let services = verified_services();
    if let Some(name) = os::variable("PGSERVICE")
        && !services.lines().any(|line| line.trim().starts_with(&format!("[{name}]")))
    {
        return Err(Kind::Usage
            .because(format!(
                "can't find PGSERVICE's service {name}, which might turn the certificate's check off"
            ))
            .hint("set PGSYSCONFDIR to the folder that has its pg_service.conf, or unset PGSERVICE")
            .into());
    }
    if !services.is_empty() {
        command.env("PGSERVICEFILE", files.write("pg_service.conf", services.as_bytes())?);
    }
    Ok(())
}

/// Returns the user's services and then the system's, with our `sslmode` in each. A service outranks the variables, and
/// of two values in it, libpq takes the first.
fn verified_services() -> String {
    let chosen = os::variable("PGSERVICEFILE").map(PathBuf::from);
    let users = chosen.or_else(|| own_file(".pg_service.conf", ".pg_service.conf"));
    let systems = os::variable("PGSYSCONFDIR").map(|folder| Path::new(&folder).join("pg_service.conf"));
    let mut services = String::new();
    for path in users.into_iter().chain(systems) {
        for line in String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).lines() {
            services += &format!("{line}\n");
            if line.trim_start().starts_with('[') {
                services += &format!("sslmode={VERIFIED}\n");
            }
        }
    }
    services
}

/// Finds one of the user's files for libpq. It has one path under the home folder, and another under `APPDATA`.
fn own_file(in_home: &str, in_app_data: &str) -> Option<PathBuf> {
    let under_app_data =
        os::variable("APPDATA").map(|folder| Path::new(&folder).join("postgresql").join(in_app_data));
    under_app_data.into_iter().chain(os::in_home(Path::new(in_home))).find(|path| path.exists())
}
