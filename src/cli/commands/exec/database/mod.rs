//! `--rds-user`: the settings with which PostgreSQL's and MySQL's clients log in through a tunnel with IAM.
//!
//! A token is a password that the server gets to read, so it must go only to one whose certificate was checked. These
//! settings have the client make that check, and the tunnel itself refuses a client that goes on without TLS.

mod authorities;
mod libpq;
mod mysql;
mod mysql_logins;
mod mysql_options;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;
use tracing::warn;

use crate::aws::Aws;
use crate::aws::rds::Database;
use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, Access};
use crate::base::scope::Scope;
use crate::tunnel::BoundTunnel;

const MYSQL_PORT: u16 = 3306;

/// The database behind one of a command's tunnels, and the user to log in as.
pub struct DatabaseLogin<'a> {
    host: String,
    port: u16,
    local: SocketAddr,
    user: &'a str,
    aws: &'a Aws,
    /// Which of MySQL's clients get the token, or `None` for another engine.
    mysql: Option<mysql::Audience>,
}

/// A temporary folder for the files that a client's settings name, which is made when it is first needed.
#[derive(Default)]
struct ClientFiles(Option<TempDir>);

impl<'a> DatabaseLogin<'a> {
    /// Checks that `command` can log in safely, and makes the tunnel insist on TLS. `in_rds` is what RDS says of the
    /// database, if it was asked.
    pub fn new(
        tunnel: Option<&mut BoundTunnel>,
        in_rds: Option<&Database>,
        user: &'a str,
        aws: &'a Aws,
        command: &Command,
    ) -> Result<Self, Failure> {
        let no_database = || {
            Kind::Usage
                .because("--rds-user needs a local port that leads to the database's --rds or --remote-host")
        };
        let tunnel = tunnel.ok_or_else(no_database)?;
        let local = tunnel.forwards().next().and_then(|address| address.to_dial()).ok_or_else(no_database)?;
        let destination = &tunnel.spec.forwards[0].destination;
        let host = destination.remote_host().ok_or_else(no_database)?.to_owned();
        let port = destination.port;
        tunnel.first_requires_tls = true;

        if in_rds.is_some_and(|database| !database.allows_iam) {
            warn!("IAM authentication is not enabled for {host}, so it will refuse the token");
        }
        let is_mysql = match in_rds {
            Some(database) => database.is_mysql(),
            None => port == MYSQL_PORT || mysql::is_client(command),
        };
        let mut mysql = None;
        if is_mysql {
            mysql::check_stored_login(command)?;
            mysql = Some(mysql::check_own_options(command)?);
        }
        Ok(Self { host, port, local, user, aws, mysql })
    }

    /// Gives the command a token, and the settings to use it. Any file that those need lasts as long as `scope`.
    pub async fn configure(&self, command: &mut Command, scope: &Scope) -> Result<()> {
        let token = self.aws.rds_token(&self.host, self.port, self.user).await?.secret;
        let mut files = ClientFiles::default();
        // These are set for any engine, since scripts may read them, and the engine may be only a guess.
        libpq::set_variables(self, &token, command);
        libpq::override_services(&mut files, command)?;
        match self.mysql {
            Some(audience) => mysql::configure(self, audience, &token, &mut files, command)?,
            None => libpq::choose_authorities(self, &mut files, command)?,
        }
        scope.spawn(async move {
            let _files = files;
            std::future::pending().await
        });
        Ok(())
    }
}

impl ClientFiles {
    /// Writes a file that only its owner can read, and returns its path.
    fn write(&mut self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let path = self.folder()?.join(name);
        os::write_atomically(&path, content, Access::Private)
            .with_context(|| format!("can't write {}", path.display()))?;
        Ok(path)
    }

    fn folder(&mut self) -> Result<&Path> {
        let folder = match self.0.take() {
            Some(folder) => folder,
            None => TempDir::with_prefix("ssm-tunnel-")
                .context("can't make a folder for the client's settings")?,
        };
        Ok(self.0.insert(folder).path())
    }
}
