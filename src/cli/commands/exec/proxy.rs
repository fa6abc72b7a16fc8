//! The variables that send a command's requests through the proxy of `-D`, or around another for `--transparent`.

use std::process::Command;

use crate::base::os;
use crate::tunnel::{Pattern, Routes};

/// Tools differ in which case they read. The URL is HTTP even for `ALL_PROXY`, since Python's clients fail on one for
/// SOCKS unless an extra package is installed.
const FOR_THE_URL: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];

/// The hosts that must stay this machine's: our other ports, and the metadata services that give the command its keys.
/// A list that we inherited is replaced, because it tends to hold the very ranges that the proxy is for.
const NOT_PROXIED: &str =
    "localhost,127.0.0.1,::1,169.254.169.254,169.254.170.2,169.254.170.23,fd00:ec2::254,fd00:ec2::23";

pub fn configure(url: &str, command: &mut Command) {
    command.envs(FOR_THE_URL.map(|name| (name, url)));
    command.envs([("NO_PROXY", NOT_PROXIED), ("no_proxy", NOT_PROXIED), ("NODE_USE_ENV_PROXY", "1")]);
}

/// Keeps the command's requests for routed hosts from a proxy that it inherits, which couldn't reach them.
pub fn bypass_for(routes: &Routes, command: &mut Command) {
    let has_our_proxy = command.get_envs().any(|(name, _)| name == FOR_THE_URL[0]);
    if has_our_proxy || FOR_THE_URL.iter().all(|name| os::variable(name).is_none()) {
        return;
    }
    for (name, other_case) in [("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")] {
        let mut entries = Vec::from_iter(os::variable(name).or_else(|| os::variable(other_case)));
        // A wildcard means every host only if it stands alone.
        if entries != ["*"] {
            entries.extend(routes.0.iter().filter_map(no_proxy_entry));
        }
        command.env(name, entries.join(","));
    }
}

/// The narrowest entry that covers a pattern. The list has no wildcards, but a name there covers those below it.
fn no_proxy_entry(pattern: &Pattern) -> Option<String> {
    let text = pattern.to_string();
    match text.rsplit_once('*') {
        Some((_, rest)) => Some(rest[rest.find('.')?..].to_owned()),
        None => Some(text),
    }
}
