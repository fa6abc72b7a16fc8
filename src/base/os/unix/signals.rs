//! Waiting for signals.

use std::io;
use std::task::Poll;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// A watch on some signals. Once a signal has been watched, it never again has its default effect on this process.
pub struct Signals(Vec<(i32, Signal)>);

impl Signals {
    pub fn watch(numbers: impl IntoIterator<Item = i32>) -> io::Result<Self> {
        let watch = |number| Ok((number, signal(SignalKind::from_raw(number))?));
        numbers.into_iter().map(watch).collect::<io::Result<_>>().map(Self)
    }

    pub async fn next(&mut self) -> i32 {
        std::future::poll_fn(|cx| {
            let arrived =
                self.0.iter_mut().find_map(|(number, it)| it.poll_recv(cx).is_ready().then_some(*number));
            arrived.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only reads the current one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
