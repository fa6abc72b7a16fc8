//! One tunnel's hold on a namespace: its table of rules, and the sockets that those lead to.
//!
//! A namespace may have several tunnels, in several processes. Each takes a slot, which gives it a table, a block of
//! made-up addresses, and a turn. A DNS query goes from one to the next until one answers it.

use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::warn;

use super::dns::DnsServer;
use super::made_up::AddressBlock;
use super::name_service::{self, HOSTS, Resolver};
use super::reach::Reach;
use super::rules::Rules;
use super::sockets::{NamespaceListener, Origin};
use super::zone::Zone;
use super::{TransparentFront, TransparentSpec, is_routed, query_filter};
use crate::base::failure::{Failure, Kind};
use crate::base::os::netns::{Namespace, Table, Tag};
use crate::base::scope::Scope;
use crate::tunnel::local::forward::ForwardKind;
use crate::tunnel::local::router::{Pattern, Routes};
use crate::tunnel::{Dialer, Forward, Listener, LocalAddress, TunnelSpec};

const TABLE_PREFIX: &str = "ssm-tunnel-";
/// How often, and how far apart, to try for routes that another tunnel has. One that was just killed keeps them a moment.
const OVERLAP_ATTEMPTS: u32 = 20;
const OVERLAP_PAUSE: Duration = Duration::from_millis(30);

/// A transparent front whose rules are in force, and that is not yet served.
pub struct Interception {
    spec: TransparentSpec,
    zone: Arc<Zone>,
    listener: NamespaceListener,
    dns: DnsServer,
    reach: Weak<Reach>,
    /// The token that is cancelled when the rules have gone.
    ended: CancellationToken,
}

/// What a tunnel has added to a namespace. A connection needs it to the last packet, to have its addresses rewritten.
struct Footprint {
    /// This goes first, so that whoever takes the slot next doesn't count on its routes.
    _reach: Arc<Reach>,
    _table: Table,
    _ended: DropGuard,
}

impl Interception {
    /// Intercepts the traffic of every program in this process's namespace.
    pub fn of_whole_network(spec: &TransparentSpec) -> Result<Self, Failure> {
        let interception = Self::install(Arc::new(whole_network_for(spec)?), 0, spec)?;
        let made_up = SocketAddr::new(interception.zone.block.networks()[0].addr(), 1);
        interception.listener.probe(made_up).map_err(|error| {
            Kind::Bind.because(format!("this machine's firewall stops redirected connections: {error}")).hint(
                "have it track connections on loopback, and accept output that was redirected (ct status dnat); or use \
                 `exec --transparent`",
            )
        })?;
        for name in name_service::diverted_names(&name_service::read(HOSTS), &spec.routes) {
            warn!("{HOSTS} has an address for {name}, so programs will go there, and not through the target");
        }
        Ok(interception)
    }

    /// Checks that this process may intercept its whole network, and changes nothing.
    pub fn check_whole_network(spec: &TransparentSpec) -> Result<(), Failure> {
        whole_network_for(spec)?;
        Resolver::read().check(&spec.routes)
    }

