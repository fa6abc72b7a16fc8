//! Killing a child together with all that it has started.
//!
//! A process group won't do, since a child must stay in ours to read from the terminal.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsString;
use std::io;
use std::process::ExitStatus;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use tokio::process::{Child, ChildStdout, Command};

/// The variable that marks a tree's processes, by which one is found after its parent has died.
const MARK: &str = "SSM_TUNNEL_PROCESS_TREE";
/// The most searches for processes, each of which finds those that started during the last.
const MAX_SEARCHES: usize = 8;

/// A child and its descendants, which are killed if this is dropped before the child has been waited for. A daemon
/// with a session of its own, such as gpg-agent, is spared.
pub struct ProcessTree {
    child: Child,
    /// The entry that they have in their environment.
    mark: OsString,
}

impl ProcessTree {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let id = uuid::Uuid::new_v4().to_string();
        let child = command.env(MARK, &id).kill_on_drop(true).spawn()?;
        Ok(Self { child, mark: format!("{MARK}={id}").into() })
    }

    pub fn take_stdout(&mut self) -> Option<ChildStdout> {
        self.child.stdout.take()
    }

    /// Waits for the child. Whatever it leaves running is then left alone.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Kills those members that are not yet in `killed`, and adds them to it. Returns whether there were any.
    fn kill_new_members(&self, root: Pid, killed: &mut HashSet<Pid>) -> bool {
        let Ok(mut system) = System::new() else { return false };
        let details = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::All, false, details);
        let session = system.process(Pid::from_u32(std::process::id())).and_then(Process::session_id);
        let in_session = system.processes().values().filter(|it| it.session_id() == session);
        let ids: Vec<Pid> = in_session.map(Process::pid).collect();
        let details = details.with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&ids), false, details);

        let mut others: Vec<&Process> = ids.iter().filter_map(|&id| system.process(id)).collect();
        // The child goes first, or it would carry on as if its own children had finished.
        let mut members: VecDeque<&Process> = others.extract_if(.., |it| it.pid() == root).collect();
        members.extend(others.extract_if(.., |it| it.environ().contains(&self.mark)));
        let known = killed.len();
        while let Some(member) = members.pop_front() {
            if killed.insert(member.pid()) {
                member.kill();
            }
            members.extend(others.extract_if(.., |it| is_child_of(it, member)));
        }
        killed.len() > known
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        let Some(root) = self.child.id().map(Pid::from_u32) else { return };
        let mut killed = HashSet::new();
        for _ in 0..MAX_SEARCHES {
            if !self.kill_new_members(root, &mut killed) {
                return;
            }
        }
    }
}

/// Whether `parent` started `process`. On Windows an orphan keeps its parent's id, which may have been given out again.
fn is_child_of(process: &Process, parent: &Process) -> bool {
    process.parent() == Some(parent.pid()) && process.start_time() >= parent.start_time()
}
