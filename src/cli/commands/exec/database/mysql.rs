//! The settings of MySQL's and MariaDB's clients.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tracing::warn;

use super::{Files, Login, authorities, mysql_logins};
use crate::aws::Secret;
use crate::base::failure::{Failure, Kind};
use crate::base::os;

/// The groups of an option file that a client reads, unless `MYSQL_GROUP_SUFFIX` adds more.
const CLIENT_GROUPS: &str = "client client-server client-mariadb mariadb-client mysql mysqladmin mariadb-admin \
    mysqlbinlog mariadb-binlog mysqlcheck mariadb-check mysqldump mariadb-dump mysqlimport mariadb-import mysqlpump \
    mysqlshow mariadb-show mysqlslap mariadb-slap";
/// A copy of our options that a client reads only when it is told to, and then reads no other file.
const ALONE: &str = "alone.cnf";
const ALONE_HINT: &str = "run the client as in sh -c 'mysql --defaults-file=\"$MYSQL_HOME/alone.cnf\"'";
const STORED_LOGIN_HINT: &str =
    "set MYSQL_TEST_LOGIN_FILE to a file that doesn't exist, to leave that login out";
/// What clients take in front of an option's name, with the same effect on it.
const NEUTRAL_PREFIXES: [&str; 4] = ["loose-", "enable-", "maximum-", "autoset-"];

/// Which clients get the token.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Every,
    /// Those that skip the user's own options, which would undo the certificate's check.
    ReadersOfOursAlone,
}

/// Whether the command is one of MySQL's or MariaDB's own programs, or a script that names their options.
pub fn is_client(command: &Command) -> bool {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy();
    program.starts_with("mysql") || program.starts_with("mariadb") || mentions(command, "--defaults-file")
}

fn mentions(command: &Command, text: &str) -> bool {
    command.get_args().any(|word| word.to_string_lossy().contains(text))
}

/// Writes a `my.cnf`, and points the command at it.
///
/// The token is in that file and not in `MYSQL_PWD`. No variable asks for the certificate to be checked, so a client
/// that skips the file must not find the token either.
pub fn configure(
    login: &Login,
    audience: Audience,
    token: &Secret,
    files: &mut Files,
    command: &mut Command,
) -> Result<()> {
    let host = login.local.ip().to_string();
    let port = login.local.port().to_string();
    let user = quote(login.user);
    let password = quote(token.expose());
    let authorities = quote(&authorities::choose(login, None, files)?.to_string_lossy());
    let options = format!(
        "[client-mariadb]\nssl\n\
         [client]\nprotocol=tcp\nhost={host}\nport={port}\nuser={user}\npassword={password}\nssl-ca={authorities}\n"
    );
    // MariaDB's clients complain of `ssl-mode`, so they get a file without it. `ssl-ca` makes them check the issuer.
    // `ssl-verify-server-cert` is left alone, since before Connector/C 3.4.2 it checks the name too.
    let with_mode = format!("{options}loose-ssl-mode=VERIFY_CA\n");
    files.write(ALONE, with_mode.as_bytes())?;
    if audience == Audience::Every {
        files.write("my.cnf", with_mode.as_bytes())?;
        files.write("mariadb/my.cnf", options.as_bytes())?;
    }
    command.env("MYSQL_HOME", files.folder()?).env("MARIADB_HOME", files.folder()?.join("mariadb"));
    command.env("MYSQL_HOST", host).env("MYSQL_TCP_PORT", port).env("LIBMYSQL_ENABLE_CLEARTEXT_PLUGIN", "1");
    command.env_remove("MYSQL_PWD").env_remove("MARIADB_TLS_DISABLE_PEER_VERIFICATION");
    Ok(())
}

/// Fails if `~/.my.cnf` would send the token to an unchecked server, unless the command leaves that file out. It is
/// read after ours, and so outranks it.
pub fn check_own_options(command: &Command) -> Result<Audience, Failure> {
    let Some(path) = os::in_home(Path::new(".my.cnf")) else { return Ok(Audience::Every) };
    let mut overriding = Vec::new();
    let checked = check_file(&path, &mut HashSet::new(), &mut overriding);
    if mentions(command, ALONE) {
        return Ok(if checked.is_ok() { Audience::Every } else { Audience::ReadersOfOursAlone });
    }
    checked?;
    if !mentions(command, "--defaults-file") {
        for sets in overriding {
            warn!("{sets}, which outranks the tunnel's setting\nhint: {ALONE_HINT}");
        }
    }
    Ok(Audience::Every)
}

