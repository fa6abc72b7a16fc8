//! Refuses a flag that would bring tunnels from different places into one. Each would keep its name and its port, so
//! that a client meant for staging would reach production.

use std::ffi::OsString;

use super::SavedTunnel;
use crate::base::failure::{Failure, Kind};
use crate::tunnel::settings::{Key, TunnelSettings};

/// Each flag that can move a tunnel, with a key that tells where the tunnel would be without it.
const MOVES: [(&str, &str); 4] =
    [("profile", "profile"), ("role-arn", "role-arn"), ("role-arn", "profile"), ("region", "region")];

/// Checks `flags` against the tunnels as their files have them.
pub fn check(tunnels: &[SavedTunnel], flags: &TunnelSettings) -> Result<(), Failure> {
    for (flag, key) in MOVES.map(|(flag, key)| (key_named(flag), key_named(key))) {
        let values: Vec<_> = tunnels.iter().map(|tunnel| key.texts(&tunnel.settings)).collect();
        let differ = values.iter().any(|it| *it != values[0]);
        let moves_one = values.iter().any(|it| !it.is_empty() && *it != flag.texts(flags));
        if !(flag.is_given(flags) && differ && moves_one) {
            continue;
        }
        let each: Vec<_> = tunnels.iter().zip(&values).map(|(tunnel, it)| describe(tunnel, it)).collect();
        let why = format!(
            "{} would put tunnels in one place that differ in their {}: {}",
            flag.flag(),
            key.name,
            each.join(", ")
        );
        return Err(Kind::Usage
            .because(why)
            .hint("leave the flag out, or name only the tunnels that it is meant for"));
    }
    Ok(())
}

fn key_named(name: &str) -> &'static Key {
    Key::named(name).expect("it is in the table")
}

fn describe(tunnel: &SavedTunnel, values: &[OsString]) -> String {
    match values.last() {
        Some(value) => format!("{} has {}", tunnel.id.name, value.display()),
        None => format!("{} has none", tunnel.id.name),
    }
}
