//! ssm-tunnel beside AWS's CLI and plugin, through the same simulator in the same run. See docs/performance.md.

mod chart;
mod commands;
mod contender;
mod copies;
mod measures;
mod proxies;
mod round_trips;
mod usage;

use contender::Contender;
use measures::{Better, MEASURES, Measure, ROUND_TRIP_MS, ROUND_TRIPS};

pub struct Row {
    measure: &'static Measure,
    aws: f64,
    ours: f64,
}

fn main() {
    let mut words: Vec<String> = std::env::args().skip(1).collect();
    let chart = words.iter().position(|word| word == "--chart").and_then(|at| words.drain(at..at + 2).nth(1));
    let is_wanted = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));

    println!("| Measure | AWS's tools | ssm-tunnel | Times better |\n|---|--:|--:|--:|");
    let mut rows = Vec::new();
    let mut groups = vec![round_trips::MEASURES, MEASURES, proxies::MEASURES];
    if !words.is_empty() {
        groups.extend([commands::MEASURES, copies::MEASURES]);
    }
    for measure in groups.into_iter().flatten().filter(|measure| is_wanted(measure.name)) {
        let row = Row::take(measure);
        let [aws, ours] = [row.aws, row.ours].map(|value| with_unit(value, measure.unit));
        println!("| {} | {aws} | {ours} | {} |", measure.name, significant(row.ratio()));
        rows.push(row);
    }
    if is_wanted(round_trips::AFTER_A_CUT) {
        let ours = median((0..7).map(|_| round_trips::after_a_cut()).collect());
        println!("| {} | | {} | |", round_trips::AFTER_A_CUT, with_unit(ours, ROUND_TRIPS));
    }
    if let Some(path) = chart {
        std::fs::write(path, chart::draw(&rows)).unwrap();
    }
}

impl Row {
    /// The two take turns, so that a change in the machine's mood falls on both.
    fn take(measure: &'static Measure) -> Self {
        let turn = |_| [Contender::Aws, Contender::Ours].map(measure.run);
        let (aws, ours) = (0..measure.runs).map(turn).map(<(f64, f64)>::from).unzip();
        Self { measure, aws: median(aws), ours: median(ours) }
    }

    fn ratio(&self) -> f64 {
        match self.measure.better {
            Better::Lower => self.aws / self.ours,
            Better::Higher => self.ours / self.aws,
        }
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn with_unit(value: f64, unit: &str) -> String {
    match unit {
        ROUND_TRIPS => format!("{} {unit} ({:.0} ms)", significant(value), value * ROUND_TRIP_MS as f64),
        _ => format!("{} {unit}", significant(value)),
    }
}

/// To three figures.
fn significant(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.max(0.001).log10().floor()).max(0.0) as usize)
}
