//! The settings of MySQL's and MariaDB's clients.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tracing::warn;

use super::mysql_options::Findings;
use super::{ClientFiles, LocalDatabase, mysql_logins};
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
    let names_options = command.iter().any(|word| word.to_string_lossy().contains(ONLY_FILE));
    command.first().is_some_and(|program| is_client_program(&program.to_string_lossy())) || names_options
}

fn is_client_program(path: &str) -> bool {
    let name = Path::new(path).file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("mysql") || name.starts_with("mariadb")
}

/// Writes a `my.cnf`, and points the command at it. Fails if the user's own options would lead to another database.
pub fn configure(database: &LocalDatabase, files: &ClientFiles, command: &mut Command) -> Result<()> {
    // Our folders take the place of the user's own, whose other options must still apply.
    let mysqls_own = own_file(os::variable("MYSQL_HOME"));
    let mariadbs_own = own_file(os::variable("MARIADB_HOME")).or(mysqls_own.clone());
    check_socket(command)?;
    check_own_options(command, mysqls_own.iter().chain(&mariadbs_own))?;
    check_stored_login(command)?;
    let host = database.login.address.ip().to_string();
    let port = database.login.address.port().to_string();
    let user = quote(database.login.user());
    let password = database.login.password.expose();
    let options = format!("[client]\nhost={host}\nport={port}\nuser={user}\npassword={password}\n");
    files.write("my.cnf", &(text_of(mysqls_own) + &options))?;
    files.write("mariadb/my.cnf", &(text_of(mariadbs_own) + &options))?;
    command.env("MYSQL_HOME", files.folder());
    command.env("MARIADB_HOME", files.folder().join("mariadb"));
    command.env("MYSQL_HOST", host);
    command.env("MYSQL_TCP_PORT", port);
    command.env("MYSQL_PWD", password);
    Ok(())
}

fn own_file(home: Option<String>) -> Option<PathBuf> {
    Some(Path::new(&home?).join("my.cnf"))
}

fn text_of(path: Option<PathBuf>) -> String {
    let content = path.and_then(|path| os::read_file(&path).ok());
    content.map(|content| parse::text_file(&content) + "\n").unwrap_or_default()
}

/// Fails if a client is given a socket but not `localhost`, since it would ignore the socket and use our host.
fn check_socket(command: &Command) -> Result<(), Failure> {
    let words = words(command);
    for part in words.split(|word| ["|", "||", "&&", ";"].contains(&word.as_str())) {
        let mut arguments = part.iter().skip_while(|word| !is_client_program(word));
        let has_socket = arguments.clone().any(|word| word.starts_with("-S") || word.starts_with("--socket"));
        if has_socket && !arguments.any(|word| word.ends_with("localhost")) {
            return Err(Kind::Usage
                .because("a client in the command names a socket, but would reach the tunnel's database")
                .hint("give that client -h localhost too, or run it outside `ssm-tunnel exec`"));
        }
    }
    Ok(())
}

/// Checks the option files that name another server, unless the command leaves them out. Those in `own_homes` are read
/// before our options, and so count only if a group of theirs is asked for.
fn check_own_options<'a>(
    command: &Command,
    own_homes: impl Iterator<Item = &'a PathBuf>,
) -> Result<(), Failure> {
    let skips_them = |word: &str| word.starts_with(ONLY_FILE) || word == "--no-defaults";
    if command.get_args().any(|word| skips_them(&word.to_string_lossy())) {
        return Ok(());
    }
    let suffix = option(command, GROUP_SUFFIX);
    let mut paths = Vec::new();
    if suffix.is_some() {
        paths.extend(own_homes.cloned());
    }
    paths.extend(option(command, "--defaults-extra-file=").map(|path| os::expand_home(&path)));
    paths.extend(os::in_home(Path::new(".my.cnf")));
    let mut findings = Findings::new(suffix);
    for path in paths {
        findings.add_file(&path);
    }
    // A script that has the option may run other clients without it.
    if option(command, ONLY_FILE).is_some() {
        findings.overriding = Vec::from_iter(findings.redirecting.take());
        return report(findings, "give each of the script's clients that --defaults-file");
    }
    report(findings, OWN_FILE_HINT)
}

/// The command's words, and those of any script among its arguments.
fn words(command: &Command) -> Vec<String> {
    let all = std::iter::once(command.get_program()).chain(command.get_args()).map(OsStr::to_string_lossy);
    all.flat_map(|text| text.split_whitespace().map(String::from).collect::<Vec<_>>()).collect()
}

/// What follows `start` in the first of the command's words that begins with it.
fn option(command: &Command, start: &str) -> Option<String> {
    words(command).iter().find_map(|word| Some(word.strip_prefix(start)?.to_owned()))
}

/// Checks a default login from `mysql_config_editor`, which outranks every file.
fn check_stored_login(command: &Command) -> Result<(), Failure> {
    let mut findings = Findings::new(option(command, GROUP_SUFFIX));
    if let Some((path, text)) = mysql_logins::read()
        && option(command, "--no-login-paths").is_none()
    {
        findings.add_text(&path, &text);
    }
    report(findings, STORED_LOGIN_HINT)
}

fn report(findings: Findings, hint: &str) -> Result<(), Failure> {
    if let Some(finding) = findings.redirecting {
        return Err(Kind::Usage
            .because(format!("{finding}, so a client could reach the wrong database"))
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
