//! Every process that runs on a simulator's targets, so that none outlives it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use tokio::process::Command;

use crate::world::random_hex;

const VARIABLE: &str = "SSM_SIM_TARGET";

/// A mark in the environment. Unlike a group or a parent, it survives `setsid`, `nohup` and the top process's death.
pub struct Processes {
    value: String,
    is_used: AtomicBool,
}

impl Processes {
    pub fn new() -> Self {
        Self { value: random_hex(32), is_used: AtomicBool::new(false) }
    }

    pub fn mark(&self, command: &mut Command) {
        self.is_used.store(true, Ordering::SeqCst);
        command.env(VARIABLE, &self.value);
    }

    pub fn names(&self) -> Vec<String> {
        let mut names = Vec::new();
        self.for_each(|process| names.push(process.name().to_string_lossy().into_owned()));
        names
    }

    /// Kills them all, and any that they start meanwhile.
    pub fn kill_all(&self) {
        let mut killed = HashSet::new();
        loop {
            let before = killed.len();
            self.for_each(|process| {
                process.kill();
                killed.insert(process.pid());
            });
            if killed.len() == before {
                return;
            }
        }
    }

    /// Visits every live process that shares a session with a marked one, or with a descendant of one.
    fn for_each(&self, mut visit: impl FnMut(&Process)) {
        if !self.is_used.load(Ordering::SeqCst) {
            return;
        }
        let Ok(mut system) = System::new() else { return };
        let details = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);

        let mark = OsString::from(format!("{VARIABLE}={}", self.value));
        let mut sessions = HashSet::new();
        for process in system.processes().values() {
            if is_ours(&system, process, &mark) {
                sessions.extend(process.session_id());
            }
        }
        // Whatever else shares the test's own session is not the target's.
        if let Ok(own) = nix::unistd::getsid(None) {
            sessions.remove(&Pid::from_u32(own.as_raw() as u32));
        }
        for process in system.processes().values() {
            let is_in_session = process.session_id().is_some_and(|id| sessions.contains(&id));
            if is_in_session && process.status() != ProcessStatus::Zombie {
                visit(process);
            }
        }
    }
}

/// Whether a process or one of its ancestors has the mark. `sudo` clears the environment of what it runs.
fn is_ours(system: &System, process: &Process, mark: &OsString) -> bool {
    let lineage = std::iter::successors(Some(process), |process| system.process(process.parent()?));
    lineage.take(system.processes().len()).any(|process| process.environ().contains(mark))
}
