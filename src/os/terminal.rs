//! The user's terminal.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::termios::{LocalFlags, SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp};

use super::signals::Signals;

static OUTPUT_IS_RAW: AtomicBool = AtomicBool::new(false);

/// Opens the terminal itself, whatever stdin and stdout are.
pub(super) fn open() -> io::Result<File> {
    File::options().read(true).write(true).open("/dev/tty")
}

/// Opens the terminal for a question and its answer, if there is one and it is [ours](is_ours).
pub fn terminal_for_prompt() -> Option<impl Read + Write> {
    open().ok().filter(|it| is_ours(it))
}

/// Returns the terminal as a child's stdin, or an empty stdin if there is none.
pub fn terminal_as_input() -> Stdio {
    open().map_or_else(|_| Stdio::null(), Stdio::from)
}

/// Whether stderr is a terminal in [`RawMode`], where a newline doesn't return to the first column.
pub fn stderr_is_raw() -> bool {
    OUTPUT_IS_RAW.load(Ordering::Relaxed) && io::stderr().is_terminal()
}

/// Not if we are in the background, or if a program such as ssh has put it in raw mode for its own use.
fn is_ours(terminal: impl AsFd) -> bool {
    tcgetpgrp(&terminal) == Ok(getpgrp())
        && tcgetattr(&terminal).is_ok_and(|settings| settings.local_flags.contains(LocalFlags::ICANON))
}

/// The columns and rows, if stderr is a terminal that is [ours](is_ours).
pub fn room_to_draw() -> Option<(u16, u16)> {
    is_ours(io::stderr()).then(|| terminal_size().unwrap_or((80, 24)))
}

/// Whether stdin and stderr are both a terminal that is [ours](is_ours).
pub fn is_interactive() -> bool {
    is_ours(io::stdin()) && is_ours(io::stderr())
}

/// While this lives, every key on stdin reaches us as it is typed, Ctrl-C included.
pub struct RawMode {
    before: Termios,
}

impl RawMode {
    /// Gives `None` if stdin is not a terminal.
    pub fn enter() -> Option<Self> {
        Self::with(cfmakeraw).inspect(|_| OUTPUT_IS_RAW.store(true, Ordering::Relaxed))
    }

    /// Leaves output as it is, so that a newline still returns to the first column.
    pub fn for_input() -> Option<Self> {
        Self::with(|raw| raw.local_flags.remove(LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ISIG))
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

/// The columns and rows of the terminal that any of our streams is on.
pub fn terminal_size() -> Option<(u16, u16)> {
    [libc::STDOUT_FILENO, libc::STDERR_FILENO, libc::STDIN_FILENO].into_iter().find_map(|stream| {
        let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the request writes one `winsize`, or fails.
        let is_known =
            unsafe { libc::ioctl(stream, libc::TIOCGWINSZ, &raw mut size) } == 0 && size.ws_col > 0;
        is_known.then_some((size.ws_col, size.ws_row))
    })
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
