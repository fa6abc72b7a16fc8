//! The one way to start a tunnel: bind, serve, and wait until it is ready. The types hold callers to that order, so
//! that a port in use never costs a session.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};

use super::{Bind, Dialer, Forward, Listener, LocalAddress, TunnelSpec};
use crate::aws::Aws;
use crate::failure::Failure;
use crate::os;
use crate::scope::Scope;

/// The ports that follow from a seed. They are below those that systems hand to outgoing connections, so that none of
/// those takes ours between two processes.
const SEEDED_PORTS: Range<u16> = 20_000..32_000;
const SEEDED_ATTEMPTS: usize = 32;

/// A tunnel that has its local addresses, and has asked nothing of AWS.
pub struct BoundTunnel {
    pub spec: TunnelSpec,
    /// A listener for each of the spec's forwards.
    pub listeners: Vec<Listener>,
}

/// A handle to a tunnel that accepts connections. The tunnel lasts as long as its scope.
pub struct Tunnel {
    spec: TunnelSpec,
    scope: Scope,
    pub forwards: Vec<Arc<Forward>>,
}

impl TunnelSpec {
    pub fn bind(self) -> Result<BoundTunnel, Failure> {
        self.bind_with_hints(|_| None)
    }

    /// Binds the forwards. `hint_for` may know more about a port that can't be bound.
    pub fn bind_with_hints(self, hint_for: impl Fn(u16) -> Option<String>) -> Result<BoundTunnel, Failure> {
        os::raise_open_file_limit();
        let bind = |address: &LocalAddress| {
            let seeded = self.port_seed.filter(|_| *address == LocalAddress::Tcp(Bind::Loopback, 0));
            seeded.and_then(bind_seeded).map_or_else(|| Listener::bind(address), Ok).map_err(|failure| {
                let hint = address.tcp().and_then(|it| hint_for(it.port()).or(self.port_hint.clone()));
                Failure { hint: hint.or(failure.hint), ..failure }
            })
        };
        let listeners = self.forwards.iter().map(|forward| bind(&forward.local)).collect::<Result<_, _>>()?;
        Ok(BoundTunnel { spec: self, listeners })
    }
}

fn bind_seeded(seed: u64) -> Option<Listener> {
    let mut ports = fastrand::Rng::with_seed(seed);
    (0..SEEDED_ATTEMPTS)
        .find_map(|_| Listener::bind(&LocalAddress::Tcp(Bind::Loopback, ports.u16(SEEDED_PORTS))).ok())
}

impl BoundTunnel {
    /// Starts to accept connections. No session starts until one is needed.
    pub fn serve(self, aws: &Aws, scope: &Scope) -> Tunnel {
        let dialer = Dialer::new(&self.spec, aws, scope);
        self.serve_over(dialer, scope)
    }

    pub fn serve_over(self, dialer: Dialer, scope: &Scope) -> Tunnel {
        let Self { spec, listeners } = self;
        let forwards = listeners.into_iter().zip(&spec.forwards).map(|(listener, forward)| {
            Forward::serve(
                listener,
                spec.route(forward.destination.clone()),
                dialer.dedicated(&forward.destination),
                spec.hold,
                scope,
            )
        });
        Tunnel { forwards: forwards.collect(), spec, scope: scope.clone() }
    }
}

impl Tunnel {
    /// Waits until every forward is usable, for as long as the spec allows.
    pub async fn ready(&self) -> Result<(), Failure> {
        let ready = try_join_all(self.forwards.iter().map(|forward| forward.ready(self.spec.wait))).await;
        self.spec.check_start(ready.map(drop))
    }

    pub async fn stopped(&self) {
        self.scope.stopped().await;
    }

    /// Waits until each forward has been without a connection for `time`.
    pub async fn idle_for(&self, time: Duration) {
        join_all(self.forwards.iter().map(|forward| forward.idle_for(time))).await;
    }
}
