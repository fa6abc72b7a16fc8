//! `{host}`, `{port}` and `{proxy}` in a command's arguments.

use std::ffi::{OsStr, OsString};

use crate::base::os;
use crate::tunnel::BoundTunnel;

/// Lists the placeholders: `host` and `port` for the first forward, and `host_1`, `port_1` and so on for each.
/// A Unix socket has its path as its host, and no port. Proxies are numbered last, and `proxy` is the URL of the first.
pub fn values(tunnels: &[BoundTunnel]) -> Vec<(String, String)> {
    let proxies = tunnels.iter().filter_map(BoundTunnel::proxy);
    let mut values =
        Vec::from_iter(proxies.clone().next().map(|first| ("proxy".to_owned(), first.proxy_url())));
    for (address, number) in tunnels.iter().flat_map(BoundTunnel::forwards).chain(proxies).zip(1..) {
        let parts = match address.to_dial() {
            Some(tcp) => vec![("host", tcp.ip().to_string()), ("port", tcp.port().to_string())],
            None => vec![("host", address.to_string())],
        };
        for (name, value) in parts {
            if number == 1 {
                values.push((name.to_owned(), value.clone()));
            }
            values.push((format!("{name}_{number}"), value));
        }
    }
    values
}

/// Fills in the placeholders in a word. `${port}` is left for a shell, and `{{port}}` gives a literal `{port}`.
pub fn replace(word: &OsStr, values: &[(String, String)]) -> OsString {
    let rules = values.iter().flat_map(|(name, value)| {
        let (single, double) = (format!("{{{name}}}"), format!("{{{{{name}}}}}"));
        let kept = [format!("${single}"), format!("${double}")].map(|text| (text.clone(), text));
        kept.into_iter().chain([(double, single.clone()), (single, value.clone())])
    });
    let rules: Vec<_> = rules.collect();

    os::map_text(word, |mut rest| {
        let mut replaced = String::new();
        while !rest.is_empty() {
            let first = &rest[..rest.ceil_char_boundary(1)];
            let rule = rules.iter().find(|(pattern, _)| rest.starts_with(pattern));
            let (old, new) = rule.map_or((first, first), |(pattern, text)| (pattern, text));
            replaced += new;
            rest = &rest[old.len()..];
        }
        replaced
    })
}
