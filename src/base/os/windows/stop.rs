//! Requests for this process to stop.

use std::io;

use tokio::signal::windows::{
    CtrlBreak, CtrlC, CtrlClose, CtrlShutdown, ctrl_break, ctrl_c, ctrl_close, ctrl_shutdown,
};
use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;

/// A watch on the console's events. From then on the keys don't end the process, and the others allow it a few seconds.
///
/// Logging off is left out: a service is told of every user's, and a user's own closes the console.
pub struct StopRequests(CtrlC, CtrlBreak, CtrlClose, CtrlShutdown);

/// One request to stop, which has the number of the like signal on Unix.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("stopped by a signal")]
pub struct StopRequest(u8);

impl StopRequests {
    pub fn watch() -> io::Result<Self> {
        Ok(Self(ctrl_c()?, ctrl_break()?, ctrl_close()?, ctrl_shutdown()?))
    }

    pub async fn next(&mut self) -> StopRequest {
        tokio::select! {
            _ = self.0.recv() => StopRequest::INTERRUPT,
            _ = self.1.recv() => StopRequest::INTERRUPT,
            _ = self.2.recv() => StopRequest::HANG_UP,
            _ = self.3.recv() => StopRequest::TERMINATE,
        }
    }
}

impl StopRequest {
    const HANG_UP: Self = Self(1);
    /// Ctrl-C or Ctrl-Break, which Terraform treats alike.
    pub const INTERRUPT: Self = Self(2);
    /// The closing of stdout by its reader, which ends most programs.
    pub const OUTPUT_CLOSED: Self = Self(13);
    const TERMINATE: Self = Self(15);

    /// Whether this is one of the usual ways to stop a program that runs until it is stopped.
    pub fn is_routine(self) -> bool {
        self != Self::OUTPUT_CLOSED
    }

    pub fn exit_code(self) -> u8 {
        128 + self.0
    }

    /// Ends the process as the request would have if it hadn't been caught, so that a calling script stops too.
    pub fn obey(self) -> ! {
        std::process::exit(if self.is_routine() { STATUS_CONTROL_C_EXIT } else { self.exit_code().into() })
    }
}
