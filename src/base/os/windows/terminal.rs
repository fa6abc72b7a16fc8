//! The user's console.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::windows::io::AsRawHandle;
use std::process::Stdio;
use std::ptr::null;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use windows_sys::Win32::System::Console::{
    CONSOLE_MODE, DISABLE_NEWLINE_AUTO_RETURN, ENABLE_ECHO_INPUT, ENABLE_LINE_INPUT, ENABLE_PROCESSED_INPUT,
    ENABLE_PROCESSED_OUTPUT, ENABLE_VIRTUAL_TERMINAL_INPUT, ENABLE_VIRTUAL_TERMINAL_PROCESSING,
    GetConsoleMode, GetConsoleOutputCP, ReadConsoleW, SetConsoleMode, SetConsoleOutputCP,
};

use super::check;
use crate::base::os::{terminal_size, variable};

const COOKED_INPUT: CONSOLE_MODE = ENABLE_LINE_INPUT | ENABLE_ECHO_INPUT | ENABLE_PROCESSED_INPUT;
const ESCAPES: CONSOLE_MODE = ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING;
const UTF_8: u32 = 65001;
const RESIZE_CHECK: Duration = Duration::from_millis(250);

static OUTPUT_IS_RAW: AtomicBool = AtomicBool::new(false);

/// Opens the console's keyboard, whatever stdin is.
pub(super) fn open() -> io::Result<File> {
    File::options().read(true).write(true).open("CONIN$")
}

fn open_screen() -> io::Result<File> {
    File::options().read(true).write(true).open("CONOUT$")
}

/// The two halves of the console.
struct Console {
    keyboard: File,
    screen: File,
}

/// Opens the console for a question and its answer, if there is one and it is [available](is_available).
pub fn terminal_for_prompt() -> Option<impl Read + Write> {
    if !is_available() {
        return None;
    }
    Some(Console { keyboard: open().ok()?, screen: open_screen().ok()? })
}

impl Read for Console {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.keyboard.read(buffer)
    }
}

impl Write for Console {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.screen.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.screen.flush()
    }
}

/// Returns the console as a child's stdin, or an empty stdin if there is none.
pub fn terminal_as_input() -> Stdio {
    open().map_or_else(|_| Stdio::null(), Stdio::from)
}

/// Whether stderr is a console in [`RawMode`], where a newline doesn't return to the first column.
pub fn stderr_is_raw() -> bool {
    OUTPUT_IS_RAW.load(Ordering::Relaxed) && io::stderr().is_terminal()
}

/// Whether we may use the console: there is one, and no program such as ssh has put it in raw mode.
fn is_available() -> bool {
    let Ok(keyboard) = open() else { return false };
    mode(&keyboard).is_some_and(|mode| mode & ENABLE_LINE_INPUT != 0)
}

/// The columns and rows, if stderr is a console that is [available](is_available).
pub fn drawable_size() -> Option<(u16, u16)> {
    if mode(&io::stderr()).is_none() || !is_available() {
        return None;
    }
    Some(terminal_size().unwrap_or((80, 24)))
}

/// Whether stdin and stderr are both a console that is [available](is_available).
pub fn is_interactive() -> bool {
    mode(&io::stdin()).is_some() && drawable_size().is_some()
}

/// Whether the console can move its cursor and show colours, which it is first asked to do.
pub fn terminal_obeys_escapes() -> bool {
    let screen = io::stderr();
    variable("TERM").is_none_or(|name| name != "dumb")
        && mode(&screen).is_some_and(|mode| set_mode(&screen, mode | ESCAPES).is_ok())
}

/// Lets the console be written any bytes until the result is dropped. Under any other code page, the standard library
/// fails on those that are not UTF-8.
pub fn allow_any_output() -> impl Sized {
    struct CodePage(u32);
    impl Drop for CodePage {
        fn drop(&mut self) {
            // SAFETY: the call takes no pointers.
            unsafe { SetConsoleOutputCP(self.0) };
        }
    }
    // SAFETY: neither call takes a pointer.
    let before = CodePage(unsafe { GetConsoleOutputCP() });
    unsafe { SetConsoleOutputCP(UTF_8) };
    before
}

