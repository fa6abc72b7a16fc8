//! What shows a person that work is going on: a spinner, a progress bar, and lines that follow a changing state.
//!
//! Away from a terminal, they print nothing and set no timer.

mod bar;
mod live;
mod view;

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use tokio::time::sleep;

use crate::base::report::Colour;
pub use bar::{ProgressBar, with_progress};
pub use live::{LiveLines, show_live};
use view::View;
pub use view::{choose_colours, span};

const SPINNER: &str = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const SPINNER_STEP: Duration = Duration::from_millis(100);
/// How often a line with a rate changes.
const REFRESH: Duration = Duration::from_millis(500);

/// Shows a spinner and `text` until `work` is done.
pub async fn while_connecting<T>(text: &str, work: impl Future<Output = T>) -> T {
    tokio::select! {
        biased;
        output = work => output,
        never = spin(text) => match never {},
    }
}

async fn spin(text: &str) -> Infallible {
    let Some(mut view) = View::open() else { return pending().await };
    loop {
        for frame in SPINNER.chars() {
            sleep(SPINNER_STEP).await;
            view.draw(vec![vec![span(frame, Some(Colour::Yellow)), span(format!(" {text}"), None)]]);
        }
    }
}

/// Formats a number of bytes in six columns at most.
pub fn size(bytes: u64) -> String {
    let mut amount = bytes as f64;
    for unit in ["B", "kB", "MB", "GB", "TB", "PB"] {
        if amount < 999.5 {
            let decimals = usize::from(unit != "B" && amount < 9.95);
            return format!("{amount:.decimals$} {unit}");
        }
        amount /= 1000.0;
    }
    format!("{amount:.0} EB")
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_round_into_the_next_unit() {
        let sizes = [0, 999, 1000, 9949, 9951, 999_499, 999_500, u64::MAX].map(super::size);
        assert_eq!(sizes, ["0 B", "999 B", "1.0 kB", "9.9 kB", "10 kB", "999 kB", "1.0 MB", "18 EB"]);
    }
}
