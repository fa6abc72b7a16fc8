//! A simulator, a scratch home, and commands that know of nothing else.

use std::ffi::OsStr;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use serde_json::Value;
use ssm_sim::{Options, Sim, TARGET};
use tempfile::TempDir;

use crate::paths::search_path;
use crate::{Process, Run, binary, native, os, real_path};

pub struct Rig {
    pub sim: Sim,
    home: TempDir,
}

/// A running `ssm-tunnel forward` that has reported ready.
pub struct Forward {
    pub process: Process,
    /// Its first line of `--json`.
    pub report: Value,
}

impl Rig {
    pub fn start() -> Self {
        Self::with(Options::default())
    }

    pub fn with(options: Options) -> Self {
        Self::with_target_as_given(Options { search_path: search_path(), ..options })
    }

    /// Leaves the target's `PATH` as it is in `options`.
    pub fn with_target_as_given(options: Options) -> Self {
        static PREPARATION: Once = Once::new();
        PREPARATION.call_once(os::prepare);
        Self { sim: Sim::with(options), home: TempDir::new_in(real_path(&os::scratch_folder())).unwrap() }
    }

    /// Both the home and the working directory of every command.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Writes a file under the home, and returns its full path.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home().join(native(path));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Any program, with an environment that leads only to the simulator.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(os::essential_variables()).envs(self.sim.env()).env("PATH", search_path());
        command.with_home(self.home()).current_dir(self.home());
        command
    }

    /// The binary under test, with `arguments` split as a shell would.
    pub fn tunnel(&self, arguments: &str) -> Command {
        let mut command = self.command(binary());
        command.args(shell_words::split(arguments).unwrap());
        command
    }

    /// What `status --json` says.
    #[track_caller]
    pub fn status(&self) -> Vec<Value> {
        let lines = self.tunnel("status --json").run().succeeds().text();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Forwards a free local port through the default target.
    #[track_caller]
    pub fn forward(&self, arguments: &str) -> Forward {
        Forward::start(&mut self.tunnel(&format!("forward --target {TARGET} --local-port 0 {arguments}")))
    }
}

/// A tunnel in the background is nobody's child, so nothing else would end it.
impl Drop for Rig {
    fn drop(&mut self) {
        if self.home().join(crate::named::STATE).exists() {
            let _ = self.tunnel("stop --all").output();
        }
    }
}

impl Forward {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let mut process = command.arg("--json").start();
        let report = serde_json::from_str(&process.stdout_line()).unwrap();
        Self { process, report }
    }

    pub fn port(&self) -> u16 {
        serde_json::from_value(self.report["local_port"].clone()).unwrap()
    }

    #[track_caller]
    pub fn connect(&self) -> TcpStream {
        crate::connect(self.port())
    }
}
