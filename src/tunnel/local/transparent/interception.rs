//! One tunnel's hold on a namespace: its table of rules, and the sockets that those lead to.
//!
//! A namespace may have several tunnels, in several processes. Each takes a slot, which gives it a table, a block of
//! made-up addresses, and a turn. A DNS query goes from one to the next until one answers it.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::warn;

use super::dns::DnsServer;
use super::made_up::AddressBlock;
use super::name_service::{self, HOSTS, Resolver};
use super::reach::Reach;
use super::sockets::{NamespaceListener, Origin};
use super::zone::Zone;
use super::{NEVER_ROUTED, TransparentFront, TransparentSpec, is_routed};
use crate::base::failure::{Failure, Kind};
use crate::base::os::netns::{Action, Match, Namespace, Rule, Table, Tag};
use crate::base::scope::Scope;
use crate::tunnel::local::forward::ForwardKind;
use crate::tunnel::local::router::{Pattern, Routes};
use crate::tunnel::{Dialer, Forward, Listener, LocalAddress, TunnelSpec};

const TABLE_PREFIX: &str = "ssm-tunnel-";
/// The priority of the first slot's rules. Every slot's come before Docker's and iptables' own, which are at -100.
const FIRST_PRIORITY: i32 = -120;
/// The priority of an enclosure's rules, which take what no tunnel has.
pub(super) const LAST_PRIORITY: i32 = FIRST_PRIORITY + AddressBlock::SLOTS as i32;

/// A transparent front whose rules are in force, and that is not yet served.
pub struct Interception {
    spec: TransparentSpec,
    zone: Arc<Zone>,
    listener: NamespaceListener,
    dns: DnsServer,
    /// The token that is cancelled when the rules have gone.
    ended: CancellationToken,
}

/// What a tunnel has added to a namespace. A connection needs it to the last packet, to have its addresses rewritten.
struct Footprint {
    _table: Table,
    _reach: Reach,
    _ended: DropGuard,
}

impl Interception {
    /// Intercepts the traffic of every program in this process's namespace.
    pub fn of_whole_network(spec: &TransparentSpec) -> Result<Self, Failure> {
        let interception = Self::install(Arc::new(Namespace::ours()?), 0, spec)?;
        for name in name_service::diverted_names(&name_service::read(HOSTS), &spec.routes) {
            warn!("{HOSTS} has an address for {name}, so programs will go there, and not through the target");
        }
        Ok(interception)
    }

    /// Checks that this process may intercept its whole network, and changes nothing.
    pub fn check_whole_network(spec: &TransparentSpec) -> Result<(), Failure> {
        Namespace::ours()?;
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
        let (slot, table) = take_slot(&namespace, &spec.routes)?;
        let block = AddressBlock { depth, slot };
        let ranges = spec.routes.networks();
        let reach = Reach::provide(&namespace, block, &ranges)?;
        let zone = Arc::new(Zone::new(spec.routes.clone(), block, reach.has_ipv6));

        let origin = Origin::Within(namespace.clone(), Tag(slot));
        let dns = DnsServer::bind(&namespace, Some(zone.clone()), origin).map_err(Namespace::explain)?;
        let mut listener = NamespaceListener::for_redirected(&namespace).map_err(Namespace::explain)?;
        let mut peers = namespace.peers().map_err(Namespace::explain)?;
        peers.retain(|&peer| is_routed(&spec.routes, peer));
        let rules = rules(block, &ranges, &peers, &resolver, &listener, &dns);
        table.install(FIRST_PRIORITY + i32::from(slot), &rules).map_err(Namespace::explain)?;

        let ended = CancellationToken::new();
        listener.kept_alive =
            Arc::new(Footprint { _table: table, _reach: reach, _ended: ended.clone().drop_guard() });
        Ok(Self { spec: spec.clone(), zone, listener, dns, ended })
    }

    /// Starts to answer queries and to accept connections.
    pub(in crate::tunnel) fn serve(
        self,
        tunnel: &TunnelSpec,
        dialer: Arc<Dialer>,
        scope: &Scope,
    ) -> Arc<Forward> {
        let Self { spec, zone, listener, dns, ended } = self;
        scope.spawn(async move {
            ended.run_until_cancelled(dns.run()).await;
        });
        Forward::serve(Listener::new(LocalAddress::Transparent, listener), scope, |traffic, failures| {
            let front = TransparentFront::new(zone, spec, tunnel, dialer, traffic, failures, scope);
            ForwardKind::Transparent(front.into())
        })
    }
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

/// A tunnel's rules, of which the first that matches decides. `peers` are the routed addresses that the namespace is
/// connected to already.
fn rules(
    block: AddressBlock,
    ranges: &[IpNet],
    peers: &BTreeSet<IpAddr>,
    resolver: &Resolver,
    listener: &NamespaceListener,
    dns: &DnsServer,
) -> Vec<Rule> {
    // UDP and ping can't go through the target, and must not go anywhere else.
    let take = |network| {
        [listener.rules(&[Match::To(network)]), vec![Rule::new([Match::To(network)], Action::Drop)]]
    };
    let leave = |when| Rule::new([when], Action::Accept);
    let mut rules = Vec::new();

    // Nothing at all gets out to a made-up address.
    rules.extend(block.networks().into_iter().flat_map(take).flatten());
    // Those connections go on. Any other that the kernel doesn't know was ours, and must not now be sent out.
    rules.extend(
        peers.iter().map(|&peer| Rule::new([Match::AlreadyOpen, Match::To(peer.into())], Action::Accept)),
    );
    rules.push(leave(Match::Tagged(Tag::OWN_TRAFFIC)));
    // These are the queries that this tunnel, or one after it, has passed on.
    rules.extend((block.slot..AddressBlock::SLOTS).map(|slot| leave(Match::Tagged(Tag(slot)))));

    // Port 53 of a routed host is a port like any other for TCP, unless this machine's resolver uses that host.
    rules.extend(dns.udp_rules());
    for local in resolver.servers.iter().map(|&server| server.into()).chain(*NEVER_ROUTED) {
        rules.extend(dns.tcp_rules(&[Match::To(local)]));
    }
    rules.extend(NEVER_ROUTED.map(|network| leave(Match::To(network))));
    rules.extend(ranges.iter().copied().flat_map(take).flatten());
    rules.extend(dns.tcp_rules(&[]));
    rules
}
