//! Applies the defaults to a tunnel's settings, which gives its spec.

use tracing::warn;

use super::{KEYS, ListenArgs, SessionArgs, TargetArgs, TransportArgs, TunnelSettings};
use crate::aws::targets::Target;
use crate::base::failure::{Failure, Kind};
use crate::tunnel::{
    Bind, Destination, EndpointSpec, ForwardSpec, LocalAddress, ProxySpec, Routes, TransparentSpec,
    TunnelSpec, Via,
};

pub const FIRST_UNPRIVILEGED_PORT: u16 = 1024;

/// The local port, where the user chose none.
#[derive(Clone, Copy)]
pub enum DefaultPort {
    /// The remote port's number, unless only root could listen on it.
    SameAsRemote,
    Free,
}

impl TunnelSettings {
    /// Returns the spec of a command's tunnel that listens on at least one address, and warns of unused settings.
    pub fn listening_spec(&self, default_port: DefaultPort) -> Result<TunnelSpec, Failure> {
        if !self.has_destination() {
            self.login_spec()?;
            return Err(Kind::Usage
                .because("there is nothing to forward")
                .hint("pass --port, -L, -D or --transparent"));
        }
        let mut spec = self.resolve(default_port)?;
        if self.leaves_port_to_document() {
            spec.forwards.push(self.listen.forward_to(Destination::PORT_OF_DOCUMENT, default_port));
        } else {
            self.listen.check_port_flags()?;
        }
        self.warn_of_unused(&spec);
        Ok(spec)
    }

    /// Returns the spec for a command that dials by itself, as `stdio` does, and warns of unused settings.
    pub fn dialling_spec(&self) -> Result<TunnelSpec, Failure> {
        let spec = self.resolve(DefaultPort::Free)?;
        self.warn_of_unused(&spec);
        Ok(spec)
    }

    /// Returns the spec and prints nothing. Its forwards are that of `port`, and then each `L`.
    pub fn resolve(&self, default_port: DefaultPort) -> Result<TunnelSpec, Failure> {
        assert!(self.listen.rds.is_none(), "look_up_rds comes first");
        let via = self.via()?;
        let mut spec = TunnelSpec::new(self.session.node.required()?, via);
        spec.forwards = self.listen.forward_specs(default_port);
        spec.login = self.login_spec()?;
        self.listen.check_router_flags()?;
        spec.proxy = self.listen.proxy_spec()?;
        spec.transparent = self.listen.transparent_spec()?;
        spec.allowed_clients = self.listen.allow_from.clone();
        spec.start_wait = self.session.node.wait.unwrap_or(spec.start_wait);
        spec.linger = self.session.linger;
        spec.idle_timeout = self.idle.idle_timeout.filter(|time| !time.is_zero());
        Ok(spec)
    }

    fn via(&self) -> Result<Via, Failure> {
        let mut via = self.session.transport.resolve()?;
        if let Some(session) = via.sessions_mut() {
            session.document = self.session.document.clone();
            session.reason = self.session.node.reason.clone();
            session.sessions = self.listen.sessions.unwrap_or_default();
            session.no_keepalive = self.session.no_keepalive;
        }
        Ok(via)
    }

    fn warn_of_unused(&self, spec: &TunnelSpec) {
        if matches!(spec.via, Via::SessionManager(_))
            && self.listen.sessions.is_some()
            && spec.forwards.is_empty()
        {
            if self.listen.has_router() {
                warn!(
                    "--sessions has no effect on a proxy, which opens them as needed, up to --max-sessions"
                );
            } else {
                warn!(
                    "--sessions has no effect on one connection, which only a connector can spread over several"
                );
            }
        }
        let has_ports = spec.local_addresses().any(|address| address.tcp().is_some());
        if !has_ports && !self.listen.allow_from.is_empty() && self.has_destination() {
            warn!("--allow-from has no effect on a tunnel that listens on no port");
        }
        for key in KEYS.iter().filter(|key| key.is_given(self)) {
            if let Some(why) = key.why_unused(&spec.via) {
                warn!("{} has no effect on the tunnel through {}, because {why}", key.flag(), spec.target);
            }
        }
    }
}

impl SessionArgs {
    /// Whether its document may fix the port to reach. AWS's own never do, and a connector is told the port by us.
    pub fn may_fix_its_port(&self) -> bool {
        let is_users_own = self.document.as_ref().is_some_and(|name| !name.starts_with("AWS-"));
        is_users_own && matches!(self.transport.resolve(), Ok(Via::SessionManager(_)))
    }

    /// Returns the port to reach where the user gave none: the document's if it may fix one, and otherwise `usual`.
    pub fn default_port(&self, usual: u16) -> u16 {
        if self.may_fix_its_port() { Destination::PORT_OF_DOCUMENT } else { usual }
    }
}

