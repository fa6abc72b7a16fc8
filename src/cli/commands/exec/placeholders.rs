//! `{host}`, `{port}`, `{url}` and their kin, in a command's arguments and variables.

use std::ffi::{OsStr, OsString};

use super::database::LocalDatabase;
use crate::base::os;
use crate::tunnel::BoundTunnel;

/// Where a value is to go.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// Every user of the machine can read these, so they get no password.
    Arguments,
    Variables,
}

/// Lists the placeholders: `host` and `port` for the first forward, and `host_1`, `port_1` and so on for each.
/// A Unix socket has its path as its host, and no port. Proxies are numbered last, and `proxy` is the URL of the first.
///
/// `databases` has the login port of each tunnel that has one. Among the variables, those are numbered as their forwards are.
pub fn values(
    tunnels: &[BoundTunnel],
    databases: &[Option<LocalDatabase>],
    place: Place,
) -> Vec<(String, String)> {
    let mut addresses = Vec::new();
    for (tunnel, database) in tunnels.iter().zip(databases) {
        let mut database = database.as_ref();
        addresses.extend(tunnel.forwards().map(|address| (address, database.take())));
    }
    let proxies = tunnels.iter().filter_map(BoundTunnel::proxy);
    addresses.extend(proxies.clone().map(|address| (address, None)));

    let mut values = Vec::from_iter(proxies.take(1).map(|first| ("proxy".to_owned(), first.proxy_url())));
    if let Some(first) = databases.iter().flatten().next() {
        values.extend(of_database(first, place).into_iter().map(|(name, value)| (name.to_owned(), value)));
    }
    for (index, (address, database)) in addresses.into_iter().enumerate() {
        let mut parts = match address.to_dial() {
            Some(tcp) => vec![("host", tcp.ip().to_string()), ("port", tcp.port().to_string())],
            None => vec![("host", address.to_string())],
        };
        if index == 0 {
            values.extend(parts.iter().map(|(name, value)| (name.to_string(), value.clone())));
        }
        // Only the first database's password is where a client looks by itself.
        if place == Place::Variables
            && let Some(database) = database
        {
            parts.extend(of_database(database, place));
        }
        values.extend(parts.into_iter().map(|(name, value)| (format!("{name}_{}", index + 1), value)));
    }
    values
}

fn of_database(database: &LocalDatabase, place: Place) -> Vec<(&'static str, String)> {
    match place {
        Place::Arguments => vec![("url", database.url(None))],
        Place::Variables => vec![
            ("url", database.url(Some(&database.password))),
            ("user", database.user().into()),
            ("password", database.password.expose().into()),
        ],
    }
}

/// Fills in the placeholders in a word. `${port}` is left for a shell, and `{{port}}` gives a literal `{port}`.
pub fn replace(word: &OsStr, values: &[(String, String)]) -> OsString {
    let mut rules = Vec::new();
    for (name, value) in values {
        let single = format!("{{{name}}}");
        let double = format!("{{{single}}}");
        for kept in [format!("${single}"), format!("${double}")] {
            rules.push((kept.clone(), kept));
        }
        rules.push((double, single.clone()));
        rules.push((single, value.clone()));
    }
    os::map_text(word, |text| apply(&rules, text))
}

/// Replaces each pattern with its text, in one pass from the left.
fn apply(rules: &[(String, String)], mut rest: &str) -> String {
    let mut replaced = String::new();
    while let Some(first) = rest.chars().next() {
        if let Some((pattern, text)) = rules.iter().find(|(pattern, _)| rest.starts_with(pattern)) {
            replaced += text;
            rest = &rest[pattern.len()..];
        } else {
            replaced.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    replaced
}
