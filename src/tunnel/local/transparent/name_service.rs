//! What this machine's own files say about looking names up.

use std::net::IpAddr;
use std::path::Path;
use std::sync::LazyLock;

use resolv_conf::Config;

use super::{is_routed, is_routed_name};
use crate::base::failure::{Failure, Kind};
use crate::base::os;
use crate::tunnel::local::router::{Pattern, Routes};

const RESOLV_CONF: &str = "/etc/resolv.conf";
pub const HOSTS: &str = "/etc/hosts";
pub const NSSWITCH: &str = "/etc/nsswitch.conf";

pub static HOST_NAME: LazyLock<String> = LazyLock::new(|| sysinfo::System::host_name().unwrap_or_default());

/// The settings of the system's resolver.
pub struct Resolver {
    pub servers: Vec<IpAddr>,
    /// The domains that it may put after a name, in lower case and with no final dot.
    pub search_domains: Vec<String>,
    /// How many dots a name needs to be tried as it is before it is tried in those.
    ndots: u32,
}

impl Resolver {
    pub fn read() -> Self {
        let (config, _) = Config::parse_with_errors(read(RESOLV_CONF).as_bytes());
        let mut domains: Vec<_> = config.get_last_search_or_domain().cloned().collect();
        domains.extend(os::variable("LOCALDOMAIN").unwrap_or_default().split_whitespace().map(str::to_owned));
        // With no other, the C library searches this machine's own domain.
        if let Some((_, domain)) = HOST_NAME.split_once('.') {
            domains.push(domain.to_owned());
        }
        Self {
            servers: config.nameservers.iter().map(IpAddr::from).collect(),
            search_domains: domains.iter().map(|it| it.trim_end_matches('.').to_ascii_lowercase()).collect(),
            ndots: config.ndots,
        }
    }

    /// Fails if other names would no longer resolve as they do.
    pub fn check(&self, routes: &Routes) -> Result<(), Failure> {
        let is_link_local = |server: &IpAddr| matches!(server, IpAddr::V6(it) if it.is_unicast_link_local());
        if !self.servers.is_empty() && self.servers.iter().all(is_link_local) {
            return Err(Kind::Usage
                .because(format!(
                    "--transparent can't pass queries on to the link-local server in {RESOLV_CONF}"
                ))
                .hint("add a server with any other address to that file, or use -D for a proxy"));
        }
        match self.routed_search_domain(routes) {
            Some(domain) if self.ndots > 1 => Err(Kind::Usage
                .because(format!(
                    "{RESOLV_CONF} has ndots:{} and searches {domain}, so a name such as example.com would be taken \
                     for the routed example.com.{domain}",
                    self.ndots
                ))
                .hint(format!("route fewer names, as in 'ip-*.{domain}', or set ndots to 1"))),
            _ => Ok(()),
        }
    }

    /// A search domain in which even a public name would be a routed one.
    pub fn routed_search_domain(&self, routes: &Routes) -> Option<&String> {
        self.search_domains.iter().find(|domain| routes.include_name(&format!("example.com.{domain}")))
    }
}

/// Fails if programs would hand a routed name to systemd-resolved, which would ask the neighbours for it by multicast.
pub fn check_no_multicast(routes: &Routes) -> Result<(), Failure> {
    let is_multicast = |pattern: &&Pattern| match pattern {
        Pattern::Name(name) if !name.contains('.') => true,
        Pattern::Name(name) | Pattern::Below(name) => name.rsplit('.').next() == Some("local"),
        Pattern::Network(_) => false,
    };
    let Some(pattern) = routes.0.iter().find(is_multicast) else { return Ok(()) };
    if !sources_of_hosts(&read(NSSWITCH)).contains(&"resolve") {
        return Ok(());
    }
    Err(Kind::Usage
        .because(format!(
            "can't route {pattern} for a whole network, because systemd-resolved asks no DNS server for it"
        ))
        .hint(format!("use `exec --transparent`, or take `resolve` out of {NSSWITCH}")))
}

/// The words after `hosts:` in the text of an `nsswitch.conf`.
pub fn sources_of_hosts(nsswitch: &str) -> Vec<&str> {
    let after_key = |line| str::trim_start(line).strip_prefix("hosts")?.trim_start().strip_prefix(':');
    nsswitch.lines().filter_map(after_key).flat_map(words_of).collect()
}

/// The routed names that the text of a hosts file sends somewhere other than through the target.
pub fn diverted_names<'a>(hosts: &'a str, routes: &Routes) -> Vec<&'a str> {
    let mut diverted = Vec::new();
    for line in hosts.lines() {
        let mut words = words_of(line);
        let Some(Ok(address)) = words.next().map(str::parse) else { continue };
        if !is_routed(routes, address) {
            diverted.extend(words.filter(|name| is_routed_name(routes, name)));
        }
    }
    diverted
}

/// The words of a line of one of these files, up to any comment.
pub fn words_of(line: &str) -> impl Iterator<Item = &str> {
    line.split('#').next().unwrap_or_default().split_whitespace()
}

/// The text of a file, of which a missing one has none.
pub fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
}
