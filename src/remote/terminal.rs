//! A command or a piped script on a pty, wrapped in `terminal.sh` so that it has a status.

use anyhow::Context;

use super::attach::{Attachment, Ending, Mode, send_size};
use super::document::{Document, ON_A_PTY};
use super::keys::Reader;
use super::quote::{code_lines, quote, script_line};
use super::script::await_end;
use super::start::StartError;
use super::{Host, Script};
use crate::failure::{Failure, Kind};
use crate::os::StopRequests;

const WRAPPER: &str = include_str!("terminal.sh");
const SCRIPT_SHELL: &str = include_str!("typed.sh");
/// Ends the wrapper's last `read`, whatever mode the pty is in, and then any shell that a profile left around it.
const RELEASE: &[u8] = b"\r\n\x04";

/// A session on a pty in which nothing of the user's has run until [`Self::carry`].
pub struct Terminal {
    script: Script,
    reader: Reader,
    /// The random word in all that the wrapper prints.
    mark: String,
}

impl Terminal {
    /// Starts the wrapper for a command.
    pub async fn for_command(host: &Host, argv: &[String]) -> Result<Self, StartError> {
        let mark = new_mark();
        let line = script_line(&one_line(WRAPPER), &[std::slice::from_ref(&mark), argv].concat());
        let script = Script::open(host, &Document::for_command(ON_A_PTY, line).waiting_for_us()).await?;
        script.expect(format!("{mark}:ready;").as_bytes()).await?;
        Ok(Self { script, reader: Reader::Command, mark })
    }

    /// Starts the account's default shell for a piped script, and types the wrapper into it unless it is PowerShell.
    ///
    /// A command's document would be simpler. But it would skip the account's shell profile, which may change the user,
    /// and keep the script out of the session's log, which holds only what the pty shows.
    pub async fn for_script(host: &Host) -> Result<Self, Failure> {
        let script = Script::open(host, &Document::shell()).await?;
        let mut terminal = Self { script, reader: Reader::Script, mark: new_mark() };
        if let Err(error) = terminal.wrap_shell().await {
            return Err(Kind::Lost
                .because(format!("its shell did not get ready for a script: {}", Failure::from(error)))
                .hint("--document SSM-SessionManagerRunShell types the lines as they are, with no status"));
        }
        Ok(terminal)
    }

    async fn wrap_shell(&mut self) -> Result<(), StartError> {
        let Self { script, mark, .. } = &*self;
        // The answer starts with a number only in a POSIX shell. The echo of the question has no `=` after the mark.
        script.queue(format!("echo \"${{?}}{mark}$(echo =)\"\r").as_bytes());
        let before = script.expect(format!("{mark}=").as_bytes()).await?;
        if !before.last().is_some_and(u8::is_ascii_digit) {
            script.expect(b"\n").await?;
            self.reader = Reader::Unknown;
            return Ok(());
        }
        let words = quote(&[
            "exec",
            "sh",
            "-c",
            &one_line(WRAPPER),
            "sh",
            mark,
            "sh",
            "-c",
            &one_line(SCRIPT_SHELL),
            "sh",
        ]);
        script.queue(format!("{words} \"${{BASH:-sh}}\"\r").as_bytes());
        script.expect(format!("{mark}:ready;").as_bytes()).await?;
        self.go().await
    }

    /// Whether the status of what runs will come back.
    pub fn has_status(&self) -> bool {
        self.reader != Reader::Unknown
    }

    /// Lets the command or the script run, and carries the pty until it has ended.
    pub async fn carry(self, mode: Mode, stops: &mut StopRequests) -> anyhow::Result<Ending> {
        if self.reader == Reader::Command {
            tokio::select! {
                running = self.go() => running.map_err(Failure::from)?,
                stop = stops.next() => return Ok(Ending::Stopped(stop)),
            }
        }
        let mark = self.has_status().then_some(&*self.mark);
        let (session, stream, early_output) = self.script.into_parts();
        let attachment = Attachment {
            session: &session,
            stream: &stream,
            mode,
            reader: self.reader,
            early_output: &early_output,
            mark,
        };
        let ending = attachment.carry(stops).await;
        if let Ok(Ending::Finished(_)) = ending {
            stream.queue(RELEASE);
            await_end(&stream).await;
        }
        ending.context("can't use the terminal")
    }

    async fn go(&self) -> Result<(), StartError> {
        // The size goes first, so that the command never sees another.
        send_size(self.script.session());
        self.script.queue(b"\r");
        self.script.expect(format!("{}:running;", self.mark).as_bytes()).await?;
        Ok(())
    }
}

fn one_line(script: &str) -> String {
    code_lines(script).collect::<Vec<_>>().join("; ")
}

fn new_mark() -> String {
    format!("{:016x}", fastrand::u64(..))
}
