//! OpenSSH's server.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::Command;

use nix::unistd::Uid;
use tempfile::TempDir;

use crate::programs::program;
use crate::{Process, Run, free_port};

/// Lets the current user in, with keys that are made for it alone.
pub struct Sshd {
    _process: Process,
    port: u16,
    directory: TempDir,
}

impl Sshd {
    pub fn start() -> Self {
        let (directory, port) = (TempDir::new().unwrap(), free_port());
        for key in ["host_key", "user_key"] {
            let mut keygen = Command::new(program("ssh-keygen"));
            keygen.env_clear().args(["-t", "ed25519", "-N", "", "-f"]).arg(directory.path().join(key));
            keygen.run().succeeds();
        }
        let here = directory.path().display();
        let host_key = fs::read_to_string(directory.path().join("host_key.pub")).unwrap();
        fs::write(directory.path().join("known_hosts"), format!("* {host_key}")).unwrap();
        let config = format!(
            "ListenAddress 127.0.0.1:{port}
             HostKey \"{here}/host_key\"
             AuthorizedKeysFile \"{here}/user_key.pub\"
             AuthenticationMethods publickey
             StrictModes no
             PermitUserRC no
             PidFile none
             SetEnv \"HOME={here}\"
             Subsystem sftp internal-sftp\n"
        );
        let config_file = directory.path().join("sshd_config");
        fs::write(&config_file, config).unwrap();

        if Uid::effective().is_root() {
            // As root it needs this empty directory, which only Debian's service would otherwise make.
            fs::create_dir_all("/run/sshd").unwrap();
        }
        let process =
            Command::new(program("sshd")).env_clear().args(["-D", "-e", "-f"]).arg(config_file).start();
        process.wait_for_stderr("Server listening");
        Self { _process: process, port, directory }
    }

    pub fn addr(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port).into()
    }

    /// The private key that it lets in.
    pub fn user_key(&self) -> String {
        fs::read_to_string(self.directory.path().join("user_key")).unwrap()
    }

    /// The public key that it is known by.
    pub fn host_key(&self) -> String {
        fs::read_to_string(self.directory.path().join("host_key.pub")).unwrap()
    }

    /// Writes an `ssh_config` that logs in to this server and trusts no other, reaching it by `proxy_command`.
    pub fn client_config(&self, proxy_command: &str) -> PathBuf {
        let here = self.directory.path().display();
        let config = format!(
            "ProxyCommand {proxy_command}
             IdentityFile \"{here}/user_key\"
             IdentitiesOnly yes
             UserKnownHostsFile \"{here}/known_hosts\"
             StrictHostKeyChecking yes
             BatchMode yes\n"
        );
        let path = self.directory.path().join("ssh_config");
        fs::write(&path, config).unwrap();
        path
    }
}
