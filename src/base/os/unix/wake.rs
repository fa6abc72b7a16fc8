//! The signs that the machine has slept, or that this process was stopped and continued. None of them is polled.

use std::io;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::signal::unix::{SignalKind, signal};

/// Calls `woke` at each such sign.
pub async fn watch_for_waking(woke: fn()) -> io::Result<()> {
    tokio::try_join!(watch_for_continue(woke), watch_for_sleep(woke))?;
    Ok(())
}

async fn watch_for_continue(woke: fn()) -> io::Result<()> {
    let mut continued = signal(SignalKind::from_raw(libc::SIGCONT))?;
    while continued.recv().await.is_some() {
        woke();
    }
    Ok(())
}

/// Calls `woke` whenever the wall clock jumps, as it does on waking. Linux then cancels a timer like this one.
#[cfg(target_os = "linux")]
async fn watch_for_sleep(woke: fn()) -> io::Result<()> {
    use std::os::fd::AsFd;

    use nix::sys::time::TimeSpec;
    use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags as SetFlags};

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

/// Calls `woke` whenever macOS announces that the clock has jumped or the power state has changed, as on waking.
#[cfg(target_os = "macos")]
async fn watch_for_sleep(woke: fn()) -> io::Result<()> {
    use std::ffi::{c_char, c_int};
    use std::os::fd::BorrowedFd;

    const NOTIFY_REUSE: c_int = 1;
    unsafe extern "C" {
        fn notify_register_file_descriptor(
            name: *const c_char,
            descriptor: &mut c_int,
            flags: c_int,
            token: &mut c_int,
        ) -> u32;
    }

    let mut descriptor = -1;
    for (name, flags) in
        [(c"com.apple.system.clock_set", 0), (c"com.apple.powermanagement.systempowerstate", NOTIFY_REUSE)]
    {
        // SAFETY: the name is a C string, and the call writes only through the two references.
        match unsafe { notify_register_file_descriptor(name.as_ptr(), &mut descriptor, flags, &mut 0) } {
            0 => {}
            status => return Err(io::Error::other(format!("can't register for {name:?}: status {status}"))),
        }
    }
    // SAFETY: the descriptor stays open until the registrations are cancelled, which they never are.
    let notices =
        unsafe { AsyncFd::register_with_interest(BorrowedFd::borrow_raw(descriptor), Interest::READABLE) }?;
    nix::fcntl::fcntl(notices.get_ref(), nix::fcntl::FcntlArg::F_SETFL(nix::fcntl::OFlag::O_NONBLOCK))?;
    while notices.async_io(Interest::READABLE, |it| Ok(nix::unistd::read(it, &mut [0; 64])?)).await? > 0 {
        woke();
    }
    Ok(())
}
