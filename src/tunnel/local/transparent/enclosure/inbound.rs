//! Opens the ports that an enclosed command listens on to the rest of this machine, as a dev server or a login needs.
//!
//! They are opened on loopback only. A relayed client seems to be local, so one from another machine would get the
//! trust that a server gives to localhost.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;
use tokio_util::sync::DropGuard;
use tracing::{debug, warn};

use super::STAYS_INSIDE;
use crate::base::backoff::ACCEPT_PAUSE;
use crate::base::os;
use crate::base::os::netns::{Listening, Namespace};
use crate::base::scope::Scope;
use crate::tunnel::local::connection::Connection;
use crate::tunnel::local::descriptors;
use crate::tunnel::local::failures::{Failures, Hangup};
use crate::tunnel::local::listener::BACKLOG;
use crate::tunnel::local::router::direct;
use crate::tunnel::local::transparent::sockets::{NamespaceConnection, Origin};
use crate::tunnel::{Bind, LocalAddress};

/// The pause between looks at the command's sockets. The kernel announces no new listener.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

/// The way into an enclosure.
pub struct Inbound {
    namespace: Arc<Namespace>,
    /// The sockets that were listening before the command started, which are ours.
    ours: Vec<Listening>,
    opened: OpenedPorts,
}

/// The addresses that the command listens on. Each has the guard that closes it outside, unless another program has it there.
#[derive(Clone, Default)]
pub struct OpenedPorts(Arc<Mutex<HashMap<SocketAddr, Option<DropGuard>>>>);

impl OpenedPorts {
    /// Whether we listen on an address outside, as we do for a moment after the command has closed it.
    pub fn include(&self, address: SocketAddr) -> bool {
        matches!(self.0.lock().get(&address), Some(Some(_)))
    }
}

impl Inbound {
    pub fn new(namespace: &Arc<Namespace>, opened: OpenedPorts) -> io::Result<Self> {
        Ok(Self { namespace: namespace.clone(), ours: namespace.listening_sockets()?, opened })
    }

    /// Follows the command's listeners until the scope drains.
    pub fn serve(self, scope: &Scope) {
        let own_scope = scope.clone();
        scope.spawn(async move {
            while own_scope.draining().run_until_cancelled(sleep(LOOK_INTERVAL)).await.is_some() {
                self.update(&own_scope);
            }
        });
    }

    fn update(&self, scope: &Scope) {
        let Ok(mut sockets) = self.namespace.listening_sockets() else { return };
        sockets.retain(|socket| !self.ours.contains(socket));
        let addresses: Vec<_> = sockets.into_iter().flat_map(loopback_addresses).collect();
        let mut opened = self.opened.0.lock();
        opened.retain(|address, _| addresses.contains(address));
        for address in addresses {
            opened.entry(address).or_insert_with(|| open(&self.namespace, address, scope));
        }
    }
}

/// The loopback addresses at which a socket takes connections.
fn loopback_addresses(Listening { address, is_dual_stack }: Listening) -> Vec<SocketAddr> {
    let ipv4 = SocketAddr::from((Ipv4Addr::LOCALHOST, address.port()));
    let ipv6 = SocketAddr::from((Ipv6Addr::LOCALHOST, address.port()));
    match address.ip() {
        ip if ip.is_loopback() => vec![address],
        ip if !ip.is_unspecified() => Vec::new(),
        ip if ip.is_ipv4() => vec![ipv4],
        _ if is_dual_stack => vec![ipv4, ipv6],
        _ => vec![ipv6],
    }
}

/// Listens on an address outside, until the guard is dropped.
fn open(namespace: &Arc<Namespace>, address: SocketAddr, scope: &Scope) -> Option<DropGuard> {
    let warn = |error: &io::Error| {
        warn!("the command listens on {address}, but other programs can't reach it there: {error}")
    };
    let listener = os::listen(address, BACKLOG).inspect_err(warn).ok()?;
    let accepting = accept(listener, namespace.clone(), address, scope.clone());
    let closed = scope.draining().child_token();
    scope.spawn(closed.clone().run_until_cancelled_owned(accepting).map(drop));
    Some(closed.drop_guard())
}

async fn accept(listener: TcpListener, namespace: Arc<Namespace>, address: SocketAddr, scope: Scope) {
    loop {
        let Ok((outside, _)) = listener.accept().await else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let held = descriptors::acquire(2, || {}).await;
        let carrying = carry(outside, namespace.clone(), address, scope.clone());
        scope.spawn_delivery(format!("a client of {address}"), async move {
            if let Err(error) = carrying.await {
                debug!("reset a connection to the command's {address}: {error}");
            }
            drop(held);
        });
    }
}

async fn carry(
    outside: TcpStream,
    namespace: Arc<Namespace>,
    address: SocketAddr,
    scope: Scope,
) -> io::Result<()> {
    outside.set_nodelay(true)?;
    SockRef::from(&outside).set_linger(Some(Duration::ZERO))?;
    let socket = Origin::Within(namespace.clone(), STAYS_INSIDE).connect_tcp(address).await?;
    let mut inside = Box::new(NamespaceConnection::dialled(&namespace, socket)?);
    let (reader, writer) = inside.split();
    let relayed = direct::relay_for_server(reader, writer, outside, scope.draining()).await;
    let local = LocalAddress::Tcp(Bind::Address(address.ip()), address.port());
    if Failures::new(local, Arc::default(), scope).record(relayed) == Hangup::Close {
        inside.close();
    }
    Ok(())
}
