//! What the code under test logs, and whether it panics. Each test has a thread, and so a record, of its own.

use std::cell::{Cell, RefCell};
use std::fmt::{Debug, Write};
use std::sync::{Arc, Once};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task;
use tokio::time::Instant;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

thread_local! {
    static LOG: RefCell<Option<Log>> = const { RefCell::new(None) };
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
}

/// A line that a user would see on stderr, or with `-v`.
#[derive(Debug, Clone)]
pub struct LoggedLine {
    /// The time since the test began.
    pub at: Duration,
    pub level: Level,
    pub text: String,
    pub task: Option<task::Id>,
}

struct Log {
    began: Instant,
    lines: Vec<LoggedLine>,
    changed: Arc<Notify>,
}

struct Recorder;

/// Starts this thread's record afresh.
pub fn begin() {
    begin_notifying(Arc::default());
}

/// The same as [`begin`], with `changed` notified of each line.
pub fn begin_notifying(changed: Arc<Notify>) {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        tracing::subscriber::set_global_default(Recorder).unwrap();
        // The runtime would swallow a task's panic.
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            HAS_PANICKED.set(true);
            print(panic);
        }));
    });
    HAS_PANICKED.set(false);
    LOG.set(Some(Log { began: Instant::now(), lines: Vec::new(), changed }));
}

pub fn lines() -> Vec<LoggedLine> {
    LOG.with_borrow(|log| log.as_ref().unwrap().lines.clone())
}

/// How many lines have these words in them.
pub fn count(words: &str) -> usize {
    LOG.with_borrow(|log| log.as_ref().unwrap().lines.iter().filter(|line| line.text.contains(words)).count())
}

/// The lines that a user sees at `level`. By default that is `INFO`, and with `-q` it is `WARN`.
pub fn shown_at(level: Level) -> Vec<String> {
    lines().into_iter().filter(|line| line.level <= level).map(|line| line.text).collect()
}

/// Checks that a user is told nothing at `level`.
#[track_caller]
pub fn assert_silent_at(level: Level) {
    assert_eq!(shown_at(level), [""; 0]);
}

/// Checks how many of the lines that a user sees by default have these words in them.
#[track_caller]
pub fn assert_told(words: &str, times: usize) {
    let told = shown_at(Level::INFO).iter().filter(|line| line.contains(words)).count();
    assert_eq!(told, times, "lines with {words:?}");
}

/// All the lines, with their times.
pub fn transcript() -> String {
    let mut text = String::new();
    for line in lines() {
        writeln!(text, "{:>9.3} {:>5} {}", line.at.as_secs_f64(), line.level, line.text).unwrap();
    }
    text
}

pub fn has_panicked() -> bool {
    HAS_PANICKED.get()
}

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("ssm_tunnel") && *metadata.level() <= Level::DEBUG
    }

    fn event(&self, event: &Event<'_>) {
        let mut text = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| write!(text, "{value:?}").unwrap());
        LOG.with_borrow_mut(|log| {
            let Some(log) = log else { return };
            let level = *event.metadata().level();
            log.lines.push(LoggedLine { at: log.began.elapsed(), level, text, task: task::try_id() });
            log.changed.notify_waiters();
        });
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
