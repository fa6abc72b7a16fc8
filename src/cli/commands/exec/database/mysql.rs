//! The settings of MySQL's and MariaDB's clients.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tracing::warn;

use super::mysql_options::Findings;
use super::{ClientFiles, DatabaseLogin, authorities, mysql_logins};
use crate::aws::Secret;
use crate::base::failure::{Failure, Kind};
use crate::base::os;

/// A copy of our options that a client reads only when it is told to, and then reads no other file.
const ALONE: &str = "alone.cnf";
const ALONE_HINT: &str = "run the client as in sh -c 'mysql --defaults-file=\"$MYSQL_HOME/alone.cnf\"'";
const STORED_LOGIN_HINT: &str =
    "set MYSQL_TEST_LOGIN_FILE to a file that doesn't exist, to leave that login out";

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
    login: &DatabaseLogin,
    audience: Audience,
    token: &Secret,
    files: &mut ClientFiles,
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
    let mut findings = Findings::default();
    if let Some(path) = os::in_home(Path::new(".my.cnf")) {
        findings.add_file(&path);
    }
    let reads_ours_alone = mentions(command, ALONE);
    if let Some(finding) = findings.undoing_the_check {
        if reads_ours_alone {
            return Ok(Audience::ReadersOfOursAlone);
        }
        return Err(unchecked_server(&finding).hint(format!("remove that line, or {ALONE_HINT}")));
    }
    if !reads_ours_alone && !mentions(command, "--defaults-file") {
        warn_of_overriding(&findings.overriding, ALONE_HINT);
    }
    Ok(Audience::Every)
}

/// Fails if a default login from `mysql_config_editor` would lead a client past the tunnel, to another database.
pub fn check_stored_login(command: &Command) -> Result<(), Failure> {
    let Some((path, text)) = mysql_logins::read() else { return Ok(()) };
    if mentions(command, "--no-login-paths") {
        return Ok(());
    }
    let mut findings = Findings::default();
    findings.add_text(&path, &text);
    if let Some(finding) = findings.undoing_the_check {
        return Err(unchecked_server(&finding).hint(STORED_LOGIN_HINT));
    }
    warn_of_overriding(&findings.overriding, STORED_LOGIN_HINT);
    Ok(())
}

fn unchecked_server(finding: &str) -> Failure {
    Kind::Usage
        .because(format!("{finding}, so the token could go to a server whose certificate was not checked"))
}

fn warn_of_overriding(findings: &[String], hint: &str) {
    for finding in findings {
        warn!("{finding}, which outranks the tunnel's setting\nhint: {hint}");
    }
}

fn quote(value: &str) -> String {
    let escaped = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\r', r"\r");
    format!("\"{escaped}\"")
}
