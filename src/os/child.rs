//! Runs a command as if we weren't in between: it gets each signal exactly once.
//!
//! Once matters, because Terraform takes a second Ctrl-C as the order to abandon its work.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{StopRequest, StopRequests, restore_open_file_limit};

const KEYBOARD_SIGNALS: [i32; 2] = [libc::SIGINT, libc::SIGQUIT];

/// Whether the latest keyboard signal really came from the keyboard, and not from `kill`.
static CAME_FROM_KEYBOARD: AtomicBool = AtomicBool::new(false);

/// Runs a command, passing requests to stop on to it, and returns its exit status. As in a shell, that is 128
/// plus the number of the signal that killed it, if one did.
pub async fn run_child(mut command: Command, stops: &mut StopRequests) -> io::Result<u8> {
    // On a terminal the command must stay in our group to read from it. Elsewhere it gets its own, since we
    // can't tell a signal sent to us from one sent to the whole group.
    let shares_our_group = super::terminal::open().is_ok();
    if shares_our_group {
        watch_keyboard_signals()?;
    } else {
        command.process_group(0);
        terminate_on_parent_death(&mut command);
    }
    restore_open_file_limit(&mut command);
    let mut child = tokio::process::Command::from(command).spawn()?;
    let id = child.id().expect("it has not been waited for") as i32;
    loop {
        let StopRequest(signal) = tokio::select! {
            status = child.wait() => {
                let status = status?;
                let killed = status.signal().map(|signal| StopRequest(signal).exit_code());
                return Ok(killed.unwrap_or(status.code().unwrap_or_default() as u8));
            }
            signal = stops.next() => signal,
        };
        let receiver = match (KEYBOARD_SIGNALS.contains(&signal), shares_our_group) {
            (true, true) if CAME_FROM_KEYBOARD.load(Ordering::Relaxed) => continue,
            (true, false) => -id,
            _ => id,
        };
        // SAFETY: the call takes no pointers. It fails only if the child has just exited.
        unsafe { libc::kill(receiver, signal) };
    }
}

fn watch_keyboard_signals() -> io::Result<()> {
    for signal in KEYBOARD_SIGNALS {
        // SAFETY: the handler only reads its argument and stores to an atomic, which is safe in a signal handler.
        unsafe {
            signal_hook_registry::register_sigaction(signal, |info| {
                CAME_FROM_KEYBOARD.store(info.si_pid() == 0, Ordering::Relaxed);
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
