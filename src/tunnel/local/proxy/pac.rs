//! The proxy auto-config script, which tells a browser a proxy's routes.

use std::net::SocketAddr;

use ipnet::IpNet;

use crate::tunnel::local::router::{Pattern, Routes};

/// The path at which a proxy serves its script.
pub const PAC_PATH: &str = "/proxy.pac";

/// The script for a proxy at `address`. A host that is routed has no fallback, so that its name and its cookies never
/// go anywhere else.
pub fn script(routes: &Routes, address: SocketAddr) -> String {
    let tests: Vec<_> = routes.0.iter().map(host_test).collect();
    let is_routed = if tests.is_empty() { "true".into() } else { tests.join("\n    || ") };
    format!(
        r#"function FindProxyForURL(url, host) {{
  host = host.toLowerCase().replace(/\.$/, "");
  var isRouted = {is_routed};
  return isRouted ? "PROXY {address}" : "DIRECT";
}}
"#
    )
}

/// The JavaScript that tests `host` against a pattern.
fn host_test(pattern: &Pattern) -> String {
    match pattern {
        Pattern::Name(name) => format!("/^{}$/.test(host)", name_regex(name)),
        Pattern::Below(domain) => format!(r"/\.{}$/.test(host)", name_regex(domain)),
        // Given a name, `isInNet` would look it up on the browser's own network.
        Pattern::Network(IpNet::V4(network)) => {
            let address = network.addr();
            let mask = network.netmask();
            let is_in_range = format!(r#"/^[0-9.]+$/.test(host) && isInNet(host, "{address}", "{mask}")"#);
            // The proxy is left to decide on an IPv4 address that is written in IPv6.
            format!(r#"({is_in_range}) || host.indexOf("::ffff:") >= 0"#)
        }
        // Browsers share no test for these, so the proxy is left to decide.
        Pattern::Network(IpNet::V6(_)) => r#"host.indexOf(":") >= 0"#.into(),
    }
}

/// The regular expression for a pattern's labels. Only their dots and wildcards are special in one.
fn name_regex(labels: &str) -> String {
    labels.replace('.', r"\.").replace('*', "[^.]*")
}