/// A guard for raw mode, in which every key on stdin reaches us as it is typed, Ctrl-C included.
pub struct RawMode {
    _keyboard: ChangedMode,
    _screen: Option<ChangedMode>,
}

/// One half of the console, and the mode that it gets back on drop.
struct ChangedMode(File, CONSOLE_MODE);

impl RawMode {
    /// Makes input and output raw, with keys as escape sequences. Gives `None` if stdin is not a console.
    pub fn enter() -> Option<Self> {
        let mode = Self::with(ENABLE_VIRTUAL_TERMINAL_INPUT, DISABLE_NEWLINE_AUTO_RETURN)?;
        OUTPUT_IS_RAW.store(true, Ordering::Relaxed);
        Some(mode)
    }

    /// Makes only input raw, so that a newline still returns to the first column.
    pub fn for_input() -> Option<Self> {
        Self::with(0, 0)
    }

    /// Waits for the next keys, as the bytes that they send. Stdin would take Ctrl-Z for the end of input.
    pub async fn read_keys(&self) -> io::Result<Vec<u8>> {
        let read = || {
            let mut units = Vec::new();
            // The second half of a character may come by itself.
            while units.last().is_none_or(|last| (0xd800..0xdc00).contains(last)) {
                let keyboard = io::stdin().as_raw_handle();
                let mut buffer = [0_u16; 1024];
                let mut len = 0;
                // SAFETY: the buffer has room for as many units as are asked for.
                check(unsafe {
                    ReadConsoleW(keyboard, buffer.as_mut_ptr().cast(), buffer.len() as u32, &mut len, null())
                })?;
                units.extend_from_slice(&buffer[..len as usize]);
            }
            Ok(String::from_utf16_lossy(&units).into_bytes())
        };
        tokio::task::spawn_blocking(read).await?
    }

    fn with(keyboard: CONSOLE_MODE, screen: CONSOLE_MODE) -> Option<Self> {
        mode(&io::stdin())?;
        Some(Self {
            _keyboard: ChangedMode::new(open(), |mode| mode & !COOKED_INPUT | keyboard)?,
            _screen: ChangedMode::new(open_screen(), |mode| mode | ESCAPES | screen),
        })
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        OUTPUT_IS_RAW.store(false, Ordering::Relaxed);
    }
}

impl ChangedMode {
    fn new(half: io::Result<File>, change: impl Fn(CONSOLE_MODE) -> CONSOLE_MODE) -> Option<Self> {
        let half = half.ok()?;
        let before = mode(&half)?;
        set_mode(&half, change(before)).ok()?;
        Some(Self(half, before))
    }
}

impl Drop for ChangedMode {
    fn drop(&mut self) {
        let _ = set_mode(&self.0, self.1);
    }
}

/// The mode of a handle, if it is the console's.
fn mode(handle: &impl AsRawHandle) -> Option<CONSOLE_MODE> {
    let mut mode = 0;
    // SAFETY: the call writes only through the reference.
    check(unsafe { GetConsoleMode(handle.as_raw_handle(), &mut mode) }).ok()?;
    Some(mode)
}

fn set_mode(handle: &impl AsRawHandle, mode: CONSOLE_MODE) -> io::Result<()> {
    // SAFETY: the call takes no pointers.
    check(unsafe { SetConsoleMode(handle.as_raw_handle(), mode) })
}

/// A watch on the console being resized. It polls, because the console tells only whoever reads its keys.
pub struct TerminalChanges(Option<(u16, u16)>);

impl TerminalChanges {
    pub fn watch() -> io::Result<Self> {
        Ok(Self(terminal_size()))
    }

    pub async fn next(&mut self) {
        if self.0.is_none() {
            return std::future::pending().await;
        }
        while terminal_size() == self.0 {
            tokio::time::sleep(RESIZE_CHECK).await;
        }
        self.0 = terminal_size();
    }
}
