//! A client and a simulated target, each with its own user and folder.

use std::fs::{self, File, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use fastrand::Rng;
use harness::{Rig, Run, binary};
use ssm_sim::{Options, Settings};
use tempfile::TempDir;

use super::account::{Account, PLAIN};
use super::seeds::Draw;
use super::tools::{Flavor, Tools};

/// What the two machines are like.
#[derive(Debug, Clone, Copy)]
pub struct Setup {
    pub local: Account,
    pub target: Account,
    pub flavor: Flavor,
    pub is_encrypted: bool,
    /// As in [`Settings`]. It is the real 3 s in one case of six, because a mishap then takes that long.
    pub pty_linger: Duration,
    pub kill_before_linger: bool,
    pub simulator_seed: u64,
}

impl Setup {
    /// A plain client never has root on the target, because the stand-in for ssh could not become root.
    pub fn draw(rng: &mut Rng) -> Self {
        let local = rng.pick(&[0, PLAIN]);
        let target = if local == 0 { rng.pick(&[0, 0, PLAIN]) } else { PLAIN };
        Self {
            local: Account::draw(rng, local),
            target: Account::draw(rng, target),
            flavor: rng.pick(&[Flavor::Dash, Flavor::Dash, Flavor::BusyBox, Flavor::BusyBox, Flavor::Bash]),
            is_encrypted: rng.one_in(8),
            pty_linger: Duration::from_millis(rng.pick(&[0, 50, 200, 200, 500, 3000])),
            kill_before_linger: rng.bool(),
            simulator_seed: rng.u64(..),
        }
    }
}

pub struct Site {
    pub rig: Rig,
    local: Account,
    working_folder: PathBuf,
    /// The binary is run through this, since the way to it may be closed to the plain user.
    binary: File,
    scratch: TempDir,
}

impl Site {
    pub fn new(setup: &Setup, tools: &Tools, working_folder: &Path, target_home: &Path) -> Self {
        let scratch = scratch();
        let home = open_folder(&scratch.path().join("home"));
        chown(home, Some(setup.local.id), Some(setup.local.id)).unwrap();
        let temporary = open_folder(&scratch.path().join("tmp"));
        fs::set_permissions(&temporary, Permissions::from_mode(0o1777)).unwrap();
        let settings = Settings {
            quotas: false,
            pty_delay: Duration::ZERO,
            pty_linger: setup.pty_linger,
            kill_before_linger: setup.kill_before_linger,
            kms_key: setup.is_encrypted.then(|| "alias/sessions".into()),
            ..Settings::default()
        };
        let options = Options {
            seed: setup.simulator_seed,
            search_path: tools.search_path(setup.flavor),
            home: Some(target_home.into()),
            variables: vec![("TMPDIR".into(), temporary.into())],
            user: Some(setup.target.user()),
            umask: Some(setup.target.umask),
            settings,
            ..Options::default()
        };
        Self {
            rig: Rig::with_target_as_given(options),
            local: setup.local,
            working_folder: working_folder.into(),
            binary: File::open(binary()).unwrap(),
            scratch,
        }
    }

    /// The binary under test, as the local user.
    pub fn tunnel(&self) -> Command {
        let mut command = self.rig.command(format!("/proc/self/fd/{}", self.binary.as_raw_fd()));
        command.arg0("ssm-tunnel").current_dir(&self.working_folder);
        command.with_home(&self.scratch.path().join("home")).env("TMPDIR", self.temporary_folder());
        self.local.apply(&mut command);
        command
    }

    /// The `TMPDIR` of both sides.
    pub fn temporary_folder(&self) -> PathBuf {
        self.scratch.path().join("tmp")
    }

    /// Ends the sessions that are left, as their idle timeout would, and waits until nothing runs on the target.
    pub fn settle(&self) {
        self.rig.sim.all_sessions().end("");
        // A process that is in the middle of `exec` can be missed once.
        let mut quiet_looks = 0;
        harness::eventually("the target's processes to end", || {
            quiet_looks = if self.rig.sim.processes().is_empty() { quiet_looks + 1 } else { 0 };
            (quiet_looks == 3).then_some(())
        });
    }
}

/// A temporary folder that every user may enter.
pub fn scratch() -> TempDir {
    let folder = TempDir::new().unwrap();
    open_folder(folder.path());
    folder
}

/// Makes a folder that every user may enter, whatever this process's umask.
pub fn open_folder(path: &Path) -> PathBuf {
    fs::create_dir_all(path).unwrap();
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
    path.into()
}
