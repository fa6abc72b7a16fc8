//! The user's terminal.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::termios::{LocalFlags, SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp};
use tokio::io::AsyncReadExt;

use super::signals::Signals;
use crate::base::os::{terminal_size, variable};

static OUTPUT_IS_RAW: AtomicBool = AtomicBool::new(false);

/// Opens the terminal itself, whatever stdin and stdout are.
pub(super) fn open() -> io::Result<File> {
    File::options().read(true).write(true).open("/dev/tty")
}

/// Opens the terminal for a question and its answer, if there is one and it is [available](is_available).
pub fn terminal_for_prompt() -> Option<impl Read + Write> {
    open().ok().filter(|it| is_available(it))
}

/// Returns the terminal as a child's stdin, or an empty stdin if there is none.
pub fn terminal_as_input() -> Stdio {
    open().map_or_else(|_| Stdio::null(), Stdio::from)
}

/// Whether stderr is a terminal in [`RawMode`], where a newline doesn't return to the first column.
pub fn stderr_is_raw() -> bool {
    OUTPUT_IS_RAW.load(Ordering::Relaxed) && io::stderr().is_terminal()
}

/// Whether we may use the terminal: we are in the foreground, and no program such as ssh has put it in raw mode.
fn is_available(terminal: impl AsFd) -> bool {
    is_in_foreground(&terminal)
        && tcgetattr(&terminal).is_ok_and(|settings| settings.local_flags.contains(LocalFlags::ICANON))
}

pub(super) fn is_in_foreground(terminal: impl AsFd) -> bool {
    tcgetpgrp(terminal) == Ok(getpgrp())
}

/// The columns and rows, if stderr is a terminal that is [available](is_available).
pub fn drawable_size() -> Option<(u16, u16)> {
    if !is_available(io::stderr()) {
        return None;
    }
    Some(terminal_size().unwrap_or((80, 24)))
}

/// Whether stdin and stderr are both a terminal that is [available](is_available).
pub fn is_interactive() -> bool {
    is_available(io::stdin()) && is_available(io::stderr())
}

/// A guard for raw mode, in which every key on stdin reaches us as it is typed, Ctrl-C included.
pub struct RawMode {
    before: Termios,
}

impl RawMode {
    /// Makes input and output raw, or gives `None` if stdin is not a terminal.
    pub fn enter() -> Option<Self> {
        let mode = Self::with(cfmakeraw)?;
        OUTPUT_IS_RAW.store(true, Ordering::Relaxed);
        Some(mode)
    }

    /// Makes only input raw, so that a newline still returns to the first column.
    pub fn for_input() -> Option<Self> {
        Self::with(|raw| raw.local_flags.remove(LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ISIG))
    }

    /// Waits for the next keys, as the bytes that they send. There are none once the terminal has hung up.
    pub async fn read_keys(&self) -> io::Result<Vec<u8>> {
        let mut keys = [0; 4096];
        let len = crate::base::os::stdin().read(&mut keys).await?;
        Ok(keys[..len].to_vec())
    }

    fn with(change: fn(&mut Termios)) -> Option<Self> {
        let before = tcgetattr(io::stdin()).ok()?;
        let mut raw = before.clone();
        change(&mut raw);
        tcsetattr(io::stdin(), SetArg::TCSANOW, &raw).ok()?;
        Some(Self { before })
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        OUTPUT_IS_RAW.store(false, Ordering::Relaxed);
        // Not after draining the output, which would hang on a terminal that nobody is reading.
        let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, &self.before);
    }
}

/// Lets the terminal be written any bytes until the result is dropped, as here it always can.
pub fn allow_any_output() -> impl Sized {}

/// Whether the terminal, if there is one, can move its cursor and show colours.
pub fn terminal_obeys_escapes() -> bool {
    variable("TERM").is_some_and(|name| name != "dumb")
}

/// A watch on the terminal being resized, or handed back to us after Ctrl-Z.
pub struct TerminalChanges(Signals);

impl TerminalChanges {
    pub fn watch() -> io::Result<Self> {
        Signals::watch([libc::SIGWINCH, libc::SIGCONT]).map(Self)
    }

    pub async fn next(&mut self) {
        self.0.next().await;
    }
}
