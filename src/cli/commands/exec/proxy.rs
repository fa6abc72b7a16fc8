//! `-D`: the variables that send a command's requests through the proxy.

use std::process::Command;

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
