//! What `status` prints.

use super::columns::{lines, table};
use super::live::{destination, size};
use crate::aws::net::host_and_port;
use crate::background::registry::{DestinationStatus, ForwardRecord, State, Status};

const HEADINGS: [&str; 10] =
    ["NAME", "STATE", "LOCAL", "REMOTE", "TARGET", "OPEN", "TOTAL", "HEALTH", "PROFILE", "REGION"];
const DESTINATION_HEADINGS: [&str; 6] = ["PROXY", "DESTINATION", "OPEN", "TOTAL", "SENT", "RECEIVED"];
type Row = [String; HEADINGS.len()];

pub fn status_table(tunnels: &[Status]) -> String {
    table(HEADINGS, tunnels.iter().flat_map(rows)) + &destinations(tunnels)
}

/// All that is known of one tunnel, with a line for each fact.
pub fn status_details(status: &Status) -> String {
    let ([name, state, .., open, total, health, profile, region], record) =
        (first_row(status), &status.record);
    let mut facts = vec![
        ("Name", name),
        ("State", if status.stopping { "stopping".into() } else { state }),
        ("Health", health),
        ("Profile", profile),
        ("Region", region),
        ("Started", format!("{}, as process {}", record.started_at, record.pid)),
        ("Connections", format!("{open} open, {total} in all")),
    ];
    facts.extend(record.forwards.iter().map(|forward| ("Forward", forward.to_string())));
    facts.extend(record.log.clone().map(|path| ("Log", path)));
    facts.extend(status.last_error_at.clone().map(|time| ("Last error", time)));
    facts.extend(status.last_error.iter().flat_map(|error| error.lines()).map(|line| ("", line.into())));
    let lines = lines(facts.into_iter().map(|(label, fact)| [label.into(), fact]));
    lines.join("\n") + "\n" + &destinations(std::slice::from_ref(status))
}

/// Makes a row for each forward. What is true of the whole tunnel is on the first.
fn rows(status: &Status) -> Vec<Row> {
    let others = status.record.forwards.iter().skip(1).map(|forward| {
        let mut row = Row::default();
        row[2..5].clone_from_slice(&route(forward));
        row
    });
    [first_row(status)].into_iter().chain(others).collect()
}

fn first_row(Status { record, state, health, open_connections, total_connections, .. }: &Status) -> Row {
    let [local, remote, target] = record.forwards.first().map_or_else(|| ["-"; 3].map(String::from), route);
    let [open, total] = [open_connections, total_connections].map(|count| count.map(|it| it.to_string()));
    let [open, total, health, profile, region] =
        [open, total, health.map(|it| it.as_str().into()), record.profile.clone(), record.region.clone()]
            .map(|cell| cell.unwrap_or("-".into()));
    let state = match state {
        State::Starting => "starting",
        State::Up => "up",
        State::Unknown => "unknown",
    };
    [record.name.clone(), state.into(), local, remote, target, open, total, health, profile, region]
}

fn route(forward: &ForwardRecord) -> [String; 3] {
    let remote = match &forward.proxy {
        Some(proxy) => proxy.routes.to_string(),
        None => host_and_port(&forward.remote_host, forward.remote_port),
    };
    [forward.local_endpoint.clone(), remote, forward.target.clone()]
}

/// The table of the proxies' destinations, if they have any.
fn destinations(tunnels: &[Status]) -> String {
    let row = |name: &String, it: &DestinationStatus| {
        let [open, total] = [it.open_connections, it.total_connections].map(|count| count.to_string());
        let [sent, received] = [it.sent_bytes, it.received_bytes].map(size);
        [name.clone(), destination(it.host.as_deref().zip(it.port)), open, total, sent, received]
    };
    let rows =
        tunnels.iter().flat_map(|tunnel| tunnel.destinations.iter().map(|it| row(&tunnel.record.name, it)));
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() { String::new() } else { format!("\n{}", table(DESTINATION_HEADINGS, rows)) }
}
