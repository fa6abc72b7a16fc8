//! MariaDB.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;

use ssm_sim::servers::{self, Server};
use tempfile::TempDir;

use crate::programs::{program, search_path};
use crate::{Process, Run, free_port};

const SETTINGS: [&str; 3] = ["--no-defaults", "--innodb-log-file-size=4M", "--skip-name-resolve"];
const USERS: &str = "create database shop;
    create user ''@'%' identified via pam require ssl;
    grant all on shop.* to ''@'%';
    create user plain identified by 'another';\n";

/// A server that, like RDS, asks every user but `plain` for a password in clear text over TLS. They may use the
/// database `shop`.
pub struct MariaDb {
    _process: Process,
    port: u16,
    _judge: Server,
    _directory: TempDir,
}

impl MariaDb {
    /// Starts a server that has `accepts(user, password)` judge each login. Also returns its certificate, which is
    /// for `host`.
    pub fn like_rds(
        host: &str,
        accepts: impl Fn(&str, &str) -> bool + Send + Sync + 'static,
    ) -> (Self, String) {
        let judge = judge(accepts);
        let (directory, port) = (TempDir::new().unwrap(), free_port());
        let (here, identity) =
            (directory.path().display(), rcgen::generate_simple_self_signed([host.into()]).unwrap());
        let ask_judge = format!(
            "read -rd '' password; exec 3<>/dev/tcp/127.0.0.1/{}
             printf '%s\\0' \"$PAM_USER\" \"$password\" >&3; read -r verdict <&3; [[ $verdict == true ]]",
            judge.port()
        );
        let rules = format!(
            "auth required pam_exec.so expose_authtok /bin/bash {here}/judge\naccount required pam_permit.so\n"
        );
        fs::create_dir(directory.path().join("pam")).unwrap();
        for (name, content) in [
            ("certificate", identity.cert.pem()),
            ("key", identity.signing_key.serialize_pem()),
            ("judge", ask_judge),
            ("pam/mysql", rules),
            ("users.sql", USERS.into()),
        ] {
            fs::write(directory.path().join(name), content).unwrap();
        }
        let command = |name| {
            let mut command = Command::new(program(name));
            command
                .env_clear()
                .env("PATH", search_path())
                .args(SETTINGS)
                .arg(format!("--datadir={here}/data"))
                // A server that starts removes every temporary table in this folder, whoever made it.
                .arg(format!("--tmpdir={here}"));
            command
        };
        command("mariadb-install-db").arg("--skip-test-db").run().succeeds();
        let process = command("mariadbd")
            // The wrapper has PAM read its rules from here, and not from /etc.
            .envs([("LD_PRELOAD", "libpam_wrapper.so"), ("PAM_WRAPPER", "1")])
            .env("PAM_WRAPPER_SERVICE_DIR", directory.path().join("pam"))
            .args([
                "--user=root",
                "--bind-address=127.0.0.1",
                "--plugin-load=auth_pam_v1",
                "--pam-use-cleartext-plugin",
            ])
            .args([
                format!("--port={port}"),
                format!("--socket={here}/socket"),
                format!("--init-file={here}/users.sql"),
            ])
            .args([format!("--ssl-cert={here}/certificate"), format!("--ssl-key={here}/key")])
            .start();
        process.wait_for_stderr("ready for connections");
        (Self { _process: process, port, _judge: judge, _directory: directory }, identity.cert.pem())
    }

    pub fn addr(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port).into()
    }
}

/// Serves `accepts(user, password)`. It reads the two with a zero byte after each, and answers `true` or `false`.
pub(super) fn judge(accepts: impl Fn(&str, &str) -> bool + Send + Sync + 'static) -> Server {
    servers::serve(move |mut stream| {
        let mut fields = BufReader::new(stream.try_clone()?).split(0).flatten().flat_map(String::from_utf8);
        let login = fields.next().zip(fields.next());
        writeln!(stream, "{}", login.is_some_and(|(user, password)| accepts(&user, &password)))
    })
}
