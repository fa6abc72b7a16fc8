//! Notices that the machine has slept, or that this process was stopped and continued.
//!
//! Timers stand still during sleep, so nothing else would suspect the link until its next routine ping.

use std::io;
use std::sync::OnceLock;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tracing::debug;

/// Returns a channel that changes each time we wake. Setting the clock may change it too, which costs one ping.
pub fn wake_ups() -> watch::Receiver<()> {
    static WAKE_UPS: OnceLock<watch::Sender<()>> = OnceLock::new();
    WAKE_UPS
        .get_or_init(|| {
            let sender = watch::Sender::new(());
            let woke = sender.clone();
            tokio::spawn(async move {
                let woke = || woke.send_replace(());
                if let Err(error) = tokio::try_join!(watch_for_continue(woke), watch_the_clock(woke)) {
                    debug!("can't watch for the machine waking: {error}");
                }
            });
            sender
        })
        .subscribe()
}

async fn watch_for_continue(woke: impl Fn()) -> io::Result<()> {
    let mut continued = signal(SignalKind::from_raw(libc::SIGCONT))?;
    while continued.recv().await.is_some() {
        woke();
    }
    Ok(())
}

/// Calls `woke` whenever the wall clock jumps, as it does on waking. Linux then cancels a timer like this one.
#[cfg(target_os = "linux")]
async fn watch_the_clock(woke: impl Fn()) -> io::Result<()> {
    use std::os::fd::AsFd;

    use nix::sys::time::TimeSpec;
    use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags as SetFlags};
    use tokio::io::{Interest, unix::AsyncFd};

    const NEVER: TimeSpec = TimeSpec::new(libc::time_t::MAX, 0);
    loop {
        let timer =
            TimerFd::new(ClockId::CLOCK_REALTIME, TimerFlags::TFD_CLOEXEC | TimerFlags::TFD_NONBLOCK)?;
        timer.set(
            Expiration::OneShot(NEVER),
            SetFlags::TFD_TIMER_ABSTIME | SetFlags::TFD_TIMER_CANCEL_ON_SET,
        )?;
        // SAFETY: the borrow keeps the descriptor open for as long as it is registered.
        let cancelled = unsafe { AsyncFd::register_with_interest(timer.as_fd(), Interest::READABLE) }?;
        cancelled.readable().await?.clear_ready();
        woke();
    }
}

/// Calls `woke` whenever the wall clock runs ahead of a timer, which off Linux is the only sign of sleep.
#[cfg(not(target_os = "linux"))]
async fn watch_the_clock(woke: impl Fn()) -> io::Result<()> {
    const TICK: std::time::Duration = std::time::Duration::from_secs(2);
    loop {
        let before = std::time::SystemTime::now();
        tokio::time::sleep(TICK).await;
        if before.elapsed().is_ok_and(|elapsed| elapsed > 2 * TICK) {
            woke();
        }
    }
}
