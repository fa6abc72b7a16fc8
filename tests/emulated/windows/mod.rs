//! The binary for Windows, under Wine.

mod background;
mod children;
mod remote;
mod roles;
mod system;
mod tunnels;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use harness::programs::program;
use harness::{Finished, Process, Rig, Run};
use serde_json::Value;
use ssm_sim::servers::{self, Server};
use tempfile::NamedTempFile;

use crate::{guest, guests, rig_with_tls};

const BINARY: &str = "ssm-tunnel.exe";
/// Flags for the echo server that every [`Wine`] has.
const TO_ECHO: &str = "--target i-0123456789abcdef0 --remote-host db.internal --port 80";
/// Wine replaces the variables that name the home, so these lead each test to files of its own.
const PLACES: [(&str, &str); 5] = [
    ("AWS_CONFIG_FILE", "aws/config"),
    ("AWS_SHARED_CREDENTIALS_FILE", "aws/credentials"),
    ("XDG_CACHE_HOME", "cache"),
    ("XDG_CONFIG_HOME", "config"),
    ("XDG_STATE_HOME", "state"),
];

/// A rig whose commands are programs for Windows.
struct Wine {
    rig: Rig,
    _echo: Server,
}

/// A command that may leave a process in the background. Wine gives that process the command's stderr whatever it
/// asks for, so here stderr is a file, which no one has to wait on.
struct Detaching {
    process: Process,
    stderr: NamedTempFile,
}

impl Wine {
    fn start() -> Self {
        Self::on(rig_with_tls())
    }

    fn on(rig: Rig) -> Self {
        let echo = servers::echo();
        rig.sim.map_port("db.internal", 80, echo.addr());
        Self { rig, _echo: echo }
    }

    /// A program of Linux, with the environment that Wine needs.
    fn host_command(&self, name: &str) -> Command {
        let mut command = self.rig.command(program(name));
        command.envs(
            ["WINEPREFIX", "WINEDEBUG", "WINEDLLOVERRIDES"].map(|name| (name, env::var(name).unwrap())),
        );
        command.env("WINEPATH", to_windows(&guests())).env("LANG", "C.UTF-8");
        command.envs(PLACES.map(|(name, path)| (name, to_windows(&self.rig.home().join(path)))));
        command
            .env_remove("SSL_CERT_FILE")
            .envs(self.rig.sim.ca_file().map(|file| ("AWS_CA_BUNDLE", to_windows(file))));
        command
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.host_command("wine");
        command.arg(program);
        command
    }

    /// The binary under test, with `arguments` split as a shell would.
    fn tunnel(&self, arguments: &str) -> Command {
        let mut command = self.command(guest(BINARY));
        command.args(shell_words::split(arguments).unwrap());
        command
    }

    /// What `status --json` says.
    #[track_caller]
    fn status(&self) -> Vec<Value> {
        let lines = self.tunnel("status --json").run().succeeds().text();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        if self.rig.home().join("state").exists() {
            let _ = self.tunnel("stop --all").output();
        }
    }
}

impl Detaching {
    fn start(command: &mut Command) -> Self {
        let stderr = NamedTempFile::new().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.reopen().unwrap());
        Self { process: Process::spawn(command), stderr }
    }

    #[track_caller]
    fn wait(mut self) -> Finished {
        let finished = self.process.wait();
        Finished { stderr: fs::read_to_string(self.stderr.path()).unwrap(), ..finished }
    }
}

/// A path of this machine as Wine's programs know it.
fn to_windows(path: &Path) -> String {
    format!("Z:{}", path.to_str().unwrap().replace('/', "\\"))
}

/// The opposite of [`to_windows`], for any drive.
fn from_windows(path: &str) -> PathBuf {
    let (drive, rest) = path.split_once(":\\").unwrap_or_else(|| panic!("{path} is not an absolute path"));
    let drives = Path::new(&env::var("WINEPREFIX").unwrap()).join("dosdevices");
    drives.join(drive.to_lowercase() + ":").join(rest.replace('\\', "/"))
}

fn port_in(report: &Value) -> u16 {
    serde_json::from_value(report["local_port"].clone()).unwrap()
}
