//! `{host}`, `{port}` and `{proxy}` in a command's arguments.

use std::ffi::{OsStr, OsString};

use crate::base::os;
use crate::tunnel::BoundTunnel;

/// Lists the placeholders: `host` and `port` for the first forward, and `host_1`, `port_1` and so on for each.
/// A Unix socket has its path as its host, and no port. Proxies are numbered last, and `proxy` is the URL of the first.
pub fn values(tunnels: &[BoundTunnel]) -> Vec<(String, String)> {
    let forwards = tunnels.iter().flat_map(BoundTunnel::forwards);
    let proxies: Vec<_> = tunnels.iter().filter_map(BoundTunnel::proxy).collect();
    let mut values = Vec::new();
    if let Some(first) = proxies.first() {
        values.push(("proxy".to_owned(), first.proxy_url()));
    }
    for (index, address) in forwards.chain(proxies).enumerate() {
        let parts = match address.to_dial() {
            Some(tcp) => vec![("host", tcp.ip().to_string()), ("port", tcp.port().to_string())],
            None => vec![("host", address.to_string())],
        };
        for (name, value) in parts {
            if index == 0 {
                values.push((name.to_owned(), value.clone()));
            }
            values.push((format!("{name}_{}", index + 1), value));
        }
    }
    values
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
