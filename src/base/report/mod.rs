//! The one way to stderr. Stdout is kept for data.
//!
//! Errors and warnings always show, `info` is the status that `-q` hides, and each `-v` adds a level.
//! Lines are queued, so logging never blocks. Whoever hands a stream to someone else must flush it first.

mod footer;
mod log_file;
mod repeats;
mod subscriber;
mod writer;

use std::io::{BufRead, BufReader, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use tracing::Level;

use crate::base::os;
pub use footer::{Colour, Footer, Line, Span, hide_footers};
pub use log_file::older_half;
use subscriber::{Reporter, Sink, TUNNEL};
use writer::{Priority, Writer};

static REPORTER: OnceLock<Reporter> = OnceLock::new();

/// The format of log lines.
#[derive(Clone, Copy)]
pub enum Style {
    Plain,
    /// One line for each event, starting with its level, as Terraform reads a provider's stderr into its log.
    Terraform,
}

pub fn level(quiet: bool, verbosity: u8) -> Level {
    match (quiet, verbosity) {
        (true, _) => Level::WARN,
        (_, 0) => Level::INFO,
        (_, 1) => Level::DEBUG,
        _ => Level::TRACE,
    }
}

/// Starts reporting. Until then lines go nowhere, and from then on there may be a second thread.
pub fn install(level: Level, style: Style) {
    let reporter = REPORTER.get_or_init(|| Reporter::new(level, style));
    // Failing means that a reporter is installed already, which serves as well.
    let _ = tracing::subscriber::set_global_default(reporter);
}

/// Sends lines to these tunnels' logs from now on, in place of stderr.
pub fn switch_to_logs(logs: impl Iterator<Item = (String, PathBuf)>) {
    REPORTER.get().inspect(|it| it.switch_to_logs(logs));
}

/// Runs `task` for a tunnel, so that its lines go to that tunnel's log alone.
pub fn for_tunnel<T>(name: Option<Arc<str>>, task: impl Future<Output = T>) -> impl Future<Output = T> {
    TUNNEL.scope(name, task)
}

/// The tunnel that this task runs for.
pub fn current_tunnel() -> Option<Arc<str>> {
    TUNNEL.try_get().ok().flatten()
}

/// Writes data to stdout, and blocks until it is taken. Unlike `print!`, this doesn't panic when stdout is closed.
pub fn print(data: impl AsRef<[u8]>) -> Result<()> {
    let _hidden = hide_footers();
    if os::outputs_are_joined() {
        flush();
    }
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(data.as_ref()).and_then(|()| stdout.flush()).context("can't write to stdout")
}

/// Queues text for stdout as it is. Only the plugin's status lines go there, never data, which can't be dropped.
pub fn write_stdout(text: String) {
    REPORTER.get().inspect(|it| it.stdout.push(Priority::Normal, text));
}

/// Queues text for stderr as it is.
pub fn write_stderr(text: String) {
    REPORTER.get().inspect(|it| it.stderr.writer.push(Priority::Normal, text));
}

/// Queues an error that is formatted already.
pub fn write_error(text: String) {
    REPORTER.get().inspect(|it| it.stderr.writer.push(Priority::Error, text));
}

/// Blocks until what is queued has been written. Returns false if a reader was given up on.
pub fn flush() -> bool {
    writers().filter(|writer| !writer.flush()).count() == 0
}

/// Waits for a [`flush`] without blocking the runtime.
pub async fn flushed() -> bool {
    writers().all(Writer::is_idle) || tokio::task::spawn_blocking(flush).await.unwrap_or_default()
}

/// Prints the counts of suppressed lines, and flushes. Call this before the process exits.
pub fn finish() {
    REPORTER.get().into_iter().flat_map(Reporter::sinks).for_each(Sink::summarise_all);
    flush();
}

fn writers() -> impl Iterator<Item = &'static Writer> {
    REPORTER
        .get()
        .into_iter()
        .flat_map(|it| [&it.stdout].into_iter().chain(it.sinks().map(|sink| &sink.writer)))
}

/// Asks for one line on the terminal itself, whatever stdin and stdout are. Gives `None` at once if there is
/// no terminal, or if another program is using it. The end of input is an empty line.
pub async fn ask(prompt: String) -> Option<String> {
    read_answer(prompt).await.map(|line| line.trim_end_matches(['\r', '\n']).to_owned())
}

/// [Asks](ask) a question to which Enter alone says yes. The end of input says no.
pub async fn confirm(question: String) -> bool {
    let is_yes =
        |line: String| !line.is_empty() && ["", "y", "yes"].contains(&line.trim().to_lowercase().as_str());
    read_answer(question).await.is_some_and(is_yes)
}

/// Reads an answer with its line ending.
async fn read_answer(prompt: String) -> Option<String> {
    // Tunnels that start together may each need a code, and an answer must go to the question above it.
    static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _turn = TURN.lock().await;
    let mut terminal = os::terminal_for_prompt()?;
    let _hidden = hide_footers();
    // A stopped terminal couldn't show the prompt either, and what is queued for it might erase the prompt.
    while !flushed().await && std::io::stderr().is_terminal() {}
    let ask = move || {
        terminal.write_all(printable(&prompt).as_bytes()).ok()?;
        let mut line = String::new();
        let _ = BufReader::new(terminal).read_line(&mut line);
        Some(line)
    };
    tokio::task::spawn_blocking(ask).await.ok()?
}

/// Spells out control characters, so that text from AWS or an agent can't drive the user's terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\n' | '\t' => safe.push(character),
            _ if character.is_control() => safe.extend(character.escape_default()),
            _ => safe.push(character),
        }
    }
    safe
}

/// Makes text [`printable`], and also spells out line breaks and characters that change its direction.
pub fn one_line(text: &str) -> String {
    let moves_text = |it| matches!(it, '\n' | '\t' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let spell = |it: char| if moves_text(it) { it.escape_default().to_string() } else { it.into() };
    printable(text).chars().map(spell).collect()
}
