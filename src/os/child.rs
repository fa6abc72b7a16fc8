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
static WAS_TYPED: AtomicBool = AtomicBool::new(false);

/// Returns the command's exit status, or as a shell does, 128 and the number of the signal that killed it.
pub async fn run_child(mut command: Command, signals: &mut StopRequests) -> io::Result<u8> {
    // On a terminal the command must stay in our group to read from it. Elsewhere it gets its own, since we
    // can't tell a signal sent to us from one sent to the whole group.
    let shares_our_group = super::terminal::open().is_ok();
    if shares_our_group {
        note_typed_signals()?;
    } else {
        command.process_group(0);
        die_with_us(&mut command);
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
            signal = signals.next() => signal,
        };
        let receiver = match (KEYBOARD_SIGNALS.contains(&signal), shares_our_group) {
            (true, true) if WAS_TYPED.load(Ordering::Relaxed) => continue,
            (true, false) => -id,
            _ => id,
        };
        // SAFETY: the call takes no pointers. It fails only if the child has just exited.
        unsafe { libc::kill(receiver, signal) };
    }
}

fn note_typed_signals() -> io::Result<()> {
    for signal in KEYBOARD_SIGNALS {
        // SAFETY: the handler only reads its argument and stores to an atomic, which is safe in a signal handler.
        unsafe {
            signal_hook_registry::register_sigaction(signal, |info| {
                WAS_TYPED.store(info.si_pid() == 0, Ordering::Relaxed);
            })?;
        }
    }
    Ok(())
}

/// Outside our group, the command would outlive a SIGKILL that was meant for both of us.
fn die_with_us(#[allow(unused)] command: &mut Command) {
    #[cfg(target_os = "linux")]
    // SAFETY: `prctl` is one system call, which is safe between fork and exec.
    unsafe {
        command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(nix::sys::signal::SIGTERM)?));
    }
}
