//! PostgreSQL.

use std::fs::{self, Permissions};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::unistd::{Uid, User};
use ssm_sim::servers::Server;
use tempfile::TempDir;

use crate::programs::program;
use crate::{Process, Rig, Run, Signal, free_port};

const USER: &str = "postgres";

/// An empty cluster, with the database and the superuser `postgres`.
pub struct Postgres {
    process: Process,
    port: u16,
    judge: Option<Server>,
    _directory: TempDir,
}

impl Postgres {
    pub const PASSWORD: &str = "not-a-secret";

    pub fn start() -> Self {
        Self::with(&[])
    }

    /// `settings` are like `max_connections=200`, and override the fixture's own.
    pub fn with(settings: &[&str]) -> Self {
        Self::with_files(settings, &[])
    }

    /// Like RDS, it asks every user but `postgres` for a password over TLS, and has `accepts(user, password)`
    /// judge it. It is left to the caller to create them. Also returns the certificate, which is for `host`.
    pub fn like_rds(
        host: &str,
        accepts: impl Fn(&str, &str) -> bool + Send + Sync + 'static,
    ) -> (Self, String) {
        let judge = super::ldap::serve(accepts);
        let identity = rcgen::generate_simple_self_signed([host.into()]).unwrap();
        let (certificate, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
        let rules = format!(
            "host all {USER} 127.0.0.1/32 scram-sha-256
             hostssl all all 127.0.0.1/32 ldap ldapserver=127.0.0.1 ldapport={} ldapprefix=\"cn=\"",
            judge.port()
        );
        let mut server = Self::with_files(
            &["ssl=on", "ssl_cert_file=../certificate", "ssl_key_file=../key", "hba_file=rules"],
            &[("certificate", &certificate), ("key", &key), ("rules", &rules)],
        );
        server.judge = Some(judge);
        (server, certificate)
    }

    /// `files` go in the server's working directory, which is the parent of its data.
    fn with_files(settings: &[&str], files: &[(&str, &str)]) -> Self {
        // The server's account may have no way into our own TMPDIR.
        let directory = TempDir::new_in("/tmp").unwrap();
        let account = unprivileged_account();
        let hand_over = |path: &Path| {
            chown(path, account.as_ref().map(|it| it.uid.as_raw()), None).unwrap();
        };
        hand_over(directory.path());
        for (name, content) in files.iter().chain(&[("password", Self::PASSWORD)]) {
            let path = directory.path().join(name);
            fs::write(&path, content).unwrap();
            fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
            hand_over(&path);
        }
        let command = |name| {
            let mut command = Command::new(program(name));
            command.env_clear().env("PGDATA", directory.path().join("data")).current_dir(&directory);
            if let Some(account) = &account {
                command.uid(account.uid.as_raw()).gid(account.gid.as_raw());
            }
            command
        };
        command("initdb")
            .args(["--username", USER, "--pwfile=password", "--auth=scram-sha-256"])
            .args(["--encoding=UTF8", "--no-locale", "--no-sync"])
            .run()
            .succeeds();

        let port = free_port();
        let own = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"];
        let process = command("postgres")
            .args(["-p", &port.to_string()])
            .args(own.iter().chain(settings).flat_map(|setting| ["-c", setting]))
            .start();
        process.wait_for_stderr("ready to accept connections");
        Self { process, port, judge: None, _directory: directory }
    }

    pub fn addr(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port).into()
    }

    /// A client such as `psql`, set to log in at a local `port` that leads to this server.
    pub fn client(&self, rig: &Rig, name: &str, port: u16) -> Command {
        let mut command = rig.command(program(name));
        command.envs([("PGHOST", "127.0.0.1"), ("PGUSER", USER), ("PGPASSWORD", Self::PASSWORD)]);
        command.env("PGPORT", port.to_string());
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Unlike SIGKILL, this lets it end its backends and free its shared memory.
        if self.process.is_running() {
            self.process.signal(Signal::SIGQUIT);
            self.process.wait();
        }
    }
}

/// PostgreSQL refuses to run as root.
fn unprivileged_account() -> Option<User> {
    let account =
        || User::from_name("postgres").unwrap().expect("Debian's postgresql adds the user postgres");
    Uid::effective().is_root().then(account)
}
