//! ssm-tunnel beside AWS's CLI and plugin, through the same simulator in the same run. See docs/performance.md.

mod chart;
mod commands;
mod connector;
mod contender;
mod copies;
mod fleet;
mod logins;
mod measures;
mod proxies;
mod round_trips;
mod transparent;
mod usage;

use std::path::{self, PathBuf};

use contender::Contender;
use measures::{Better, MEASURES, Measure, ROUND_TRIP_MS, ROUND_TRIPS};

pub struct Row {
    measure: &'static Measure,
    theirs: f64,
    ours: f64,
}

fn main() {
    let mut words: Vec<String> = std::env::args().skip(1).collect();
    let chart = take_option(&mut words, "--chart");
    if words == [transparent::WORD] {
        return transparent::print_table();
    }
    if words == [fleet::WORD] {
        return fleet::print_table();
    }
    if words == [logins::WORD] {
        return logins::print_table();
    }
    if words.first().is_some_and(|word| word == connector::WORD) {
        return connector::print_table(&words[1..]);
    }
    let ours = build(harness::binary());
    let theirs = take_option(&mut words, "--beside").map_or(Contender::Aws, build);
    let is_wanted = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));

    let their_name = if theirs == Contender::Aws { "AWS's tools" } else { "The other build" };
    println!("| Measure | {their_name} | ssm-tunnel | Times better |\n|---|--:|--:|--:|");
    let mut rows = Vec::new();
    let mut groups = vec![round_trips::MEASURES, MEASURES, proxies::MEASURES];
    if !words.is_empty() {
        groups.extend([commands::MEASURES, copies::MEASURES]);
    }
    for measure in groups.into_iter().flatten().filter(|measure| is_wanted(measure.name)) {
        let row = Row::take(measure, [theirs, ours]);
        let [theirs, ours] = [row.theirs, row.ours].map(|value| with_unit(value, measure.unit));
        println!("| {} | {theirs} | {ours} | {} |", measure.name, significant(row.ratio()));
        rows.push(row);
    }
    if is_wanted(round_trips::AFTER_A_CUT) {
        let [theirs, ours] = [theirs, ours].map(after_a_cut);
        println!("| {} | {theirs} | {ours} | |", round_trips::AFTER_A_CUT);
    }
    if let Some(path) = chart {
        std::fs::write(path, chart::draw(&rows)).unwrap();
    }
}

/// Removes an option from the arguments, and returns the path that follows it.
fn take_option(words: &mut Vec<String>, name: &str) -> Option<PathBuf> {
    let at = words.iter().position(|word| word == name)?;
    words.drain(at..at + 2).nth(1).map(PathBuf::from)
}

fn build(binary: PathBuf) -> Contender {
    Contender::Ours(Box::leak(path::absolute(binary).unwrap().into()))
}

/// The figure for a cut link. AWS's tools have none.
fn after_a_cut(contender: Contender) -> String {
    if contender == Contender::Aws {
        return String::new();
    }
    with_unit(median((0..7).map(|_| round_trips::after_a_cut(contender)).collect()), ROUND_TRIPS)
}

impl Row {
    /// The two take turns, so that a change in the machine's mood falls on both.
    fn take(measure: &'static Measure, contenders: [Contender; 2]) -> Self {
        let turn = |_| contenders.map(measure.run);
        let (theirs, ours) = (0..measure.runs).map(turn).map(<(f64, f64)>::from).unzip();
        Self { measure, theirs: median(theirs), ours: median(ours) }
    }

    fn ratio(&self) -> f64 {
        match self.measure.better {
            Better::Lower => self.theirs / self.ours,
            Better::Higher => self.ours / self.theirs,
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
