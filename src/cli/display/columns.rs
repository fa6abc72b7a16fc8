//! Text in columns.

use console::{Alignment, measure_text_width, pad_str};

use crate::base::report::one_line;

/// The widest cell that a column makes room for. A longer one, such as a container's id, shifts only its own row.
const MAX_WIDTH: usize = 64;

/// Aligns cells in columns, with exactly one line for each row, whatever its cells hold.
pub fn lines<const COLUMNS: usize>(rows: impl IntoIterator<Item = [String; COLUMNS]>) -> Vec<String> {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let mut widths = [0; COLUMNS];
    for row in &rows {
        for (cell, widest) in row.iter().zip(&mut widths) {
            let width = measure_text_width(cell);
            if width <= MAX_WIDTH {
                *widest = width.max(*widest);
            }
        }
    }
    rows.iter().map(|row| pad(row, &widths)).collect()
}

fn pad(cells: &[String], widths: &[usize]) -> String {
    let mut line = String::new();
    for (cell, &width) in cells.iter().zip(widths) {
        line += &pad_str(cell, width, Alignment::Left, None);
        line += "  ";
    }
    line.trim_end().to_owned()
}

/// Returns the text of a table, with its headings on the first line.
pub fn table<const COLUMNS: usize>(
    headings: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    lines([headings.map(String::from)].into_iter().chain(rows)).join("\n") + "\n"
}
