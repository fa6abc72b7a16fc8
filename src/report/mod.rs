//! The one way to stderr. Stdout is kept for data.
//!
//! Errors and warnings always show, `info` is the status that `-q` hides, and each `-v` adds a level.

mod footer;

use std::fmt::{Debug, Write as _};
use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

pub use footer::{Colour, Footer, Line, Span, hide_footers};

static TERMINAL_IS_RAW: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub enum Style {
    Plain,
    /// Terraform copies a provider's stderr into its log, and reads each line's level from its start.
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

pub fn install(level: Level, style: Style) {
    // Failing means that a reporter is installed already, which serves as well.
    let _ = tracing::subscriber::set_global_default(Reporter { level, style, started: Instant::now() });
}

/// A raw terminal doesn't return to its first column by itself.
pub fn set_terminal_is_raw(is_raw: bool) {
    TERMINAL_IS_RAW.store(is_raw && std::io::stderr().is_terminal(), Ordering::Relaxed);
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

/// As [`printable`], for text that must not break its line, or turn the rest of it around.
pub fn one_line(text: &str) -> String {
    let moves_text = |it| matches!(it, '\n' | '\t' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let spell = |it: char| if moves_text(it) { it.escape_default().to_string() } else { it.into() };
    printable(text).chars().map(spell).collect()
}

struct Reporter {
    level: Level,
    style: Style,
    started: Instant,
}

impl Subscriber for Reporter {
    /// Only our own events pass, at any verbosity: the libraries log headers, tokens and signed URLs.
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
        let line = match (self.style, *event.metadata().level()) {
            (Style::Terraform, level) => format!("[{level}] {}", text.replace('\n', "; ")),
            (_, Level::ERROR) => format!("error: {text}"),
            (_, Level::WARN) => format!("warning: {text}"),
            (_, Level::INFO) => text,
            _ => format!("[{:8.3}] {text}", self.started.elapsed().as_secs_f64()),
        };
        let mut line = printable(&line) + "\n";
        if TERMINAL_IS_RAW.load(Ordering::Relaxed) {
            line = line.replace('\n', "\r\n");
        }
        footer::print_above(&line);
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
