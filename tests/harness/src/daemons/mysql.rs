//! MySQL.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;

use ssm_sim::servers::Server;
use tempfile::TempDir;

use crate::programs::{mysqld, search_path};
use crate::{Process, Run, free_port};

const SETTINGS: [&str; 5] = [
    "--no-defaults",
    "--user=root",
    "--innodb-redo-log-capacity=8M",
    "--skip-log-bin",
    "--performance-schema=off",
];
const USERS: &str = "create database shop;
    create user app identified with judge require ssl;
    grant all on shop.* to app;
    create user plain identified by 'another';\n";

/// A server that, like RDS, asks the user `app` for a password in clear text over TLS. It may use the database `shop`.
pub struct MySql {
    _process: Process,
    port: u16,
    _judge: Server,
    _directory: TempDir,
}

impl MySql {
    /// Starts a server that has `accepts(user, password)` judge each login. Also returns its certificate, which is
    /// for `host`.
    pub fn like_rds(
        host: &str,
        accepts: impl Fn(&str, &str) -> bool + Send + Sync + 'static,
    ) -> (Self, String) {
        let judge = super::mariadb::judge(accepts);
        let directory = TempDir::new().unwrap();
        let here = directory.path().display();
        let identity = rcgen::generate_simple_self_signed([host.into()]).unwrap();
        for (name, content) in [
            ("certificate", identity.cert.pem()),
            ("key", identity.signing_key.serialize_pem()),
            ("judge.c", include_str!("mysql_judge.c").into()),
            ("users.sql", USERS.into()),
        ] {
            fs::write(directory.path().join(name), content).unwrap();
        }
        let mut compiler = Command::new("cc");
        compiler.env_clear().env("PATH", search_path()).current_dir(&directory);
        compiler.arg(format!("-DJUDGE_PORT={}", judge.port()));
        compiler.args(["-shared", "-fPIC", "-o", "judge.so", "judge.c"]).run().succeeds();

        let server = || {
            let mut command = Command::new(mysqld());
            command.env_clear().args(SETTINGS).arg(format!("--datadir={here}/data"));
            command.args([format!("--ssl-cert={here}/certificate"), format!("--ssl-key={here}/key")]);
            command.arg(format!("--tmpdir={here}"));
            command
        };
        server().arg("--initialize-insecure").run().succeeds();
        let port = free_port();
        let process = server()
            .args([
                "--bind-address=127.0.0.1",
                "--mysqlx=off",
                "--skip-name-resolve",
                "--plugin-load=judge.so",
            ])
            .args([format!("--port={port}"), format!("--socket={here}/socket")])
            .args([format!("--plugin-dir={here}"), format!("--init-file={here}/users.sql")])
            .start();
        process.wait_for_stderr("ready for connections");
        (Self { _process: process, port, _judge: judge, _directory: directory }, identity.cert.pem())
    }

    pub fn addr(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port).into()
    }
}
