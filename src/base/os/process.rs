//! Other processes: who our ancestors are.

use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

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

/// Our parent, its parent, and so on.
pub fn ancestors() -> impl Iterator<Item = Process> {
    let (mut system, mut next) = (System::new().ok(), Some(sysinfo::Pid::from_u32(std::process::id())));
    let mut child_started = u64::MAX;
    let lineage = std::iter::from_fn(move || {
        let (system, id, details) = (system.as_mut()?, next?, ProcessRefreshKind::nothing().without_tasks());
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, details);
        // On Windows an orphan keeps its parent's id, which a later process may have been given.
        let process = system.process(id).filter(|it| cfg!(unix) || it.start_time() <= child_started)?;
        (next, child_started) = (process.parent(), process.start_time());
        Some(Process { id: ProcessId(id.as_u32()), name: process.name().display().to_string() })
    });
    lineage.skip(1).take(MOST_ANCESTORS)
}
