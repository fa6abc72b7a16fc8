//! The words and columns of the live lines.

use std::sync::Arc;
use std::time::Duration;

use console::{Alignment, measure_text_width, pad_str};

use super::span;
use crate::aws::net::host_and_port;
use crate::base::report::{Colour, Line, Span};
use crate::tunnel::{DestinationTraffic, Forward, PoolState, Traffic};

/// How many of a proxy's destinations have a line, so that they leave room on the screen.
const MAX_DESTINATIONS: usize = 8;

/// The live line of one forward.
pub struct Row {
    name: Option<String>,
    forward: Arc<Forward>,
    /// The bytes carried both ways, when the rate was last measured.
    bytes: u64,
    bytes_per_second: u64,
}

impl Row {
    pub fn new(forward: Arc<Forward>) -> Self {
        Self { name: None, bytes: forward.traffic().total(), bytes_per_second: 0, forward }
    }

    /// Makes a row that starts with its tunnel's name. Rows that are shown together all have one, or none has.
    pub fn named(name: String, forward: Arc<Forward>) -> Self {
        Self { name: Some(name), ..Self::new(forward) }
    }

    pub(super) async fn changed(&self) {
        self.forward.changed().await;
    }

    pub(super) fn measure(&mut self, elapsed: Duration) {
        let before = std::mem::replace(&mut self.bytes, self.forward.traffic().total());
        self.bytes_per_second = ((self.bytes - before) as f64 / elapsed.as_secs_f64()).ceil() as u64;
    }

    pub(super) fn is_idle(&self) -> bool {
        self.bytes_per_second == 0
    }

    /// The row's cells. The destination is last, since it is the longest and a narrow terminal cuts the end.
    fn cells(&self) -> Line {
        let mending;
        let (state, colour) = match self.forward.state() {
            PoolState::Mending(time) => {
                mending = format!("mending, {} s left", time.as_secs());
                (mending.as_str(), Colour::Yellow)
            }
            PoolState::Ready => ("ready", Colour::Green),
            PoolState::Resuming => ("resuming", Colour::Yellow),
            PoolState::Connecting => ("connecting", Colour::Yellow),
            PoolState::WaitingForTarget => ("waiting for the target", Colour::Yellow),
            PoolState::NoSession => ("no session yet", Colour::Faint),
        };
        let [open, sent, received] = counts(self.forward.traffic());
        let cells = [
            span(self.forward.address().to_string(), None),
            span(state, Some(colour)),
            open,
            sent,
            received,
            span(format!("{:>6}/s", size(self.bytes_per_second)), self.is_idle().then_some(Colour::Faint)),
            span(self.forward.front().to_string(), Some(Colour::Faint)),
        ];
        self.name.iter().map(|name| span(name, None)).chain(cells).collect()
    }

    /// The lines below a proxy's own: those of the destinations that are in use, and then of the latest others.
    fn destination_lines(&self) -> Vec<Line> {
        let mut shares = self.forward.destination_traffic();
        shares.sort_by_key(|share| share.traffic.connections().open == 0);
        let line = |DestinationTraffic { destination: place, traffic }: &DestinationTraffic| {
            let name = destination(place.as_ref().and_then(|it| Some((it.host.as_deref()?, it.port))));
            let blanks = |count| std::iter::repeat_n(span("", None), count);
            let before = blanks(2 + usize::from(self.name.is_some()));
            before.chain(counts(traffic)).chain(blanks(1)).chain([span(name, Some(Colour::Faint))]).collect()
        };
        let mut lines: Vec<Line> = shares.iter().take(MAX_DESTINATIONS).map(line).collect();
        // By name, so that they don't jump about.
        lines.sort_by_key(|line| line.last().map(|name| name.text.clone()));
        lines
    }
}

fn counts(traffic: &Traffic) -> [Span; 3] {
    let (open, sent, received) = (traffic.connections().open, size(traffic.sent()), size(traffic.received()));
    [format!("{open} open"), format!("↑ {sent:6}"), format!("↓ {received:6}")].map(|text| span(text, None))
}

/// Names one of a proxy's destinations, or with none all that it dialled directly.
pub fn destination(address: Option<(&str, u16)>) -> String {
    address.map_or("(dialled directly)".into(), |(host, port)| host_and_port(host, port))
}

pub fn lines(rows: &[Row]) -> Vec<Line> {
    let mut lines: Vec<_> =
        rows.iter().flat_map(|row| [vec![row.cells()], row.destination_lines()].concat()).collect();
    let padded_columns = lines.first().map_or(0, |line| line.len() - 1);
    for column in 0..padded_columns {
        let width = lines.iter().map(|line| measure_text_width(&line[column].text)).max().unwrap_or(0);
        for line in &mut lines {
            line[column].text = pad_str(&line[column].text, width + 2, Alignment::Left, None).into();
        }
    }
    lines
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
