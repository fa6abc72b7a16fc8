//! A simulator, a scratch home, and commands that know of nothing else.

use std::ffi::OsStr;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use serde_json::Value;
use ssm_sim::{Options, Sim, TARGET};
use tempfile::TempDir;

use crate::{Process, Run};

/// The binary under test: `SSM_TUNNEL_BIN`, or else the one that cargo built for this test.
pub fn binary() -> PathBuf {
    let path = ["SSM_TUNNEL_BIN", "CARGO_BIN_EXE_ssm-tunnel"].into_iter().find_map(std::env::var_os);
    std::path::absolute(path.expect("run the tests through cargo")).unwrap()
}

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
        static SIGNALS: Once = Once::new();
        SIGNALS.call_once(stop_passing_on_ignored_signals);
        Self { sim: Sim::with(options), home: TempDir::new().unwrap() }
    }

    /// Both `HOME` and the working directory of every command.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Writes a file under the home, and returns its full path.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Any program, with an environment that leads only to the simulator.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.sim.env()).env("HOME", self.home()).env("PATH", "/usr/bin:/bin");
        command.current_dir(self.home());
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
        if self.home().join(".local/state/ssm-tunnel/tunnels").exists() {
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

/// Gives children the default action for the signals that `nohup` and a shell's `&` make this process ignore.
/// A child inherits an ignored signal but not a handler, so each is caught by a handler that does nothing.
fn stop_passing_on_ignored_signals() {
    extern "C" fn do_nothing(_: nix::libc::c_int) {}
    let catch = SigAction::new(SigHandler::Handler(do_nothing), SaFlags::SA_RESTART, SigSet::empty());
    for signal in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT] {
        // SAFETY: an empty handler is safe at any moment, and the other action is the one that was there.
        unsafe {
            let before = sigaction(signal, &catch).unwrap();
            if !matches!(before.handler(), SigHandler::SigIgn) {
                sigaction(signal, &before).unwrap();
            }
        }
    }
}
