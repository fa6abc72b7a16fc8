//! Turns `tracing`'s events into lines for stderr or, once a worker has detached, for its tunnels' logs.

use std::fmt::{Debug, Write as _};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Instant, SystemTime};

use tokio::runtime::Handle;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use super::repeats::{Repeats, Verdict, WINDOW};
use super::writer::{Piece, Priority, Writer};
use super::{REPORTER, Style, footer, log_file, printable};
use crate::base::os::{self, Output};

/// The module whose lines are never left out. A command says each once, for something that the user asked for.
const UNLIMITED: &str = concat!(env!("CARGO_CRATE_NAME"), "::cli::commands");

tokio::task_local! {
    /// The name of the tunnel that a task works for.
    pub static TUNNEL: Option<Arc<str>>;
}

/// The process's one subscriber, with the queues that it writes to.
pub struct Reporter {
    level: Level,
    pub stdout: Writer,
    pub stderr: Sink,
    /// The logs that take the place of stderr.
    logs: OnceLock<Vec<Sink>>,
}

/// Somewhere that lines go, with its own limit on repeats.
pub struct Sink {
    pub writer: Writer,
    format: Format,
    repeats: Mutex<Repeats>,
}

#[derive(Clone)]
enum Format {
    /// A style, and the start from which verbose lines count their seconds.
    Stderr(Style, Instant),
    /// Each line starts with the time and this tunnel's name.
    Log(Arc<str>),
}

impl Reporter {
    pub fn new(level: Level, style: Style) -> Self {
        let format = Format::Stderr(style, Instant::now());
        let for_stdout = format.clone();
        Self {
            level,
            stdout: Writer::new(Some(Output::Stdout), move |piece| {
                Output::Stdout.write_all(for_stdout.render(piece).as_bytes());
            }),
            stderr: Sink::new(format, Some(Output::Stderr), |text| {
                Output::Stderr.write_all(footer::around(text, &REPORTER.wait().stderr.writer).as_bytes());
            }),
            logs: OnceLock::new(),
        }
    }

    /// Sends each tunnel's lines to its file from now on.
    pub fn switch_to_logs(&self, logs: impl Iterator<Item = (String, PathBuf)>) {
        // A full disk is no reason to drop a tunnel.
        let sink = |(name, path): (String, PathBuf)| {
            Sink::new(Format::Log(name.into()), None, move |text| drop(log_file::append(&path, text)))
        };
        self.logs.get_or_init(|| logs.map(sink).collect());
    }

    pub fn sinks(&self) -> impl Iterator<Item = &Sink> {
        [&self.stderr].into_iter().chain(self.logs.get().into_iter().flatten())
    }

    /// Where the running task's lines go. One that works for no single tunnel speaks for them all.
    fn sinks_for_task(&self) -> impl Iterator<Item = &Sink> {
        let tunnel = TUNNEL.try_get().ok().flatten();
        self.sinks().filter(move |sink| match &sink.format {
            Format::Stderr(..) => self.logs.get().is_none(),
            Format::Log(name) => tunnel.as_ref().is_none_or(|tunnel| tunnel == name),
        })
    }
}

impl Sink {
    fn new(format: Format, output: Option<Output>, write: impl Fn(&str) + Send + Sync + 'static) -> Self {
        let own_format = format.clone();
        let writer = Writer::new(output, move |piece| write(&own_format.render(piece)));
        Self { writer, format, repeats: Mutex::default() }
    }

    /// Says what has been left out so far, without waiting for any window to end.
    pub fn summarise_all(&'static self) {
        self.summarise(Instant::now() + WINDOW);
    }

    fn push(&'static self, statement: &'static Metadata<'static>, text: &str) {
        let level = *statement.level();
        let priority = match level {
            Level::ERROR => {
                // The counts go first, so that the error is the last line.
                self.summarise_all();
                Priority::Error
            }
            Level::DEBUG | Level::TRACE => Priority::Verbose,
            _ if statement.target().starts_with(UNLIMITED) || self.admits(statement, text) => {
                Priority::Normal
            }
            _ => return,
        };
        self.writer.push(priority, self.format.line(level, text));
    }

    fn summarise(&'static self, time: Instant) {
        let summaries = self.repeats().summarise(time);
        for (level, text) in summaries {
            self.writer.push(Priority::Normal, self.format.line(level, &text));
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

    fn repeats(&self) -> MutexGuard<'_, Repeats> {
        self.repeats.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Format {
    fn line(&self, level: Level, text: &str) -> String {
        let text = printable(&match (self, level) {
            (Self::Stderr(Style::Terraform, _), level) => format!("[{level}] {}", text.replace('\n', "; ")),
            (_, Level::ERROR) => format!("error: {text}"),
            (_, Level::WARN) => format!("warning: {text}"),
            (_, Level::INFO) | (Self::Log(_), _) => text.into(),
            (Self::Stderr(_, started), _) => format!("[{:8.3}] {text}", started.elapsed().as_secs_f64()),
        });
        match self {
            Self::Log(name) => {
                let time = humantime::format_rfc3339_millis(SystemTime::now());
                text.lines().map(|line| format!("{time} {name}: {line}\n")).collect()
            }
            Self::Stderr(..) if os::stderr_is_raw() => (text + "\n").replace('\n', "\r\n"),
            Self::Stderr(..) => text + "\n",
        }
    }

    fn render(&self, piece: Piece) -> String {
        match piece {
            Piece::Text(text) => text,
            Piece::Dropped(count) => {
                let text = format!("dropped {count} of the lines here, because they were not read in time");
                self.line(Level::WARN, &text)
            }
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
        Reporter::sinks_for_task(self).for_each(|sink| sink.push(event.metadata(), &text));
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
