//! What `status` prints.

use super::columns::{lines, table};
use super::live::destination;
use crate::aws::net::host_and_port;
use crate::background::registry::{DestinationStatus, ForwardRecord, Status, TunnelState};
use crate::base::progress::size;
use crate::tunnel::Destination;

const HEADINGS: [&str; 11] =
    ["NAME", "STATE", "LOCAL", "REMOTE", "TARGET", "OPEN", "TOTAL", "HEALTH", "PROFILE", "REGION", "ACCOUNT"];
const DESTINATION_HEADINGS: [&str; 6] = ["PROXY", "DESTINATION", "OPEN", "TOTAL", "SENT", "RECEIVED"];

/// The cells that are true of a whole tunnel, with a dash for what is not known.
struct TunnelCells {
    state: &'static str,
    open: String,
    total: String,
    health: String,
    profile: String,
    region: String,
    account: String,
}

pub fn status_table(tunnels: &[Status]) -> String {
    table(HEADINGS, tunnels.iter().flat_map(rows)) + &destinations(tunnels)
}

/// Returns all that is known of one tunnel, with a line for each fact.
pub fn status_details(status: &Status) -> String {
    let TunnelCells { state, open, total, health, profile, region, account } = TunnelCells::of(status);
    let record = &status.record;
    let mut facts = vec![
        ("Name", record.name.clone()),
        ("State", if status.stopping { "stopping" } else { state }.into()),
        ("Health", health),
        ("Profile", profile),
        ("Region", region),
        ("Account", account),
        ("Started", format!("{}, as process {}", record.started_at, record.pid)),
        ("Connections", format!("{open} open, {total} in all")),
    ];
    for forward in &record.forwards {
        facts.push(("Forward", forward.to_string()));
    }
    if let Some(path) = &record.origin.file {
        facts.push(("File", path.clone()));
    }
    if let Some(path) = &record.log {
        facts.push(("Log", path.clone()));
    }
    if let Some(time) = &status.last_error_at {
        facts.push(("Last error", time.clone()));
    }
    for line in status.last_error.as_deref().unwrap_or_default().lines() {
        facts.push(("", line.into()));
    }
    let lines = lines(facts.into_iter().map(|(label, fact)| [label.into(), fact]));
    lines.join("\n") + "\n" + &destinations(std::slice::from_ref(status))
}

impl TunnelCells {
    fn of(status: &Status) -> Self {
        Self {
            state: match status.state {
                TunnelState::Starting => "starting",
                TunnelState::Up => "up",
                TunnelState::Unknown => "unknown",
            },
            open: or_dash(status.open_connections),
            total: or_dash(status.total_connections),
            health: or_dash(status.health.map(|health| health.as_str())),
            profile: or_dash(status.record.profile.as_ref()),
            region: or_dash(status.record.region.as_ref()),
            account: or_dash(status.record.account.as_ref()),
        }
    }
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// Makes a row for each forward. What is true of the whole tunnel is on the first.
fn rows(status: &Status) -> Vec<[String; HEADINGS.len()]> {
    let TunnelCells { state, open, total, health, profile, region, account } = TunnelCells::of(status);
    let mut routes = status.record.forwards.iter().map(route);
    let [local, remote, target] = routes.next().unwrap_or(["-"; 3].map(String::from));
    let name = status.record.name.clone();
    let mut rows =
        vec![[name, state.into(), local, remote, target, open, total, health, profile, region, account]];
    for [local, remote, target] in routes {
        rows.push(["", "", &local, &remote, &target, "", "", "", "", "", ""].map(String::from));
    }
    rows
}

fn route(forward: &ForwardRecord) -> [String; 3] {
    let remote = match (&forward.proxy, &forward.transparent) {
        (Some(proxy), _) => proxy.routes.to_string(),
        (None, Some(transparent)) => transparent.routes.to_string(),
        (None, None) if forward.remote_port == Destination::PORT_OF_DOCUMENT => "(document)".into(),
        (None, None) => host_and_port(&forward.remote_host, forward.remote_port),
    };
    [forward.endpoints().join(","), remote, forward.target.clone()]
}

/// Returns the table of the proxies' destinations, if they have any.
fn destinations(tunnels: &[Status]) -> String {
    let mut rows = Vec::new();
    for tunnel in tunnels {
        for status in &tunnel.destinations {
            rows.push(destination_row(&tunnel.record.name, status));
        }
    }
    if rows.is_empty() {
        return String::new();
    }
    format!("\n{}", table(DESTINATION_HEADINGS, rows))
}

fn destination_row(proxy: &str, status: &DestinationStatus) -> [String; DESTINATION_HEADINGS.len()] {
    [
        proxy.to_owned(),
        destination(status.host.as_deref().zip(status.port)),
        status.open_connections.to_string(),
        status.total_connections.to_string(),
        size(status.sent_bytes),
        size(status.received_bytes),
    ]
}
