//! Waiting for signals.

use std::io;
use std::task::{Context, Poll};

use tokio::signal::unix::{Signal, SignalKind, signal};

/// A watch on some signals. Once a signal has been watched, it never again has its default effect on this process.
pub struct Signals(Vec<(i32, Signal)>);

impl Signals {
    pub fn watch(numbers: impl IntoIterator<Item = i32>) -> io::Result<Self> {
        let mut signals = Vec::new();
        for number in numbers {
            signals.push((number, signal(SignalKind::from_raw(number))?));
        }
        Ok(Self(signals))
    }

    /// Waits for any of the signals, and returns its number.
    pub async fn next(&mut self) -> i32 {
        std::future::poll_fn(|cx| self.poll_next(cx)).await
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<i32> {
        for (number, signal) in &mut self.0 {
            if signal.poll_recv(cx).is_ready() {
                return Poll::Ready(*number);
            }
        }
        Poll::Pending
    }
}

pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only reads the current one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