impl TargetArgs {
    /// Returns the target, which must have been given.
    pub fn required(&self) -> Result<Target, Failure> {
        let Some(target) = &self.target else {
            let failure = Kind::Usage.because("there is no target");
            return Err(failure.hint("pass --target; `ssm-tunnel targets` lists them"));
        };
        Ok(target.clone().or_any(self.any))
    }
}

impl TransportArgs {
    /// Returns the transport. If it has sessions, they have the default settings.
    pub fn resolve(&self) -> Result<Via, Failure> {
        let endpoint = EndpointSpec { id: self.endpoint_id.clone(), max_duration: self.max_tunnel_duration };
        Via::new(self.via.as_deref(), self.connector_port, endpoint).map_err(|why| Kind::Usage.because(why))
    }
}

impl ListenArgs {
    /// [Claims](LocalAddress::claim) the addresses to listen on, for the calls to AWS that come before they are bound.
    pub fn claim_addresses(&self, default_port: DefaultPort) {
        for forward in self.forward_specs(default_port) {
            forward.local.claim();
        }
        // With `rds`, the local port may be known before the forward's destination is.
        if let Some(port) = self.local_port {
            LocalAddress::Tcp(self.bind_for(None), port).claim();
        }
        if let Some(proxy) = &self.proxy {
            LocalAddress::Tcp(self.bind_for(proxy.bind.as_ref()), proxy.port).claim();
        }
    }

    fn forward_specs(&self, default_port: DefaultPort) -> Vec<ForwardSpec> {
        let mut specs = Vec::from_iter(self.port.map(|port| self.forward_to(port, default_port)));
        for forward in &self.forwards {
            let local = LocalAddress::Tcp(self.bind_for(forward.bind.as_ref()), forward.local_port);
            specs.push(ForwardSpec { local, destination: forward.destination.clone() });
        }
        specs
    }

    /// Returns the forward that `remote_host`, `local_port` and `local_socket` describe.
    fn forward_to(&self, port: u16, default_port: DefaultPort) -> ForwardSpec {
        let local_port = self.local_port.unwrap_or(default_port.for_remote(port));
        let local = match &self.local_socket {
            Some(path) => LocalAddress::Socket(path.clone().into()),
            None => LocalAddress::Tcp(self.bind_for(None), local_port),
        };
        ForwardSpec { local, destination: Destination { host: self.remote_host.clone(), port } }
    }

    fn check_port_flags(&self) -> Result<(), Failure> {
        let describes_a_forward =
            self.remote_host.is_some() || self.local_port.is_some() || self.local_socket.is_some();
        if describes_a_forward && self.port.is_none() {
            return Err(
                Kind::Usage.because("--remote-host, --local-port and --local-socket need a --port here")
            );
        }
        Ok(())
    }

    fn check_router_flags(&self) -> Result<(), Failure> {
        if !self.has_router() && (!self.routes.is_empty() || self.max_sessions.is_some()) {
            let failure = Kind::Usage.because("--route and --max-sessions are for a proxy");
            return Err(failure.hint("pass -D or --transparent"));
        }
        Ok(())
    }

    fn transparent_spec(&self) -> Result<Option<TransparentSpec>, Failure> {
        if !self.transparent {
            return Ok(None);
        }
        TransparentSpec::new(Routes(self.routes.clone()), self.session_limit()).map(Some)
    }

    fn session_limit(&self) -> usize {
        self.max_sessions.unwrap_or(ProxySpec::DEFAULT_MAX_SESSIONS)
    }

    fn proxy_spec(&self) -> Result<Option<ProxySpec>, Failure> {
        let Some(address) = &self.proxy else { return Ok(None) };
        let proxy = ProxySpec {
            bind: self.bind_for(address.bind.as_ref()),
            port: address.port,
            routes: Routes(self.routes.clone()),
            max_sessions: self.session_limit(),
        };
        if let Some(address) = proxy.local().open_address()
            && self.routes.is_empty()
        {
            return Err(Kind::Usage
                .because(format!("a proxy on {address} would let other machines reach any host"))
                .hint("say what they may reach, as in --route '*.corp.internal'"));
        }
        Ok(Some(proxy))
    }

    /// Returns the address to listen on, for a forward or a proxy that may have its `own`.
    fn bind_for(&self, own: Option<&Bind>) -> Bind {
        own.cloned().unwrap_or_else(|| Bind::all(&self.bind))
    }
}

impl DefaultPort {
    fn for_remote(self, port: u16) -> u16 {
        match self {
            Self::SameAsRemote if port >= FIRST_UNPRIVILEGED_PORT => port,
            _ => 0,
        }
    }
}
