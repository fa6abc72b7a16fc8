//! Other processes: who our ancestors are.

use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// The id of a process, which is stored as a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId(pub(super) u32);

const MOST_ANCESTORS: usize = 256;

/// A running process.
#[derive(Debug)]
pub struct Process {
    pub id: ProcessId,
    pub name: String,
}

/// A walk from a process up through its ancestors.
struct Lineage {
    system: Option<System>,
    next: Option<Pid>,
    /// When the process before the next was started.
    child_started: u64,
}

/// Our parent, its parent, and so on.
pub fn ancestors() -> impl Iterator<Item = Process> {
    let own_id = Pid::from_u32(std::process::id());
    let lineage = Lineage { system: System::new().ok(), next: Some(own_id), child_started: u64::MAX };
    lineage.skip(1).take(MOST_ANCESTORS)
}

impl Iterator for Lineage {
    type Item = Process;

    fn next(&mut self) -> Option<Process> {
        let system = self.system.as_mut()?;
        let id = self.next?;
        let details = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, details);
        let process = system.process(id)?;
        // On Windows an orphan keeps its parent's id, which a later process may have been given.
        if cfg!(windows) && process.start_time() > self.child_started {
            return None;
        }
        self.next = process.parent();
        self.child_started = process.start_time();
        Some(Process { id: ProcessId(id.as_u32()), name: process.name().display().to_string() })
    }
}
