//! Waiting for signals.

use std::io;
use std::task::Poll;

pub use nix::sys::signal::Signal;
use tokio::signal::unix::{self, SignalKind};

/// Once a signal has been watched, it never again has its default effect on this process.
pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    pub fn watch(signals: &[Signal]) -> io::Result<Self> {
        // Under `nohup`, the user has asked for the tunnel to outlive the terminal.
        let wanted = signals.iter().filter(|&&signal| signal != Signal::SIGHUP || !is_ignored(signal));
        let watch = |&signal| Ok((signal, unix::signal(SignalKind::from_raw(signal as i32))?));
        wanted.map(watch).collect::<io::Result<_>>().map(Self)
    }

    pub async fn next(&mut self) -> Signal {
        std::future::poll_fn(|cx| {
            let arrived =
                self.0.iter_mut().find_map(|(signal, it)| it.poll_recv(cx).is_ready().then_some(*signal));
            arrived.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// From now on, Ctrl-C exits without waiting for any clean-up.
    pub fn exit_on_interrupt(mut self) {
        tokio::spawn(async move {
            while self.next().await != Signal::SIGINT {}
            crate::report::finish();
            std::process::exit(killed_by(Signal::SIGINT as i32).into());
        });
    }
}

/// Runs `work` until SIGINT, SIGTERM or SIGHUP arrives, which gives `None`. From then on, Ctrl-C exits
/// without waiting for any clean-up.
pub async fn until_signal<T>(work: impl Future<Output = T>) -> io::Result<Option<T>> {
    let mut signals = Signals::watch(&[Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP])?;
    let outcome = tokio::select! {
        output = work => Some(output),
        _ = signals.next() => None,
    };
    signals.exit_on_interrupt();
    Ok(outcome)
}

/// The exit status that a shell reports for a process killed by this signal.
pub fn killed_by(signal: i32) -> u8 {
    128 + signal as u8
}

fn is_ignored(signal: Signal) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only reads the current one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
