//! Requests for this process to stop.

use std::io;

use libc::{
    SIGABRT, SIGALRM, SIGHUP, SIGINT, SIGPROF, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU,
    SIGXFSZ,
};

use super::signals::{Signals, is_ignored};

/// A watch on everything that would end the process and can be caught. From then on, none of it ends the process.
pub struct StopRequests(Signals);

/// One request to stop, which here is a signal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("stopped by a signal")]
pub struct StopRequest(pub(super) i32);

impl StopRequests {
    pub fn watch() -> io::Result<Self> {
        let others =
            [SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU, SIGXFSZ, SIGABRT].into_iter();
        #[cfg(target_os = "linux")]
        let others = others
            .chain([libc::SIGIO, libc::SIGPWR, libc::SIGSTKFLT])
            .chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
        // Under `nohup`, the user has asked for the tunnel to outlive the terminal. A shell ignores the first two
        // for any job in the background, which implies no such request.
        let others = others.filter(|&signal| !is_ignored(signal));
        let always = [SIGINT, SIGQUIT, SIGTERM];
        Signals::watch(always.into_iter().chain(others)).map(Self)
    }

    pub async fn next(&mut self) -> StopRequest {
        StopRequest(self.0.next().await)
    }
}

impl StopRequest {
    /// Ctrl-C.
    pub const INTERRUPT: Self = Self(SIGINT);
    /// The closing of stdout by its reader, which ends most programs.
    pub const OUTPUT_CLOSED: Self = Self(libc::SIGPIPE);

    /// Whether this is one of the usual ways to stop a program that runs until it is stopped.
    pub fn is_routine(self) -> bool {
        matches!(self.0, SIGINT | SIGQUIT | SIGTERM | SIGHUP)
    }

    /// The status that a shell reports for a process that this has killed.
    pub fn exit_code(self) -> u8 {
        128 + self.0 as u8
    }

    /// Ends the process as the request would have if it hadn't been caught, so that a calling script stops too.
    pub fn obey(self) -> ! {
        // SAFETY: neither call takes a pointer.
        unsafe {
            libc::signal(self.0, libc::SIG_DFL);
            libc::raise(self.0);
        }
        std::process::exit(self.exit_code().into())
    }
}
