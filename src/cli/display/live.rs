//! The words and columns of the live lines.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use console::{Alignment, measure_text_width, pad_str};
use futures_util::future::select_all;

use crate::aws::net::host_and_port;
use crate::base::progress::{LiveLines, show_live, size, span};
use crate::base::report::{Colour, Line, Span};
use crate::tunnel::{DestinationTraffic, Forward, PoolState, Traffic};

/// How many of a proxy's destinations have a line, so that they leave room on the screen.
const MAX_DESTINATIONS: usize = 8;

/// The live line of one forward.
pub struct ForwardRow {
    name: Option<String>,
    forward: Arc<Forward>,
    /// The bytes carried both ways, when the rate was last measured.
    bytes: u64,
    bytes_per_second: u64,
}

/// Keeps a live line on the terminal for each row, until it is dropped. It never returns.
pub async fn show<T>(rows: Vec<ForwardRow>) -> T {
    if rows.is_empty() {
        return pending().await;
    }
    match show_live(rows).await {}
}

impl LiveLines for Vec<ForwardRow> {
    fn lines(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        for row in self {
            lines.push(row.cells());
            lines.extend(row.destination_lines());
        }
        align(&mut lines);
        lines
    }

    fn is_idle(&self) -> bool {
        self.iter().all(ForwardRow::is_idle)
    }

    async fn changed(&self) {
        select_all(self.iter().map(|row| Box::pin(row.forward.changed()))).await;
    }

    fn measure(&mut self, elapsed: Duration) {
        for row in self {
            row.measure(elapsed);
        }
    }
}

impl ForwardRow {
    pub fn new(forward: Arc<Forward>) -> Self {
        Self { name: None, bytes: forward.traffic().total(), bytes_per_second: 0, forward }
    }

    /// Makes a row that starts with its tunnel's name. Rows that are shown together all have one, or none has.
    pub fn named(name: String, forward: Arc<Forward>) -> Self {
        Self { name: Some(name), ..Self::new(forward) }
    }

    fn measure(&mut self, elapsed: Duration) {
        let before = std::mem::replace(&mut self.bytes, self.forward.traffic().total());
        self.bytes_per_second = ((self.bytes - before) as f64 / elapsed.as_secs_f64()).ceil() as u64;
    }

    fn is_idle(&self) -> bool {
        self.bytes_per_second == 0
    }

    /// Returns the row's cells. The destination is last, since it is the longest and a narrow terminal cuts the end.
    fn cells(&self) -> Line {
        let mut cells = Vec::new();
        if let Some(name) = &self.name {
            cells.push(span(name, None));
        }
        cells.push(span(self.forward.address().to_string(), None));
        cells.push(state(self.forward.state()));
        cells.extend(counts(self.forward.traffic()));
        let rate_colour = if self.is_idle() { Some(Colour::Faint) } else { None };
        cells.push(span(format!("{:>6}/s", size(self.bytes_per_second)), rate_colour));
        cells.push(span(self.forward.front().to_string(), Some(Colour::Faint)));
        cells
    }

    /// Returns the lines below a proxy's own: those of the destinations that are in use, and then of the latest others.
    fn destination_lines(&self) -> Vec<Line> {
        let mut destinations = self.forward.destination_traffic();
        destinations.sort_by_key(|it| it.traffic.connections().open == 0);
        destinations.truncate(MAX_DESTINATIONS);
        // They are shown by name, so that they don't jump about.
        destinations.sort_by_cached_key(name_of);
        destinations.iter().map(|it| self.destination_line(it)).collect()
    }

    /// Makes a destination's line, which is blank beneath the proxy's name, address, state and rate.
    fn destination_line(&self, destination: &DestinationTraffic) -> Line {
        let leading_blanks = if self.name.is_some() { 3 } else { 2 };
        let mut cells = vec![span("", None); leading_blanks];
        cells.extend(counts(&destination.traffic));
        cells.push(span("", None));
        cells.push(span(name_of(destination), Some(Colour::Faint)));
        cells
    }
}

fn state(state: PoolState) -> Span {
    let (text, colour) = match state {
        PoolState::Mending(time) => (format!("mending, {} s left", time.as_secs()), Colour::Yellow),
        PoolState::Ready => ("ready".into(), Colour::Green),
        PoolState::Resuming => ("resuming".into(), Colour::Yellow),
        PoolState::Connecting => ("connecting".into(), Colour::Yellow),
        PoolState::WaitingForTarget => ("waiting for the target".into(), Colour::Yellow),
        PoolState::NoSession => ("no session yet".into(), Colour::Faint),
    };
    span(text, Some(colour))
}

fn counts(traffic: &Traffic) -> [Span; 3] {
    [
        span(format!("{} open", traffic.connections().open), None),
        span(format!("↑ {:6}", size(traffic.sent())), None),
        span(format!("↓ {:6}", size(traffic.received())), None),
    ]
}

fn name_of(traffic: &DestinationTraffic) -> String {
    destination(traffic.destination.as_ref().and_then(|it| Some((it.host.as_deref()?, it.port))))
}

/// Names one of a proxy's destinations, or with none all that it dialled directly.
pub fn destination(address: Option<(&str, u16)>) -> String {
    address.map_or("(dialled directly)".into(), |(host, port)| host_and_port(host, port))
}

/// Pads each cell but the last to the width of its column.
fn align(lines: &mut [Line]) {
    let padded_columns = lines.first().map_or(0, |line| line.len() - 1);
    for column in 0..padded_columns {
        let width = lines.iter().map(|line| measure_text_width(&line[column].text)).max().unwrap_or(0);
        for line in lines.iter_mut() {
            line[column].text = pad_str(&line[column].text, width + 2, Alignment::Left, None).into();
        }
    }
}
