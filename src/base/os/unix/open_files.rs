//! The limit on open files.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use rlimit::Resource;

/// The soft and hard limits that this process started with, once they have been raised.
static ORIGINAL_LIMITS: OnceLock<(u64, u64)> = OnceLock::new();

/// Lifts the soft limit on open files, which is often as low as 256, as far as the system allows.
pub fn raise_open_file_limit() {
    if let Ok((soft, hard)) = Resource::NOFILE.get() {
        ORIGINAL_LIMITS.get_or_init(|| (soft, hard));
        let _ = rlimit::increase_nofile_limit(hard);
    }
}

/// Gives `command` the limit that this process started with. A higher one breaks programs that use `select`,
/// and slows those that close every descriptor.
pub fn restore_open_file_limit(command: &mut Command) {
    let restore = || {
        if let Some(&(soft, hard)) = ORIGINAL_LIMITS.get() {
            // It fails only if someone has lowered the hard limit since, and then theirs stands.
            let _ = Resource::NOFILE.set(soft, hard);
        }
        Ok(())
    };
    // SAFETY: reading a `OnceLock` never blocks, and `setrlimit` is one system call. Both are safe between fork and exec.
    unsafe { command.pre_exec(restore) };
}

pub fn open_file_limit() -> u64 {
    Resource::NOFILE.get().map_or(1024, |(soft, _)| soft)
}
