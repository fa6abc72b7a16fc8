//! Lines that stay at the foot of the terminal, below all that is printed.
//!
//! The cursor rests on an empty row above them, and is never hidden. So erasing them is "from here down",
//! which can't harm earlier output, whatever was typed or resized meanwhile, and a killed process leaves the
//! terminal in no odd mode.

use std::collections::BTreeMap;

use parking_lot::{Mutex, MutexGuard};

use super::printable;
use super::writer::QueuedWriter;
use crate::base::os;

const ERASE: &str = "\r\x1b[J";
/// Turns wrapping off. A terminal may draw a line wider than we measured, and a wrap would misplace the cursor.
const NO_WRAP: &str = "\x1b[?7l";
const WRAP: &str = "\x1b[?7h";

static SCREEN: Mutex<Screen> = Mutex::new(Screen {
    footers: BTreeMap::new(),
    hidden_by: 0,
    is_drawn: false,
    has_changed: false,
    may_be_mid_line: false,
});

/// A group of lines that show until it is dropped, below those of any older footer.
pub struct Footer(usize);

/// One row of a footer.
pub type Line = Vec<Span>;

/// A run of text in one colour.
#[derive(Clone, PartialEq)]
pub struct Span {
    pub text: String,
    pub colour: Option<Colour>,
}

/// A colour, as its number in a terminal's escape sequence.
#[derive(Clone, Copy, PartialEq)]
pub enum Colour {
    Faint = 2,
    Green = 32,
    Yellow = 33,
}

/// The guard that [`hide_footers`] returns.
pub struct HiddenFooters(());

/// The footers, and what the terminal shows of them.
struct Screen {
    footers: BTreeMap<usize, Vec<Line>>,
    /// The number of [`HiddenFooters`] that are alive.
    hidden_by: usize,
    is_drawn: bool,
    has_changed: bool,
    may_be_mid_line: bool,
}

impl Footer {
    pub fn new() -> Self {
        let mut screen = SCREEN.lock();
        let id = screen.footers.last_key_value().map_or(0, |(last, _)| last + 1);
        screen.footers.insert(id, Vec::new());
        Self(id)
    }

    pub fn set(&self, lines: Vec<Line>) {
        let mut screen = SCREEN.lock();
        screen.footers.insert(self.0, lines);
        redraw(screen);
    }
}

impl Drop for Footer {
    fn drop(&mut self) {
        let mut screen = SCREEN.lock();
        screen.footers.remove(&self.0);
        redraw(screen);
    }
}

/// Leaves the terminal to a prompt, another program or stdout, from the next flush until the result is dropped.
#[must_use]
pub fn hide_footers() -> HiddenFooters {
    let mut screen = SCREEN.lock();
    screen.hidden_by += 1;
    redraw(screen);
    HiddenFooters(())
}

impl Drop for HiddenFooters {
    fn drop(&mut self) {
        let mut screen = SCREEN.lock();
        screen.hidden_by -= 1;
        screen.may_be_mid_line = true;
        redraw(screen);
    }
}

/// Returns what to write so that the whole lines of `text` appear above the footers. It is called just before
/// the write, so a terminal that was stopped gets only the latest footers. Those wait for `stderr`'s last line,
/// so that they never show ahead of one that was logged before them.
pub(super) fn around(text: &str, stderr: &QueuedWriter) -> String {
    SCREEN.lock().around(text, stderr.has_more_lines())
}

fn redraw(mut screen: MutexGuard<'_, Screen>) {
    screen.has_changed = true;
    let is_needed = screen.is_drawn || !screen.footers.is_empty();
    drop(screen);
    if is_needed {
        super::write_stderr(String::new());
    }
}

impl Screen {
    /// Returns the erasure, `text` and the footers as one string for one write, so that nothing flickers.
    fn around(&mut self, text: &str, more_follow: bool) -> String {
        // A line that was queued earlier may have brought the change with it.
        if !std::mem::take(&mut self.has_changed) && text.is_empty() {
            return String::new();
        }
        let was_drawn = std::mem::take(&mut self.is_drawn);
        if !was_drawn && self.footers.is_empty() {
            return text.to_owned();
        }
        let Some((columns, rows)) = os::drawable_size() else { return text.to_owned() };
        let erasure = if was_drawn { ERASE } else { "" };
        let mut output = format!("{erasure}{text}");
        if self.hidden_by == 0 && !more_follow {
            output += &self.draw(columns.into(), rows.into());
        }
        output
    }

    fn draw(&mut self, columns: usize, rows: usize) -> String {
        let lines = self.footers.values().flatten().take(rows.saturating_sub(1));
        let lines: Vec<_> = lines.map(|line| format!("\r\n{}", render(line, columns))).collect();
        if lines.is_empty() {
            return String::new();
        }
        self.is_drawn = true;
        // A row of spaces wraps only if it starts mid-row, which saves another program's unfinished line.
        let fresh_row = " ".repeat(if std::mem::take(&mut self.may_be_mid_line) { columns } else { 0 });
        format!("{fresh_row}{NO_WRAP}{}{WRAP}\r\x1b[{}A", lines.concat(), lines.len())
    }
}

/// Colours a line and cuts it to fit. A cut is marked, because half of an id or a number looks like a whole one.
fn render(line: &Line, columns: usize) -> String {
    let mut rendered = String::new();
    for span in line {
        let text = printable(&span.text).replace(['\n', '\t'], " ");
        match span.colour {
            Some(colour) => rendered += &format!("\x1b[{}m{text}\x1b[0m", colour as u8),
            None => rendered += &text,
        }
    }
    console::truncate_str(&rendered, columns, "…").into_owned()
}
