//! The limit on open files.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use nix::sys::resource::{Resource, getrlimit, rlim_t, setrlimit};

/// macOS refuses more than this, whatever its hard limit says.
const PORTABLE_MAX: rlim_t = 10_240;

/// The soft and hard limits that this process started with, once they have been raised.
static USERS_LIMITS: OnceLock<(rlim_t, rlim_t)> = OnceLock::new();

/// Lifts the soft limit on open files, which is often as low as 256, as far as the system allows.
pub fn raise_open_file_limit() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        USERS_LIMITS.get_or_init(|| (soft, hard));
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard)
            .or_else(|_| setrlimit(Resource::RLIMIT_NOFILE, hard.min(PORTABLE_MAX).max(soft), hard));
    }
}

/// Gives `command` the limit that this process started with. A higher one breaks programs that use `select`,
/// and slows those that close every descriptor.
pub fn restore_open_file_limit(command: &mut Command) {
    if let Some(&(soft, hard)) = USERS_LIMITS.get() {
        // It fails only if someone has lowered the hard limit since, and then theirs stands.
        let restore = move || setrlimit(Resource::RLIMIT_NOFILE, soft, hard).or(Ok(()));
        // SAFETY: `setrlimit` is one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(restore) };
    }
}

pub fn open_file_limit() -> u64 {
    getrlimit(Resource::RLIMIT_NOFILE).map_or(1024, |(soft, _)| soft)
}
