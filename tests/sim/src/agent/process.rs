//! The top process of a shell or command, which is the only one that the agent ever signals.

use std::io;
use std::path::Path;

use tokio::process::Command;

use crate::world::World;

/// Makes a command that runs in `home` as the target's user. Dropping its child kills that process and no other.
pub fn command(world: &World, home: &Path, name: &str) -> Command {
    let mut command = Command::new(name);
    command.kill_on_drop(true).current_dir(home);
    command.env_clear().env("HOME", home).env("PATH", &world.options.search_path);
    command.envs([("TERM", "xterm-256color"), ("LANG", "C.UTF-8"), ("PS1", "$ ")]);
    command.envs(world.options.variables.clone());
    #[cfg(unix)]
    {
        world.processes.mark(&mut command);
        let user = world.options.user.clone();
        let umask = world.options.umask;
        // SAFETY: it makes only plain system calls, which are safe between fork and exec.
        unsafe { command.pre_exec(move || prepare(user.as_ref(), umask)) };
    }
    command
}

/// Leaves the test's own terminal, session and ignored signals, and becomes the target's user.
#[cfg(unix)]
fn prepare(user: Option<&crate::User>, umask: Option<u32>) -> io::Result<()> {
    use nix::sys::signal::{SigHandler, Signal, signal};

    nix::unistd::setsid()?;
    for ignored_under_nohup in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT] {
        // SAFETY: the default action runs no code of ours.
        unsafe { signal(ignored_under_nohup, SigHandler::SigDfl) }?;
    }
    if let Some(umask) = umask {
        // SAFETY: it takes a number, and can't fail.
        unsafe { nix::libc::umask(umask as _) };
    }
    user.map_or(Ok(()), crate::User::assume)
}

/// Makes a home for one session, which belongs to the target's user.
#[cfg_attr(windows, expect(unused_variables, reason = "only Unix has other users"))]
pub fn scratch_home(world: &World) -> io::Result<tempfile::TempDir> {
    let home = tempfile::TempDir::new()?;
    #[cfg(unix)]
    if let Some(user) = &world.options.user {
        std::os::unix::fs::chown(home.path(), Some(user.uid), Some(user.gid))?;
    }
    Ok(home)
}

/// Acts on the first Ctrl-C or Ctrl-\ among the keys for a command that has no pty, and says whether there was one.
#[cfg(unix)]
pub fn interrupt(id: u32, keys: &[u8]) -> bool {
    use nix::sys::signal::{Signal, kill};

    let signal = match keys.iter().find(|key| matches!(key, 0x03 | 0x1c)) {
        Some(0x03) => Signal::SIGINT,
        Some(_) => Signal::SIGQUIT,
        None => return false,
    };
    kill(nix::unistd::Pid::from_raw(id as i32), signal).is_ok()
}

/// Windows has no signals, so there a command runs on until its session ends.
#[cfg(windows)]
pub fn interrupt(_: u32, _: &[u8]) -> bool {
    false
}
