//! The one way to start a tunnel: bind, serve, and wait until it is ready. The types hold callers to that order, so
//! that a port in use never costs a session.

use std::ops::Range;
use std::sync::Arc;

use futures_util::future::try_join_all;
use tracing::info;

use super::local::forward::{Fixed, ForwardKind};
use super::local::login::{LoginFront, LoginPort};
use super::local::proxy::ProxyFront;
use super::{
    Bind, Dialer, Enclosure, Forward, ForwardSpec, Interception, Listener, LocalAddress, Traffic, TunnelSpec,
};
use crate::aws::{AccountId, Aws};
use crate::base::failure::Failure;
use crate::base::os;
use crate::base::scope::Scope;

/// The ports that follow from a seed. They are below those that systems hand to outgoing connections, so that none of
/// those takes ours between two processes.
const SEEDED_PORTS: Range<u16> = 20_000..32_000;
const SEEDED_ATTEMPTS: usize = 32;

/// A tunnel that has its local addresses, and has asked nothing of AWS.
pub struct BoundTunnel {
    pub spec: TunnelSpec,
    /// A listener for each of the spec's forwards, and then any for its proxy.
    pub listeners: Vec<Listener>,
    pub interception: Option<Interception>,
    /// The login of the first forward, if it has one.
    pub login: Option<LoginPort>,
}

/// A handle to a tunnel that accepts connections. The tunnel lasts as long as its scope.
#[derive(Clone)]
pub struct Tunnel {
    spec: Arc<TunnelSpec>,
    pub(super) aws: Aws,
    pub(super) dialer: Arc<Dialer>,
    pub(super) scope: Scope,
    pub forwards: Vec<Arc<Forward>>,
}

impl TunnelSpec {
    pub fn bind(self) -> Result<BoundTunnel, Failure> {
        self.bind_with_hints(None, |_| None)
    }

    /// Binds the forwards, and puts any transparent routes in force: in a command's `enclosure`, or else for the whole
    /// network. `hint_for` may know more about a port that can't be bound.
    pub fn bind_with_hints(
        self,
        enclosure: Option<&Enclosure>,
        hint_for: impl Fn(u16) -> Option<String>,
    ) -> Result<BoundTunnel, Failure> {
        os::raise_open_file_limit();
        let mut listeners = Vec::new();
        for address in self.local_addresses() {
            match self.bind_one(&address) {
                Ok(listener) => listeners.push(listener.allow_only(&self.allowed_clients)),
                Err(failure) => {
                    let hint = address.tcp().and_then(|tcp| hint_for(tcp.port()).or(self.port_hint.clone()));
                    return Err(match hint {
                        Some(hint) => failure.hint(hint),
                        None => failure,
                    });
                }
            }
        }
        if let Some(enclosure) = enclosure {
            listeners = listeners.into_iter().map(|it| enclosure.share(it)).collect::<Result<_, _>>()?;
        }
        let interception = match (&self.transparent, enclosure) {
            (Some(spec), Some(enclosure)) => Some(enclosure.intercept(spec)?),
            (Some(spec), None) => Some(Interception::of_whole_network(spec)?),
            (None, _) => None,
        };
        let login = self.login.clone().map(|login| LoginPort::new(login, self.port_seed)).transpose()?;
        Ok(BoundTunnel { spec: self, listeners, interception, login })
    }

    fn bind_one(&self, address: &LocalAddress) -> Result<Listener, Failure> {
        if *address == LocalAddress::Tcp(Bind::Loopback, 0)
            && let Some(listener) = self.port_seed.and_then(bind_seeded)
        {
            return Ok(listener);
        }
        Listener::bind(address)
    }
}

fn bind_seeded(seed: u64) -> Option<Listener> {
    let mut ports = fastrand::Rng::with_seed(seed);
    (0..SEEDED_ATTEMPTS)
        .find_map(|_| Listener::bind(&LocalAddress::Tcp(Bind::Loopback, ports.u16(SEEDED_PORTS))).ok())
}

impl BoundTunnel {
    /// Starts to accept connections. No session starts until one is needed.
    pub fn serve(mut self, aws: &Aws, scope: &Scope) -> Tunnel {
        let login = self.login.take().map(|port| LoginFront::new(port, aws).into());
        let dialer = Arc::new(Dialer::new(&self.spec, aws, scope));
        Tunnel {
            aws: aws.clone(),
            dialer: dialer.clone(),
            scope: scope.clone(),
            spec: self.spec.clone().into(),
            forwards: self.serve_with(dialer, login, scope),
        }
    }

    /// Serves a tunnel that has no login, and so needs nothing of AWS but its `dialer`.
    pub fn serve_over(self, dialer: Arc<Dialer>, scope: &Scope) -> Vec<Arc<Forward>> {
        self.serve_with(dialer, None, scope)
    }

    fn serve_with(
        self,
        dialer: Arc<Dialer>,
        mut login: Option<Box<LoginFront>>,
        scope: &Scope,
    ) -> Vec<Arc<Forward>> {
        let spec = self.spec;
        let mut listeners = self.listeners.into_iter();
        let mut forwards = Vec::new();
        for (ForwardSpec { destination, .. }, listener) in spec.forwards.iter().zip(&mut listeners) {
            let route = spec.route(destination.clone());
            let front = ForwardKind::Fixed(Box::new(Fixed {
                route,
                dialer: dialer.dedicated(destination),
                connection_wait: spec.connection_wait,
                login: login.take(),
            }));
            forwards.push(Forward::serve(listener, scope, |_, _| front));
        }
        if let Some((proxy, listener)) = spec.proxy.clone().zip(listeners.next()) {
            forwards.push(Forward::serve(listener, scope, |traffic, failures| {
                ForwardKind::Proxy(
                    ProxyFront::new(proxy, &spec, dialer.clone(), traffic, failures, scope).into(),
                )
            }));
        }
        forwards.extend(self.interception.map(|interception| interception.serve(&spec, dialer, scope)));
        forwards
    }
}

impl Tunnel {
    /// The account that it acts in, if that is known without asking.
    pub fn account(&self) -> Option<AccountId> {
        self.aws.known_account()
    }

    /// Waits until every forward is usable, for as long as the spec allows.
    pub async fn ready(&self) -> Result<(), Failure> {
        let ready =
            try_join_all(self.forwards.iter().map(|forward| forward.ready(self.spec.start_wait))).await;
        self.spec.check_start(ready.map(drop))?;
        // A proxy through a target that needs no look-up has made no call yet.
        self.aws.require_account().await
    }

    /// Returns once the tunnel has been stopped, or has been idle for as long as its spec allows. In that case the caller
    /// is to stop it.
    pub async fn ended(&self) {
        let idle = async {
            let Some(time) = self.spec.idle_timeout else { return std::future::pending().await };
            Traffic::all_idle_for(self.forwards.iter().map(|forward| forward.traffic()), time).await;
            info!("Stopped after {} with no connection", humantime::format_duration(time));
        };
        tokio::select! {
            biased;
            () = self.scope.stopped() => {}
            () = idle => {}
        }
    }
}
