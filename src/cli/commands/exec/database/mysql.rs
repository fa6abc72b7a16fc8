//! The settings of MySQL's and MariaDB's clients.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tracing::warn;

use super::mysql_options::Findings;
use super::{ClientFiles, LocalDatabase, mentions, mysql_logins};
use crate::base::failure::{Failure, Kind};
use crate::base::os;

/// The option with which a client reads one option file, and no other.
const ONLY_FILE: &str = "--defaults-file";
const OWN_FILE_HINT: &str =
    "remove that line, or run the client as in sh -c 'mysql --defaults-file=\"$MYSQL_HOME/my.cnf\"'";
const STORED_LOGIN_HINT: &str =
    "set MYSQL_TEST_LOGIN_FILE to a file that doesn't exist, to leave that login out";

/// Whether a command is one of MySQL's or MariaDB's own programs, or a script that names their options.
pub fn is_client(command: &[OsString]) -> bool {
    let program = command.first().and_then(|path| Path::new(path).file_name()).unwrap_or_default();
    let program = program.to_string_lossy();
    let names_options = command.iter().any(|word| word.to_string_lossy().contains(ONLY_FILE));
    program.starts_with("mysql") || program.starts_with("mariadb") || names_options
}

/// Writes a `my.cnf`, and points the command at it. Fails if the user's own options would lead to another database.
pub fn configure(database: &LocalDatabase, files: &ClientFiles, command: &mut Command) -> Result<()> {
    check_own_options(command)?;
    check_stored_login(command)?;
    let host = database.address.ip().to_string();
    let port = database.address.port().to_string();
    let user = quote(database.user());
    let password = database.password.expose();
    let options =
        format!("[client]\nprotocol=tcp\nhost={host}\nport={port}\nuser={user}\npassword={password}\n");
    files.write("my.cnf", &options)?;
    command.env("MYSQL_HOME", files.folder());
    command.env("MARIADB_HOME", files.folder());
    command.env("MYSQL_HOST", host);
    command.env("MYSQL_TCP_PORT", port);
    command.env("MYSQL_PWD", password);
    Ok(())
}

/// Checks `~/.my.cnf`, unless the command leaves that file out. It is read after ours, and so outranks it.
fn check_own_options(command: &Command) -> Result<(), Failure> {
    let mut findings = Findings::default();
    if let Some(path) = os::in_home(Path::new(".my.cnf"))
        && !mentions(command, ONLY_FILE)
    {
        findings.add_file(&path);
    }
    report(findings, OWN_FILE_HINT)
}

/// Checks a default login from `mysql_config_editor`, which outranks every file.
fn check_stored_login(command: &Command) -> Result<(), Failure> {
    let mut findings = Findings::default();
    if let Some((path, text)) = mysql_logins::read()
        && !mentions(command, "--no-login-paths")
    {
        findings.add_text(&path, &text);
    }
    report(findings, STORED_LOGIN_HINT)
}

fn report(findings: Findings, hint: &str) -> Result<(), Failure> {
    if let Some(finding) = findings.redirecting {
        return Err(Kind::Usage
            .because(format!("{finding}, so a client could reach another database"))
            .hint(hint));
    }
    for finding in findings.overriding {
        warn!("{finding}, which outranks the tunnel's setting\nhint: {hint}");
    }
    Ok(())
}

fn quote(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""))
}
