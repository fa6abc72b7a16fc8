//! The variables that send a command's requests around an inherited proxy, for `--transparent`.

use std::process::Command;

use crate::base::os;
use crate::cli::variables::FOR_A_PROXY;
use crate::tunnel::{Pattern, Routes};

/// Keeps the command's requests for routed hosts from a proxy that it inherits, which couldn't reach them.
pub fn bypass_for(routes: &Routes, command: &mut Command) {
    let has_our_proxy = command.get_envs().any(|(name, _)| name == FOR_A_PROXY[0]);
    if has_our_proxy || FOR_A_PROXY.iter().all(|name| os::variable(name).is_none()) {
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
