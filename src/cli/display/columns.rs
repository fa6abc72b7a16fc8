//! Text in columns.

use console::{Alignment, measure_text_width, pad_str};

use crate::base::report::one_line;

/// The widest cell that a column makes room for. A longer one, such as a container's id, shifts only its own row.
const MAX_WIDTH: usize = 64;

/// Aligns cells in columns, with exactly one line for each row, whatever its cells hold.
pub fn lines<const COLUMNS: usize>(rows: impl IntoIterator<Item = [String; COLUMNS]>) -> Vec<String> {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| measure_text_width(&row[column]));
        widths.filter(|&width| width <= MAX_WIDTH).max().unwrap_or(0)
    });
    let pad = |(cell, width): (&String, usize)| format!("{}  ", pad_str(cell, width, Alignment::Left, None));
    rows.iter().map(|row| row.iter().zip(widths).map(pad).collect::<String>().trim_end().to_owned()).collect()
}

pub fn table<const COLUMNS: usize>(
    headings: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    lines([headings.map(String::from)].into_iter().chain(rows)).join("\n") + "\n"
}
