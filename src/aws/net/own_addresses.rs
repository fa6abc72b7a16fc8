//! The addresses that this process listens on, or is about to.
//!
//! The manual suggests putting a proxy's address in `HTTPS_PROXY`, where our next run finds it. A tunnel can't be its
//! own way to AWS, so a proxy at one of these is passed over.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr, UdpSocket};

use parking_lot::Mutex;

use super::{Server, tcp};

static OWN: Mutex<BTreeSet<SocketAddr>> = Mutex::new(BTreeSet::new());

pub fn add(address: SocketAddr) {
    if address.port() != 0 {
        OWN.lock().insert(address);
    }
}

pub fn all() -> Vec<SocketAddr> {
    OWN.lock().iter().copied().collect()
}

/// Whether a connection to `server` could reach this process. Its name is looked up only if its port is ours.
pub(super) async fn include(server: &Server) -> bool {
    let mut own = all();
    own.retain(|address| address.port() == server.port);
    if own.is_empty() {
        return false;
    }
    let dialled = tcp::resolve(server).await.unwrap_or_default();
    dialled.iter().any(|dialled| own.iter().any(|own| reaches(dialled.ip().to_canonical(), own.ip())))
}

fn reaches(dialled: IpAddr, listening: IpAddr) -> bool {
    if listening.is_unspecified() {
        // IPv6's wildcard may take IPv4 too. Only this machine's own addresses can be bound.
        return (listening.is_ipv6() || dialled.is_ipv4()) && UdpSocket::bind((dialled, 0)).is_ok();
    }
    // Dialling the wildcard reaches loopback.
    dialled == listening || (dialled.is_unspecified() && listening.is_loopback())
}
