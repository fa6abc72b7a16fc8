//! A list that narrows as the user types.

use std::io::{self, ErrorKind};

use dialoguer::FuzzySelect;
use dialoguer::console::{Term, truncate_str};

use super::columns;
use crate::os::RawMode;
use crate::report;

const SHOW_CURSOR: &str = "\x1b[?25h";
const MOST_SHOWN: usize = 12;
/// Lines are cut to fit, but never inside the id that they start with, which is all that tells some apart.
const NARROWEST: usize = 24;

/// Returns the index of the row, or `None` if the user gives up.
pub async fn choose<const COLUMNS: usize>(
    what: &str,
    rows: Vec<[String; COLUMNS]>,
) -> io::Result<Option<usize>> {
    report::flushed().await;
    let width = usize::from(Term::stderr().size().1).saturating_sub(3).max(NARROWEST);
    let lines = columns::lines(rows).iter().map(|line| truncate_str(line, width, "…").into_owned()).collect();
    let (prompt, _screen) = (format!("{what} (type to search)"), Screen { _mode: RawMode::for_input() });
    tokio::task::spawn_blocking(|| ask(prompt, lines)).await?
}

fn ask(prompt: String, lines: Vec<String>) -> io::Result<Option<usize>> {
    let list = FuzzySelect::new().with_prompt(prompt).items(&lines);
    match list.default(0).max_length(MOST_SHOWN).report(false).interact_opt().map_err(io::Error::from) {
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(None),
        outcome => outcome,
    }
}

/// The list alone would echo what is typed while it redraws, and leave the cursor hidden if it is interrupted.
struct Screen {
    _mode: Option<RawMode>,
}

impl Drop for Screen {
    fn drop(&mut self) {
        report::write_stderr(SHOW_CURSOR.into());
    }
}
