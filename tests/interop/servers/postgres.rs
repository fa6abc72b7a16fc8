//! PostgreSQL.

use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::process::Command;

use harness::{Process, Rig, Run, Signal, free_port};
use nix::unistd::{Uid, User};
use tempfile::TempDir;

use crate::programs::program;

const USER: &str = "postgres";

/// An empty cluster, with the database and the superuser `postgres`.
pub struct Postgres {
    process: Process,
    port: u16,
    _directory: TempDir,
}

impl Postgres {
    pub const PASSWORD: &str = "not-a-secret";

    pub fn start() -> Self {
        Self::with(&[])
    }

    /// `settings` are like `max_connections=200`, and override the fixture's own.
    pub fn with(settings: &[&str]) -> Self {
        // The server's account may have no way into our own TMPDIR.
        let directory = TempDir::new_in("/tmp").unwrap();
        let password_file = directory.path().join("password");
        std::fs::write(&password_file, Self::PASSWORD).unwrap();
        let account = unprivileged_account();
        if let Some(account) = &account {
            for path in [directory.path(), &password_file] {
                chown(path, Some(account.uid.as_raw()), Some(account.gid.as_raw())).unwrap();
            }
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
        Self { process, port, _directory: directory }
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
