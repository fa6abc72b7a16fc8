//! Real host names: a front that takes the connections which programs make to routed hosts, with no setting of theirs.
//!
//! Rules in the kernel send those connections to our listener, and DNS queries to our server. That answers a routed
//! name with a made-up address, which stands for the name when a client connects, so the target does the real look-up.
//! The rules are either in this process's own network namespace, or in an [`Enclosure`] that is made for one command.

mod dns;
mod enclosure;
mod interception;
mod made_up;
mod name_service;
mod query_filter;
mod reach;
mod rules;
mod sockets;
mod zone;

use std::future::ready;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, LazyLock};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::time::sleep;

use super::connection::Connection;
use super::failures::{Failures, Hangup};
use super::half_close::{FIRST_CHECK, MAX_CHECK_INTERVAL};
use super::relay::{Relay, Relayed};
use super::router::{ClientHalves, Pattern, Router, RouterSpec, Routes};
use crate::base::failure::{Failure, Kind};
use crate::base::scope::Scope;
use crate::tunnel::transport::target_stream::TargetStream;
use crate::tunnel::{Destination, Dialer, Route, Traffic, TunnelSpec};
pub use enclosure::Enclosure;
pub use interception::Interception;
pub use made_up::AddressBlock;
use zone::Zone;

const LOOPBACK: [IpNet; 2] = [
    IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(127, 0, 0, 0)), 8),
    IpNet::new_assert(IpAddr::V6(Ipv6Addr::LOCALHOST), 128),
];

/// The addresses that mean this machine or its own link, which no route takes away. They include the metadata services.
static NEVER_ROUTED: LazyLock<[IpNet; 8]> = LazyLock::new(|| {
    let ipv4 = ["127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "255.255.255.255/32"];
    let ipv6 = ["::1/128", "fe80::/10", "ff00::/8", "fd00:ec2::/64"];
    let all = [ipv4, ipv6].concat();
    std::array::from_fn(|index| all[index].parse().expect("it is a range"))
});

/// A transparent front as plain data.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TransparentSpec {
    pub routes: Routes,
    pub max_sessions: usize,
}

/// The state that a transparent front's connections share.
pub struct TransparentFront {
    pub router: Router,
    zone: Arc<Zone>,
    failures: Arc<Failures>,
    scope: Scope,
}

impl TransparentSpec {
    pub fn new(routes: Routes, max_sessions: usize) -> Result<Self, Failure> {
        if routes.0.is_empty() {
            return Err(Kind::Usage
                .because("--transparent needs to know which hosts are behind the target")
                .hint("say which, as in --route '*.corp.internal' --route 10.0.0.0/16"));
        }
        if let Some(pattern) = routes.0.iter().find(|pattern| is_local(pattern)) {
            return Err(Kind::Usage
                .because(format!("--transparent can't route {pattern}, which stays this machine's own"))
                .hint("forward a port of the target itself with -L"));
        }
        Ok(Self { routes, max_sessions })
    }
}

fn is_local(pattern: &Pattern) -> bool {
    match pattern {
        Pattern::Network(network) => NEVER_ROUTED.iter().any(|local| local.contains(network)),
        Pattern::Name(name) | Pattern::Below(name) => Destination::is_localhost(name),
    }
}

/// Whether connections to an address go through the target.
fn is_routed(routes: &Routes, address: IpAddr) -> bool {
    routes.include(&address.to_string()) && !NEVER_ROUTED.iter().any(|local| local.contains(&address))
}

/// Whether a name is looked up by the target. This machine's own is not, since programs bind to its address.
fn is_routed_name(routes: &Routes, name: &str) -> bool {
    routes.include_name(name) && !name.eq_ignore_ascii_case(&name_service::HOST_NAME)
}

impl TransparentFront {
    fn new(
        zone: Arc<Zone>,
        spec: TransparentSpec,
        tunnel: &TunnelSpec,
        dialer: Arc<Dialer>,
        traffic: &Arc<Traffic>,
        failures: &Arc<Failures>,
        scope: &Scope,
    ) -> Self {
        let router_spec = RouterSpec::new(tunnel, spec.routes, spec.max_sessions);
        let router = Router::new(router_spec, dialer, traffic);
        Self { router, zone, failures: failures.clone(), scope: scope.clone() }
    }

    /// The descriptors to set aside for the sessions and for DNS, and the most that each connection takes.
    pub(in crate::tunnel) fn descriptors(&self) -> (usize, u32) {
        (self.router.session_descriptors() + dns::DESCRIPTORS, 2)
    }

    /// Serves a client to its end.
    pub(in crate::tunnel) async fn serve(&self, connection: &mut dyn Connection) -> Hangup {
        let Some(address) = connection.local_address() else {
            return self.failures.record(Relayed::InputLost(sockets::forgotten_destination()));
        };
        let kind = connection.kind();
        let (mut reader, mut writer) = connection.split();
        let client = ClientHalves { reader: &mut reader, writer: &mut writer, kind };
        let relayed = match self.zone.host_at(address.ip()) {
            Some(host) => {
                let destination = Destination { host: Some(host), port: address.port() };
                self.router.carry(destination, client, self.scope.draining()).await
            }
            None => self.refuse_stale(address, client).await,
        };
        drop((reader, writer));
        match self.failures.record(relayed) {
            Hangup::Close => self.send_last_output(connection).await,
            Hangup::Reset => Hangup::Reset,
        }
    }

    /// Waits for a slow client to make room for the end of its reply. Once our rules have gone, neither that nor a reset
    /// could reach it, and it would wait for ever.
    async fn send_last_output(&self, connection: &mut dyn Connection) -> Hangup {
        let _ = connection.split().1.shutdown().await;
        let mut interval = FIRST_CHECK;
        while connection.has_unsent_output() {
            if self.scope.draining().is_cancelled() {
                return Hangup::Reset;
            }
            self.scope.draining().run_until_cancelled(sleep(interval)).await;
            interval = (interval * 2).min(MAX_CHECK_INTERVAL);
        }
        Hangup::Close
    }

    /// Turns away the client of a made-up address that stands for no name. A relay judges whether that lost its input.
    async fn refuse_stale(&self, address: SocketAddr, client: ClientHalves<'_>) -> Relayed {
        let failure = Kind::Destination
            .because(format!("{} is a made-up address that this tunnel has not given out", address.ip()))
            .hint("its client may have kept it from an earlier run; have it look the name up again");
        let destination = Destination { host: Some(address.ip().to_string()), port: address.port() };
        let route = Route { target: self.router.target().clone(), destination };
        let relay = Relay { route: &route, client: client.kind, stop: self.scope.draining() };
        relay
            .run::<TargetStream>((client.reader, client.writer), ready(Err::<&TargetStream, _>(failure)))
            .await
    }
}
