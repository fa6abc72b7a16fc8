//! A script on stdin, for the account's default shell.
//!
//! A command's document would be simpler. But it takes another permission, and skips the account's shell profile, which
//! may change the user. Typing the script would be simpler too, but any of its commands that saw a terminal could ask a
//! question, and take the next line for the answer.

use super::document::SessionDocument;
use super::piped::PipedCommand;
use super::quote::{one_line, quote};
use super::script::new_mark;
use super::start::StartError;
use super::terminal::Terminal;
use super::{CommandLauncher, Script};
use crate::base::failure::{Failure, Kind};

const BOOTSTRAP: &str = include_str!("bootstrap.sh");
/// The most of a script that goes into one line of the session's log.
const MAX_LOGGED: usize = 500;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The default shell, ready for a script.
pub enum Shell {
    Posix(PipedCommand),
    /// PowerShell, into which the lines can only be typed.
    Other(Terminal),
}

/// A filter that undoes what an editor on Windows does to a script. It drops a byte order mark, and changes the line
/// endings if the first is CR LF.
#[derive(Default)]
pub struct UnixText {
    /// The start of the script, while it may yet be a byte order mark.
    start: Vec<u8>,
    is_past_start: bool,
    is_from_windows: Option<bool>,
    holds_return: bool,
}

impl Shell {
    pub async fn start(launcher: &CommandLauncher) -> Result<Self, Failure> {
        let script = Script::open(launcher, &SessionDocument::shell()).await?;
        Self::prepare(script).await.map_err(|error| {
            Kind::Lost
                .because(format!("its shell did not get ready for a script: {}", Failure::from(error)))
                .hint("--document SSM-SessionManagerRunShell types the lines as they are, with no status")
        })
    }

    /// Finds what kind of shell it is, and has a POSIX one run the script that carries a command's streams.
    async fn prepare(script: Script) -> Result<Self, StartError> {
        let mark = new_mark();
        // The answer starts with a number only in a POSIX shell. The echo of the question has no `=` after the mark.
        script.queue(format!("echo \"${{?}}{mark}$(echo =)\"\r").as_bytes());
        let before = script.expect(format!("{mark}=").as_bytes()).await?;
        if !before.last().is_some_and(u8::is_ascii_digit) {
            script.expect(b"\n").await?;
            return Ok(Self::Other(Terminal::unwrapped(script)));
        }
        let code = PipedCommand::code();
        let words = quote(&["exec", "sh", "-c", &one_line(BOOTSTRAP), "sh", &mark, &code.len().to_string()]);
        script.queue(format!("{words}\r").as_bytes());
        script.expect(format!("{mark}:ready;").as_bytes()).await?;
        script.queue(code.as_bytes());
        script.expect_ready().await?;
        Ok(Self::Posix(PipedCommand::for_script(script)))
    }
}

impl UnixText {
    /// Returns what is to be sent for the next piece of the script. A few bytes may be held back.
    pub fn filter(&mut self, text: &[u8]) -> Vec<u8> {
        if self.is_past_start {
            return self.change_endings(text);
        }
        self.start.extend(text);
        if BYTE_ORDER_MARK.starts_with(&self.start) {
            return Vec::new();
        }
        self.is_past_start = true;
        let start = std::mem::take(&mut self.start);
        self.change_endings(start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&start))
    }

    /// Returns what is still held when the script ends.
    pub fn finish(self) -> Vec<u8> {
        if self.holds_return && self.is_from_windows != Some(true) {
            return b"\r".into();
        }
        self.start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.start).into()
    }

    fn change_endings(&mut self, text: &[u8]) -> Vec<u8> {
        let mut changed = Vec::with_capacity(text.len() + 1);
        for &byte in text {
            if byte == b'\n' && self.is_from_windows.is_none() {
                self.is_from_windows = Some(self.holds_return);
            }
            let drops_return = byte == b'\n' && self.is_from_windows == Some(true);
            if self.holds_return && !drops_return {
                changed.push(b'\r');
            }
            self.holds_return = byte == b'\r';
            if !self.holds_return {
                changed.push(byte);
            }
        }
        changed
    }
}

/// The lines that have the target print a part of a script, since a session's log holds only output.
pub fn log_lines(text: &[u8]) -> String {
    let mut lines = String::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        for piece in line.chunks(MAX_LOGGED) {
            let readable =
                String::from_utf8_lossy(piece).replace(char::is_control, " ").replace('\u{fffd}', "?");
            lines.push_str(&format!("log {readable}\n"));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_an_editor_on_windows_adds_is_removed() {
        for (script, expected) in [
            ("a\r\nb\rc\r\nd\r", "a\nb\rc\nd"),
            ("a\nb\r\nc\r\rd\r", "a\nb\r\nc\r\rd\r"),
            ("\u{feff}a\r\n\u{feff}", "a\n\u{feff}"),
            ("\u{feff}", ""),
            ("\u{fefc}", "\u{fefc}"),
        ] {
            for size in 1..=script.len() {
                let mut unix = UnixText::default();
                let mut text: Vec<u8> =
                    script.as_bytes().chunks(size).flat_map(|it| unix.filter(it)).collect();
                text.extend(unix.finish());
                assert_eq!(text, expected.as_bytes());
            }
        }
    }
}
