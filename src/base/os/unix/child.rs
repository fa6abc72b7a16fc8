//! Runs a command as if we weren't in between: it gets each signal exactly once.
//!
//! Once matters, because Terraform takes a second Ctrl-C as the order to abandon its work.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};

use super::open_files::restore_open_file_limit;
use super::stop::{StopRequest, StopRequests};
use super::terminal;
use crate::base::os::ExitCode;

/// The character between the items of a variable such as `PATH`.
pub const LIST_SEPARATOR: char = ':';

const KEYBOARD_SIGNALS: [i32; 2] = [libc::SIGINT, libc::SIGQUIT];

/// Whether the latest keyboard signal had no process as its sender, as one from `kill` has.
static CAME_FROM_KERNEL: AtomicBool = AtomicBool::new(false);

/// Makes the command for a program that the user named.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    restore_open_file_limit(&mut command);
    command
}

/// Makes the command that opens a URL, given as one more argument: the `chosen` program, or else the desktop's.
pub fn browser(chosen: Option<String>) -> Command {
    let desktop = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let mut browser = command(chosen.as_deref().unwrap_or(desktop));
    // A later Ctrl-C is meant for us, and not for the user's tabs.
    browser.process_group(0);
    browser
}

/// Runs a command, passing requests to stop on to it, and returns its exit status. As in a shell, that is 128
/// plus the number of the signal that killed it, if one did.
pub async fn run_child(mut command: Command, stops: &mut StopRequests) -> io::Result<ExitCode> {
    // On a terminal the command must stay in our group to read from it. Elsewhere it gets its own, since we
    // can't tell a signal sent to us from one sent to the whole group.
    let terminal = terminal::open().ok();
    if terminal.is_some() {
        watch_keyboard_signals()?;
    } else {
        command.process_group(0);
        terminate_on_parent_death(&mut command);
    }
    let mut child = tokio::process::Command::from(command).spawn()?;
    let id = child.id().expect("it has not been waited for") as i32;
    loop {
        let StopRequest(signal) = tokio::select! {
            status = child.wait() => return Ok(exit_code(status?)),
            signal = stops.next() => signal,
        };
        let receiver = match (KEYBOARD_SIGNALS.contains(&signal), &terminal) {
            (true, Some(terminal)) if came_from_keyboard(terminal) => continue,
            (true, None) => -id,
            _ => id,
        };
        // SAFETY: the call takes no pointers. It fails only if the child has just exited.
        unsafe { libc::kill(receiver, signal) };
    }
}

fn exit_code(status: ExitStatus) -> ExitCode {
    match status.signal() {
        Some(signal) => StopRequest(signal).exit_code().into(),
        None => (status.code().unwrap_or_default() as u8).into(),
    }
}

/// Whether the latest keyboard signal was typed, and so reached the command too. macOS doesn't say, so there any is
/// taken to be while we are in the foreground.
fn came_from_keyboard(terminal: &File) -> bool {
    if cfg!(target_os = "linux") {
        CAME_FROM_KERNEL.load(Ordering::Relaxed)
    } else {
        terminal::is_in_foreground(terminal)
    }
}

fn watch_keyboard_signals() -> io::Result<()> {
    for signal in KEYBOARD_SIGNALS {
        // SAFETY: the handler only reads its argument and stores to an atomic, which is safe in a signal handler.
        unsafe {
            signal_hook_registry::register_sigaction(signal, |info| {
                CAME_FROM_KERNEL.store(info.si_pid() == 0, Ordering::Relaxed);
            })?;
        }
    }
    Ok(())
}

/// Has the command terminated when we die. Outside our group, it would outlive a SIGKILL meant for both.
fn terminate_on_parent_death(#[allow(unused)] command: &mut Command) {
    #[cfg(target_os = "linux")]
    // SAFETY: `prctl` is one system call, which is safe between fork and exec.
    unsafe {
        command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(nix::sys::signal::SIGTERM)?));
    }
}
