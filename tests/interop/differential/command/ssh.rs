//! Real ssh and sshd.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::case::{Case, Form};
use super::outcome::Outcome;
use crate::differential::tools::Tools;
use harness::daemons::Sshd;
use harness::programs::program;

pub struct Ssh {
    sshd: Sshd,
    config: PathBuf,
}

impl Ssh {
    pub fn start() -> Self {
        let sshd = Sshd::start();
        let config = sshd.client_config("none");
        Self { sshd, config }
    }

    /// Runs the case in `home`.
    ///
    /// The plain user can't log in, so root does and becomes it. Each step is an `exec`, which hides no signal.
    pub fn run(&self, case: &Case, tools: &Tools, home: &Path) -> Outcome {
        let home = shell_words::quote(home.to_str().unwrap());
        let search_path = tools.search_path(case.setup.flavor).into_string().unwrap();
        // After `--` there is no shell above the command.
        let command = if case.form == Form::Exact { format!("exec {}", case.line()) } else { case.line() };
        let line = format!(
            "cd {home}; {} env -i HOME={home} PATH={} LANG=C.UTF-8 sh -c {}",
            case.setup.target.shell_prefix(),
            shell_words::quote(&search_path),
            shell_words::quote(&command),
        );
        let mut ssh = Command::new(program("ssh"));
        ssh.env_clear().arg("-F").arg(&self.config).args(case.leaves_stdin.then_some("-n"));
        // The usual key exchange would take most of a seed's time.
        ssh.args(["-o", "KexAlgorithms=curve25519-sha256", "-p", &self.sshd.addr().port().to_string()]);
        ssh.arg(self.sshd.addr().ip().to_string()).arg(line);
        Outcome::of(&mut ssh, case.input.bytes())
    }
}
