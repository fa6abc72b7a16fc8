//! Relays an enclosed command's other connections and queries to where they would have gone.
//!
//! A connection is held at its first packet while we dial its destination. So the command sees it open only if it did.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio::time::sleep;

use super::STAYS_INSIDE;
use super::inbound::OpenedPorts;
use crate::base::failure::Kind;
use crate::base::os::netns::{Action, Flow, Match, Namespace, Rule, Stage, Syn, SynGate, Tag, Transport};
use crate::base::scope::Scope;
use crate::tunnel::local::accept::Acceptor;
use crate::tunnel::local::connection::Connection;
use crate::tunnel::local::descriptors::{self, Descriptors};
use crate::tunnel::local::failures::{Failures, Hangup};
use crate::tunnel::local::relay::Relayed;
use crate::tunnel::local::router::direct;
use crate::tunnel::local::transparent::LOOPBACK;
use crate::tunnel::local::transparent::dns::{self, DnsServer};
use crate::tunnel::local::transparent::made_up::AddressBlock;
use crate::tunnel::local::transparent::sockets::{NamespaceListener, Origin, forgotten_destination};
use crate::tunnel::{Listener, LocalAddress, Traffic};

/// The tag of a SYN whose destination has answered us.
const DIALLED: Tag = Tag(STAYS_INSIDE.0 + 1);
/// How long a dialled socket is kept for its client, which may have given up.
const CLAIM_TIME: Duration = Duration::from_secs(10);
/// How often to ask whether the client of a dial is still waiting for it.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// The silence after which a server is probed. The command's own probes, if it asked for any, reach only us.
const KEEPALIVE_TIME: Duration = Duration::from_secs(60);

/// The way out of an enclosure, with its rules in force.
pub struct Outbound {
    dials: Arc<Dials>,
    listener: NamespaceListener,
    dns: DnsServer,
}

/// The connections that the command has begun, and that we have yet to accept.
struct Dials {
    namespace: Arc<Namespace>,
    depth: u8,
    /// The enclosure's addresses, besides those of loopback.
    own_addresses: Vec<IpAddr>,
    /// The ports outside that only lead back in.
    opened: OpenedPorts,
    gate: SynGate,
    /// Each one's socket outside, once that has connected.
    sockets: Mutex<HashMap<Flow, Option<Dialled>>>,
}

/// A socket outside, with the descriptors of its whole connection.
struct Dialled {
    socket: TcpStream,
    descriptors: Option<Descriptors>,
}

impl Outbound {
    pub fn install(
        namespace: &Arc<Namespace>,
        depth: u8,
        own_addresses: Vec<IpAddr>,
        opened: OpenedPorts,
    ) -> io::Result<Self> {
        let table = namespace.create_table("enclosure", &[])?.ok_or(io::ErrorKind::PermissionDenied)?;
        let gate = namespace.open_gate()?;
        let dns = DnsServer::bind(namespace, None, Origin::Outside)?;
        let mut listener = NamespaceListener::for_redirected(namespace)?;

        let mut rules = vec![Rule::accept(Match::AlreadyOpen), Rule::accept(Match::Tagged(STAYS_INSIDE))];
        rules.extend(listener.rules(&[Match::Tagged(DIALLED)]));
        rules.extend(dns.udp_rules());
        rules.extend(dns.tcp_rules(&[]));
        rules.push(Rule::new([Match::Is(Transport::Tcp)], Action::Hold));
        rules.extend(LOOPBACK.map(Match::To).map(Rule::accept));
        rules.extend(own_addresses.iter().map(|&address| Rule::accept(Match::To(address.into()))));
        // Loopback would otherwise answer for every host, as to a ping. This way the sender gets an error.
        rules.push(Rule::new([], Action::Drop));
        // It comes after every tunnel, and takes what they have left.
        table.install(Stage::Redirection, AddressBlock::SLOTS, &rules)?;
        table.install(Stage::Tracking, AddressBlock::SLOTS, &dns.tracking_rules(None))?;

        listener.kept_alive = Arc::new(table);
        let dials = Dials {
            namespace: namespace.clone(),
            depth,
            own_addresses,
            opened,
            gate,
            sockets: Mutex::default(),
        };
        Ok(Self { dials: Arc::new(dials), listener, dns })
    }

