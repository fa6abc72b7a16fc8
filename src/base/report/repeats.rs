//! The limit on warnings and status lines that repeat.

use std::time::Duration;

use tokio::time::Instant;
use tracing::{Level, Metadata};

/// How long a statement's lines are counted together, starting from its first.
pub const WINDOW: Duration = Duration::from_secs(10);

/// How often one status line shows in a window. Some alternate, as "Lost" and "Resumed" do, so once is too few.
const MAX_SAME_STATUS: u64 = 5;
const MAX_SAME_WARNING: u64 = 1;
/// How many different lines one statement shows in a window, such as those that name a new session each time.
const MAX_DIFFERENT_LINES: usize = 50;

/// What each logging statement has said lately.
#[derive(Default)]
pub struct Repeats(Vec<Window>);

/// The lines of one statement since the first that is still counted.
struct Window {
    statement: &'static Metadata<'static>,
    start: Instant,
    lines: Vec<CountedLine>,
    /// The number of lines suppressed by [`MAX_DIFFERENT_LINES`].
    others: u64,
}

struct CountedLine {
    text: String,
    shown: u64,
    suppressed: u64,
}

/// What to do with a line.
pub enum Admission {
    Show,
    /// The line is the window's first to be suppressed, so a summary will be due at this time.
    SummariseAt(Instant),
    Suppress,
}

impl Repeats {
    /// Counts a line, and decides whether it is shown.
    pub fn count(&mut self, statement: &'static Metadata<'static>, text: &str, now: Instant) -> Admission {
        let index = self.0.iter().position(|it| it.statement.callsite() == statement.callsite());
        let window = match index {
            Some(index) => &mut self.0[index],
            None => self.0.push_mut(Window { statement, start: now, lines: Vec::new(), others: 0 }),
        };
        let is_first = window.others == 0 && window.lines.iter().all(|line| line.suppressed == 0);
        let limit = if *statement.level() == Level::WARN { MAX_SAME_WARNING } else { MAX_SAME_STATUS };
        let has_room = window.lines.len() < MAX_DIFFERENT_LINES;
        match window.lines.iter_mut().find(|line| line.text == text) {
            Some(line) if line.shown < limit => {
                line.shown += 1;
                return Admission::Show;
            }
            None if has_room => {
                window.lines.push(CountedLine { text: text.into(), shown: 1, suppressed: 0 });
                return Admission::Show;
            }
            Some(line) => line.suppressed += 1,
            None => window.others += 1,
        }
        if is_first { Admission::SummariseAt(window.start + WINDOW) } else { Admission::Suppress }
    }

    /// Closes the windows that are over by `time`, and returns the lines that say what those left out.
    pub fn summarise(&mut self, time: Instant) -> Vec<(Level, String)> {
        let mut summaries = Vec::new();
        for window in self.0.extract_if(.., |window| window.start + WINDOW <= time) {
            let level = *window.statement.level();
            for line in &window.lines {
                if line.suppressed > 0 {
                    summaries.push((level, line.summary(line.suppressed, "of this")));
                }
            }
            if window.others > 0
                && let Some(example) = window.lines.last()
            {
                summaries.push((level, example.summary(window.others, "like this")));
            }
        }
        summaries
    }
}

impl CountedLine {
    fn summary(&self, count: u64, which: &str) -> String {
        let without_hint = self.text.lines().next().unwrap_or_default();
        format!("left out {count} more {which}: {without_hint}")
    }
}
