//! The settings of MySQL's and MariaDB's clients.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tracing::warn;

use super::mysql_options::Findings;
use super::{ClientFiles, LocalDatabase, mentions, mysql_logins};
use crate::base::failure::{Failure, Kind};
use crate::base::{os, parse};

/// The option with which a client reads one option file, and no other.
const ONLY_FILE: &str = "--defaults-file";
const GROUP_SUFFIX: &str = "--defaults-group-suffix=";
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
    // These folders take the place of the user's own, whose other options must still apply.
    let mysqls_home = os::variable("MYSQL_HOME");
    let mariadbs_home = os::variable("MARIADB_HOME").or(mysqls_home.clone());
    files.write("my.cnf", &(options_in(mysqls_home) + &options))?;
    files.write("mariadb/my.cnf", &(options_in(mariadbs_home) + &options))?;
    command.env("MYSQL_HOME", files.folder());
    command.env("MARIADB_HOME", files.folder().join("mariadb"));
    command.env("MYSQL_HOST", host);
    command.env("MYSQL_TCP_PORT", port);
    command.env("MYSQL_PWD", password);
    Ok(())
}

/// The text of the `my.cnf` in a folder, if there is one.
fn options_in(folder: Option<String>) -> String {
    let content = folder.and_then(|folder| os::read_file(&Path::new(&folder).join("my.cnf")).ok());
    content.map(|content| parse::text_file(&content) + "\n").unwrap_or_default()
}

/// Checks the files that are read after ours, and so outrank it, unless the command leaves them out.
fn check_own_options(command: &Command) -> Result<(), Failure> {
    if own_argument(command, ONLY_FILE).is_some() || own_argument(command, "--no-defaults").is_some() {
        return Ok(());
    }
    let mut findings = Findings::new(own_argument(command, GROUP_SUFFIX));
    let extra_file = own_argument(command, "--defaults-extra-file=").map(|path| os::expand_home(&path));
    for path in extra_file.into_iter().chain(os::in_home(Path::new(".my.cnf"))) {
        findings.add_file(&path);
    }
    // A script that has the option may run other clients without it.
    if mentions(command, ONLY_FILE) {
        findings.overriding = Vec::from_iter(findings.redirecting.take());
        return report(findings, "give each of the script's clients that --defaults-file");
    }
    report(findings, OWN_FILE_HINT)
}

/// What follows `start` in the one of the command's arguments that begins with it.
fn own_argument(command: &Command, start: &str) -> Option<String> {
    command.get_args().find_map(|word| Some(word.to_str()?.strip_prefix(start)?.to_owned()))
}

/// Checks a default login from `mysql_config_editor`, which outranks every file.
fn check_stored_login(command: &Command) -> Result<(), Failure> {
    let mut findings = Findings::new(own_argument(command, GROUP_SUFFIX));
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