    /// Relays until the scope drains. Nothing new gets out after that, since the tunnels' rules may have gone.
    pub fn serve(self, scope: &Scope) {
        let Self { dials, listener, dns } = self;
        let admitting = dials.clone().admit(scope.clone());
        let draining = scope.draining().clone();
        scope.spawn(async move {
            let _reserved = descriptors::reserve(dns::DESCRIPTORS);
            draining.run_until_cancelled(async { tokio::join!(admitting, dns.run()) }).await;
        });
        // Each connection's descriptors were set aside when it was dialled.
        let acceptor = Acceptor::new(Listener::new(LocalAddress::Transparent, listener), 0);
        scope.spawn_delivery("the hosts that are not routed".into(), dials.accept(acceptor, scope.clone()));
    }
}

impl Dials {
    /// Decides the fate of each SYN.
    async fn admit(self: Arc<Self>, scope: Scope) {
        loop {
            let syn = self.gate.next().await;
            let destination = syn.flow.server.ip();
            let is_own = destination.is_loopback() || self.own_addresses.contains(&destination);
            if is_own && self.namespace.has_server_for(syn.flow) {
                self.gate.release(&syn, STAYS_INSIDE);
            } else if self.is_made_up_here(destination) || self.opened.include(syn.flow.server) {
                self.gate.refuse(&syn, STAYS_INSIDE);
            } else if self.begin(syn.flow) {
                scope.spawn(self.clone().dial(syn));
            }
        }
    }

    /// Whether an address is a made-up one that no tunnel outside could have given out.
    fn is_made_up_here(&self, address: IpAddr) -> bool {
        AddressBlock::containing(address).is_some_and(|block| block.depth >= self.depth)
    }

    /// Notes a connection, and returns whether it is new. A client repeats its SYN while it waits.
    fn begin(&self, flow: Flow) -> bool {
        let mut sockets = self.sockets.lock();
        let is_new = !sockets.contains_key(&flow);
        sockets.entry(flow).or_default();
        is_new
    }

    async fn dial(self: Arc<Self>, syn: Syn) {
        let abandoned = async {
            sleep(CHECK_INTERVAL).await;
            while self.namespace.is_connecting(syn.flow) {
                sleep(CHECK_INTERVAL).await;
            }
        };
        let dialled = tokio::select! {
            biased;
            dialled = Dialled::connect(syn.flow) => dialled.ok(),
            () = abandoned => None,
        };
        match dialled {
            Some(dialled) => {
                self.sockets.lock().insert(syn.flow, Some(dialled));
                self.gate.release(&syn, DIALLED);
                sleep(CLAIM_TIME).await;
            }
            None => self.gate.refuse(&syn, STAYS_INSIDE),
        }
        self.sockets.lock().remove(&syn.flow);
    }

    /// Returns once the scope is draining, and the last connection has ended.
    async fn accept(self: Arc<Self>, mut acceptor: Acceptor, scope: Scope) {
        let traffic = Arc::<Traffic>::default();
        while let Some(accepted) = acceptor.next(scope.draining()).await {
            let counted = traffic.count_connection();
            let carrying = self.clone().carry(accepted.connection, scope.clone());
            scope.spawn(async move {
                carrying.await;
                drop(counted);
            });
        }
        drop(acceptor);
        traffic.all_closed().await;
    }

    async fn carry(self: Arc<Self>, mut connection: Box<dyn Connection>, scope: Scope) {
        let relayed = self.relay(&mut *connection, &scope).await;
        let failures = Failures::new(LocalAddress::Transparent, Arc::default(), scope);
        if failures.record(relayed) == Hangup::Close {
            connection.close();
        }
    }

    async fn relay(&self, connection: &mut dyn Connection, scope: &Scope) -> Relayed {
        let (Some(client), Some(server)) = (connection.client_address(), connection.local_address()) else {
            return Relayed::InputLost(forgotten_destination());
        };
        let flow = Flow { client, server };
        let claimed = self.sockets.lock().remove(&flow).flatten();
        // The kernel may take a new connection for an old one that had the same ends, and so not hold it.
        let dialled = match claimed {
            Some(dialled) => Ok(dialled),
            None => Dialled::connect(flow).await,
        };
        match dialled {
            Ok(Dialled { socket, descriptors: _held }) => {
                let (reader, writer) = connection.split();
                direct::relay(reader, writer, socket, scope.draining()).await
            }
            Err(error) => {
                Relayed::InputLost(Kind::Destination.because(format!("can't reach {server}: {error}")))
            }
        }
    }
}

impl Dialled {
    async fn connect(flow: Flow) -> io::Result<Self> {
        let warn =
            || tracing::warn!("new connections have to wait: too many open files\nhint: raise `ulimit -n`");
        let descriptors = descriptors::acquire(2, warn).await;
        let socket = Origin::Outside.connect_tcp(flow.server).await?;
        SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE_TIME))?;
        Ok(Self { socket, descriptors })
    }
}