    /// Intercepts the traffic of a namespace that is inside `depth` enclosures.
    pub(super) fn install(
        namespace: Arc<Namespace>,
        depth: u8,
        spec: &TransparentSpec,
    ) -> Result<Self, Failure> {
        let resolver = Resolver::read();
        resolver.check(&spec.routes)?;
        let (slot, table) = wait_for_slot(&namespace, &spec.routes)?;
        let block = AddressBlock { depth, slot };
        let ranges = spec.routes.networks();
        let reach = Arc::new(Reach::provide(&namespace, block, &ranges)?);
        let zone = Arc::new(Zone::new(spec.routes.clone(), block, reach.has_ipv6));

        let origin = Origin::Within(namespace.clone(), Tag(slot));
        let dns = DnsServer::bind(&namespace, Some(zone.clone()), origin).map_err(Namespace::explain)?;
        let mut listener = NamespaceListener::for_redirected(&namespace).map_err(Namespace::explain)?;
        let mut peers = namespace.peers().map_err(Namespace::explain)?;
        peers.retain(|&peer| is_routed(&spec.routes, peer));
        // An enclosure's queries are all relayed anyway. With a routed search domain, the zone must see every answer.
        let takes_all = depth > 0 || resolver.routed_search_domain(&spec.routes).is_some();
        let queries = if takes_all { None } else { Some(query_filter::conditions(&spec.routes, block)) };
        let rules = Rules {
            block,
            ranges,
            peers,
            dns_servers: resolver.servers,
            queries,
            listener: &listener,
            dns: &dns,
        };
        rules.install(&table).map_err(Namespace::explain)?;

        let ended = CancellationToken::new();
        listener.kept_alive =
            Arc::new(Footprint { _table: table, _reach: reach.clone(), _ended: ended.clone().drop_guard() });
        Ok(Self { spec: spec.clone(), zone, listener, dns, reach: Arc::downgrade(&reach), ended })
    }

    /// Starts to answer queries and to accept connections.
    pub(in crate::tunnel) fn serve(
        self,
        tunnel: &TunnelSpec,
        dialer: Arc<Dialer>,
        scope: &Scope,
    ) -> Arc<Forward> {
        let Self { spec, zone, listener, dns, reach, ended } = self;
        scope.spawn(Reach::give_way(reach));
        scope.spawn(async move {
            ended.run_until_cancelled(dns.run()).await;
        });
        Forward::serve(Listener::new(LocalAddress::Transparent, listener), scope, |traffic, failures| {
            let front = TransparentFront::new(zone, spec, tunnel, dialer, traffic, failures, scope);
            ForwardKind::Transparent(front.into())
        })
    }
}

/// This process's namespace, if these routes may be put in force for all of it.
fn whole_network_for(spec: &TransparentSpec) -> Result<Namespace, Failure> {
    let namespace = Namespace::ours()?;
    name_service::check_no_multicast(&spec.routes)?;
    Ok(namespace)
}

fn wait_for_slot(namespace: &Namespace, routes: &Routes) -> Result<(u8, Table), Failure> {
    for _ in 1..OVERLAP_ATTEMPTS {
        if let Ok(taken) = take_slot(namespace, routes) {
            return Ok(taken);
        }
        // Of two that start together, one must get through.
        std::thread::sleep(OVERLAP_PAUSE.mul_f32(fastrand::f32()));
    }
    take_slot(namespace, routes)
}

/// Takes the first free slot. Fails if another tunnel routes any of the same hosts, since which of the two carried a
/// connection would then depend on which had started first.
fn take_slot(namespace: &Namespace, routes: &Routes) -> Result<(u8, Table), Failure> {
    let labels: Vec<_> = routes.0.iter().map(Pattern::to_string).collect();
    for slot in 0..AddressBlock::SLOTS {
        let name = format!("{TABLE_PREFIX}{slot}");
        let Some(table) = namespace.create_table(&name, &labels).map_err(Namespace::explain)? else {
            continue;
        };
        for (other, label) in namespace.labels().map_err(Namespace::explain)? {
            if other.starts_with(TABLE_PREFIX) && other != name {
                refuse_overlap(routes, &label)?;
            }
        }
        return Ok((slot, table));
    }
    Err(Kind::Bind
        .because(format!(
            "there are {} transparent tunnels here already, which is the most",
            AddressBlock::SLOTS
        ))
        .hint("give one tunnel several routes"))
}

fn refuse_overlap(routes: &Routes, label: &str) -> Result<(), Failure> {
    let Ok(theirs) = Pattern::parse(label) else { return Ok(()) };
    let Some(ours) = routes.0.iter().find(|ours| ours.overlaps(&theirs)) else { return Ok(()) };
    Err(Kind::Bind
        .because(format!("can't route {ours}, because another transparent tunnel routes {theirs}"))
        .hint("stop that tunnel, or give each its own hosts; separate runs of `exec` can share hosts"))
}
