//! What is laid out for a person: tables, a list to choose from, a spinner, a progress bar, and a live line for each
//! forward.
//!
//! Away from a terminal, the last three print nothing and set no timer.

mod columns;
mod live;
mod picker;
mod progress;
mod status;

use std::convert::Infallible;
use std::future::pending;
use std::io::IsTerminal;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use futures_util::future::select_all;
use tokio::time::sleep;
use tracing::level_filters::LevelFilter;

use crate::base::os::{self, TerminalChanges};
use crate::base::report::{Colour, Footer, Line, Span};
pub use columns::table;
pub use live::{Row, size};
pub use picker::{pick_container, pick_roles, pick_target};
pub use progress::{Progress, with_progress};
pub use status::{status_details, status_table};

const SPINNER: &str = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const SPINNER_STEP: Duration = Duration::from_millis(100);
/// How often a busy forward's line changes, and what its rate is measured over.
const REFRESH: Duration = Duration::from_millis(500);

static USES_COLOURS: OnceLock<bool> = OnceLock::new();

/// Turns colours on or off, whatever `NO_COLOR` says. It must come before anything is drawn.
pub fn choose_colours(is_on: bool) {
    USES_COLOURS.get_or_init(|| is_on);
}

/// Shows a spinner and `text` until `work` is done.
pub async fn while_connecting<T>(text: &str, work: impl Future<Output = T>) -> T {
    let spin = async {
        let Some(mut view) = View::open() else { return pending::<Infallible>().await };
        loop {
            for frame in SPINNER.chars() {
                sleep(SPINNER_STEP).await;
                view.draw(vec![vec![span(frame, Some(Colour::Yellow)), span(format!(" {text}"), None)]]);
            }
        }
    };
    tokio::select! {
        biased;
        output = work => output,
        never = spin => match never {},
    }
}

/// Keeps a live line on the terminal for each row, until it is dropped. It never returns.
pub async fn show<T>(mut rows: Vec<Row>) -> T {
    let Some(mut view) = View::open().filter(|_| !rows.is_empty()) else { return pending().await };
    let Ok(mut terminal_changes) = TerminalChanges::watch() else {
        return pending().await;
    };
    loop {
        view.draw(live::lines(&rows));
        if rows.iter().all(Row::is_idle) {
            tokio::select! {
                _ = select_all(rows.iter().map(|row| Box::pin(row.changed()))) => {}
                _ = terminal_changes.next() => view.shown.clear(),
            }
            view.draw(live::lines(&rows));
        }
        let since = Instant::now();
        sleep(REFRESH).await;
        rows.iter_mut().for_each(|row| row.measure(since.elapsed()));
    }
}

/// A footer that is redrawn only when its lines change.
struct View {
    footer: Footer,
    shown: Vec<Line>,
}

impl View {
    fn open() -> Option<Self> {
        let is_wanted = std::io::stderr().is_terminal()
            && os::terminal_obeys_escapes()
            && LevelFilter::current() >= LevelFilter::INFO;
        is_wanted.then(|| Self { footer: Footer::new(), shown: Vec::new() })
    }

    fn draw(&mut self, lines: Vec<Line>) {
        if lines != self.shown {
            self.footer.set(lines.clone());
            self.shown = lines;
        }
    }
}

fn span(text: impl Into<String>, colour: Option<Colour>) -> Span {
    let uses_colours = *USES_COLOURS.get_or_init(|| os::variable("NO_COLOR").is_none());
    Span { text: text.into(), colour: if uses_colours { colour } else { None } }
}
