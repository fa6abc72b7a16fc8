//! Turns `tracing`'s events into lines for stderr.

use std::fmt::{Debug, Write as _};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio::runtime::Handle;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use super::repeats::{Repeats, Verdict, WINDOW};
use super::writer::{Piece, Priority, Writer};
use super::{REPORTER, Style, footer, printable};
use crate::os::{self, Output};

/// The module whose lines are never left out. A command says each once, for something that the user asked for.
const UNLIMITED: &str = concat!(env!("CARGO_CRATE_NAME"), "::commands");

/// The process's one subscriber, with the queues that it writes to.
pub struct Reporter {
    level: Level,
    style: Style,
    started: Instant,
    repeats: Mutex<Repeats>,
    pub stdout: Writer,
    pub stderr: Writer,
}

impl Reporter {
    pub fn new(level: Level, style: Style) -> Self {
        Self {
            level,
            style,
            started: Instant::now(),
            repeats: Mutex::default(),
            stdout: Writer::new(Output::Stdout, render),
            stderr: Writer::new(Output::Stderr, |piece| {
                footer::around(&render(piece), &REPORTER.wait().stderr)
            }),
        }
    }

    /// Says what has been left out so far, without waiting for any window to end.
    pub fn summarise_all(&'static self) {
        self.summarise(Instant::now() + WINDOW);
    }

    fn summarise(&'static self, time: Instant) {
        let summaries = self.repeats().summarise(time);
        for (level, text) in summaries {
            self.stderr.push(Priority::Normal, self.line(level, &text));
        }
    }

    /// Counts a warning or a status line, and returns whether to show it.
    fn admits(&'static self, statement: &'static Metadata<'static>, text: &str) -> bool {
        let now = Instant::now();
        self.summarise(now);
        let verdict = self.repeats().count(statement, text, now);
        if let (Verdict::SummariseAt(time), Ok(runtime)) = (&verdict, Handle::try_current()) {
            let time = *time;
            runtime.spawn(async move {
                tokio::time::sleep_until(time.into()).await;
                self.summarise(time);
            });
        }
        matches!(verdict, Verdict::Show)
    }

    fn line(&self, level: Level, text: &str) -> String {
        let line = match (self.style, level) {
            (Style::Terraform, level) => format!("[{level}] {}", text.replace('\n', "; ")),
            (_, Level::ERROR) => format!("error: {text}"),
            (_, Level::WARN) => format!("warning: {text}"),
            (_, Level::INFO) => text.into(),
            _ => format!("[{:8.3}] {text}", self.started.elapsed().as_secs_f64()),
        };
        let line = printable(&line) + "\n";
        if os::stderr_is_raw() { line.replace('\n', "\r\n") } else { line }
    }

    fn repeats(&self) -> MutexGuard<'_, Repeats> {
        self.repeats.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn render(piece: Piece) -> String {
    match piece {
        Piece::Text(text) => text,
        Piece::Dropped(count) => {
            let text = format!("dropped {count} of the lines here, because they were not read in time");
            REPORTER.wait().line(Level::WARN, &text)
        }
    }
}

impl Subscriber for &'static Reporter {
    /// Passes only our own events, at any verbosity: the libraries log headers, tokens and signed URLs.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event()
            && *metadata.level() <= self.level
            && metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level.into())
    }

    fn event(&self, event: &Event<'_>) {
        let mut text = String::new();
        event.record(&mut |_: &tracing::field::Field, value: &dyn Debug| {
            let _ = write!(text, "{value:?}");
        });
        let (statement, level) = (event.metadata(), *event.metadata().level());
        let priority = match level {
            Level::ERROR => {
                // The counts go first, so that the error is the last line.
                self.summarise_all();
                Priority::Error
            }
            Level::DEBUG | Level::TRACE => Priority::Verbose,
            _ if statement.target().starts_with(UNLIMITED) || self.admits(statement, &text) => {
                Priority::Normal
            }
            _ => return,
        };
        self.stderr.push(priority, self.line(level, &text));
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
