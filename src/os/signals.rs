//! The signals that ask a process to stop.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// What a shell reports for a process killed by SIGINT.
const INTERRUPTED: i32 = 130;

/// Runs `work` until SIGINT, SIGTERM or SIGHUP arrives, which gives `None`. From then on, Ctrl-C exits
/// without waiting for any clean-up.
pub async fn until_signal<T>(work: impl Future<Output = T>) -> io::Result<Option<T>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // Under `nohup`, the user has asked for the tunnel to outlive the terminal.
    let mut hang_up = (!is_ignored(libc::SIGHUP)).then(|| signal(SignalKind::hangup())).transpose()?;

    let outcome = tokio::select! {
        output = work => Some(output),
        _ = interrupt.recv() => None,
        _ = terminate.recv() => None,
        () = receive(&mut hang_up) => None,
    };
    tokio::spawn(async move {
        interrupt.recv().await;
        std::process::exit(INTERRUPTED);
    });
    Ok(outcome)
}

async fn receive(signal: &mut Option<Signal>) {
    match signal {
        Some(signal) => drop(signal.recv().await),
        None => std::future::pending().await,
    }
}

fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only reads the current one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