/// Fails if a default login from `mysql_config_editor` would lead a client past the tunnel, to another database.
pub fn check_stored_login(command: &Command) -> Result<(), Failure> {
    let Some((path, text)) = mysql_logins::read() else { return Ok(()) };
    if mentions(command, "--no-login-paths") {
        return Ok(());
    }
    let mut overriding = Vec::new();
    check_text(&path, &text, &mut HashSet::new(), &mut overriding)
        .map_err(|failure| failure.hint(STORED_LOGIN_HINT))?;
    for sets in overriding {
        warn!("{sets}, which outranks the tunnel's setting\nhint: {STORED_LOGIN_HINT}");
    }
    Ok(())
}

/// Checks a file and those that it includes. Settings that outrank ours but keep the check are added to `overriding`.
fn check_file(path: &Path, seen: &mut HashSet<PathBuf>, overriding: &mut Vec<String>) -> Result<(), Failure> {
    if !path.canonicalize().is_ok_and(|real| seen.insert(real)) {
        return Ok(());
    }
    check_text(path, &fs::read(path).unwrap_or_default(), seen, overriding)
}

fn check_text(
    path: &Path,
    text: &[u8],
    seen: &mut HashSet<PathBuf>,
    overriding: &mut Vec<String>,
) -> Result<(), Failure> {
    let mut is_for_clients = false;
    for line in String::from_utf8_lossy(text).lines().map(str::trim) {
        if let Some(folder) = line.strip_prefix("!includedir") {
            for entry in fs::read_dir(folder.trim()).into_iter().flatten().flatten() {
                if entry.path().extension().is_some_and(|extension| extension == "cnf") {
                    check_file(&entry.path(), seen, overriding)?;
                }
            }
        } else if let Some(file) = line.strip_prefix("!include") {
            check_file(Path::new(file.trim()), seen, overriding)?;
        } else if let Some(rest) = line.strip_prefix('[') {
            is_for_clients = is_client_group(rest.split(']').next().unwrap_or_default().trim());
        } else if is_for_clients {
            check_option(path, line.split('#').next().unwrap_or_default(), overriding)?;
        }
    }
    Ok(())
}

fn is_client_group(name: &str) -> bool {
    let suffix = os::variable("MYSQL_GROUP_SUFFIX").unwrap_or_default();
    let is_group = |group: &str| name.eq_ignore_ascii_case(group);
    CLIENT_GROUPS.split(' ').any(|group| is_group(group) || is_group(&format!("{group}{suffix}")))
}

fn check_option(path: &Path, line: &str, overriding: &mut Vec<String>) -> Result<(), Failure> {
    let (written, value) = line.split_once('=').unwrap_or((line, "on"));
    let value = value.trim().trim_matches(['"', '\'']).to_lowercase();
    let key = written.trim().to_lowercase().replace('_', "-");
    let mut key = key.as_str();
    while let Some(rest) = NEUTRAL_PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix)) {
        key = rest;
    }
    // MariaDB's clients take any start of an option's name that no other shares.
    let names = |option: &str| key.len() > 1 && option.starts_with(key);
    let sets = format!("{} sets {}", path.display(), written.trim());
    let undoes_check = if key == "ssl" || key.starts_with("ssl-v") {
        !["1", "on", "true"].contains(&value.as_str())
    } else if (key == "ssl-ca" && !value.is_empty()) || names("user") || names("password") {
        overriding.push(sets.clone());
        false
    } else if names("protocol") {
        value != "tcp"
    } else if key == "ssl-mode" {
        !value.starts_with("verify")
    } else {
        ["host", "port", "pipe", "ssl-capath"].into_iter().any(names)
            || key.starts_with("skip-ssl")
            || key.starts_with("disable-ssl")
    };
    if undoes_check {
        let why = format!("{sets}, so the token could go to a server whose certificate was not checked");
        return Err(Kind::Usage.because(why).hint(format!("remove that line, or {ALONE_HINT}")));
    }
    Ok(())
}

fn quote(value: &str) -> String {
    let escaped = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\r', r"\r");
    format!("\"{escaped}\"")
}
