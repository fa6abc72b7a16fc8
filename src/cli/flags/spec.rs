//! Turns flags into what the other modules take: AWS's settings, and a tunnel's spec.

use tracing::warn;

use super::tunnel::ListenArgs;
use super::values::ProxyAddress;
use super::{GlobalArgs, SessionArgs, TargetArgs, TunnelArgs};
use crate::aws::rds::Database;
use crate::aws::targets::Target;
use crate::aws::{Aws, Role, Settings};
use crate::base::failure::{Failure, Kind};
use crate::tunnel::{
    Bind, Destination, EndpointSpec, ForwardSpec, LocalAddress, ProxySpec, Routes, SessionSpec, TunnelSpec,
    Via,
};

const FIRST_UNPRIVILEGED_PORT: u16 = 1024;

/// The local port, where the user chose none.
#[derive(Clone, Copy)]
pub enum DefaultPort {
    /// The remote port's number, unless only root could listen on it.
    SameAsRemote,
    Free,
}

impl GlobalArgs {
    pub fn settings(&self) -> Result<Settings, Failure> {
        let Self {
            profile, region, role_arn, external_id, role_session_name, endpoint_url, ca_bundle, ..
        } = self.clone();
        let role = |arn| Role { session_name: role_session_name.clone(), ..Role::new(arn) };
        let mut roles: Vec<_> = role_arn.into_iter().map(role).collect();
        match roles.last_mut() {
            Some(last) => last.external_id = external_id,
            None if external_id.is_some() || role_session_name.is_some() => {
                return Err(Kind::Usage.because("--external-id and --role-session-name need a --role-arn"));
            }
            None => {}
        }
        // AWS passes it along a chain by itself.
        match roles.first_mut() {
            Some(first) => first.options.source_identity = self.source_identity.clone(),
            None if self.source_identity.is_some() => {
                return Err(Kind::Usage.because("--source-identity needs a --role-arn"));
            }
            None => {}
        }
        let ca_bundle = ca_bundle.map(Into::into);
        Ok(Settings {
            profile,
            region,
            roles,
            endpoint_url,
            ca_bundle,
            offers_login: true,
            ..Settings::default()
        })
    }
}

impl TargetArgs {
    pub fn required(&self) -> Result<Target, Failure> {
        let missing = || {
            Kind::Usage.because("there is no target").hint("pass --target; `ssm-tunnel targets` lists them")
        };
        Ok(self.target.clone().ok_or_else(missing)?.or_any(self.any))
    }
}

impl SessionArgs {
    pub fn transport(&self) -> Result<Via, Failure> {
        let Self { node: TargetArgs { reason, .. }, document, via, endpoint_id, no_keepalive, .. } =
            self.clone();
        let session = SessionSpec { document, reason, no_keepalive, ..SessionSpec::default() };
        let endpoint = EndpointSpec { id: endpoint_id, max_duration: self.max_tunnel_duration };
        Via::new(via.as_deref(), session, endpoint).map_err(|why| Kind::Usage.because(why))
    }

    /// The spec of a tunnel that has no forwards.
    pub fn spec(&self) -> Result<TunnelSpec, Failure> {
        let via = self.transport()?;
        if !via.is_session_manager() {
            self.warn_of_session_flags(&[
                ("--document", self.document.is_some()),
                ("--reason", self.node.reason.is_some()),
                ("--no-keepalive", self.no_keepalive),
            ]);
        }
        let defaults = TunnelSpec::new(self.node.required()?, via);
        let wait = self.node.wait.unwrap_or(defaults.start_wait);
        Ok(TunnelSpec { start_wait: wait, linger: self.linger, ..defaults })
    }

    /// Warns of each flag that is set, for a tunnel that has no sessions.
    fn warn_of_session_flags(&self, flags: &[(&str, bool)]) {
        let Some(target) = &self.node.target else { return };
        for &(flag, is_set) in flags {
            if is_set {
                warn!(
                    "{flag} has no effect on the tunnel through {target}, because Instance Connect has no sessions"
                );
            }
        }
    }
}

impl TunnelArgs {
    /// Replaces any `--rds` with the host and the port that it stands for, and returns that database.
    pub async fn resolve_rds(&mut self, aws: &Aws) -> Result<Option<Database>, Failure> {
        let Some(name) = self.listen.rds.take() else { return Ok(None) };
        let database = aws.find_database(&name).await?;
        self.listen.remote_host = Some(database.host.clone());
        self.listen.port.get_or_insert(database.port);
        Ok(Some(database))
    }

    /// The destination of the first forward.
    pub fn first_destination(&self) -> Option<Destination> {
        let of_port =
            self.listen.port.map(|port| Destination { host: self.listen.remote_host.clone(), port });
        of_port.or_else(|| Some(self.listen.forwards.first()?.destination.clone()))
    }

    /// The spec of a tunnel that listens on at least one address: that of `--port`, each `-L`, and then `-D`.
    pub fn spec(&self, default_port: DefaultPort) -> Result<TunnelSpec, Failure> {
        let listen = &self.listen;
        assert!(listen.rds.is_none(), "resolve_rds comes first");
        if !listen.has_destination() {
            return Err(Kind::Usage.because("there is nothing to forward").hint("pass --port, -L or -D"));
        }
        let (mut spec, bind) = (self.session.spec()?, listen.bind.unwrap_or_default());
        match &mut spec.via {
            Via::SessionManager(session) => session.sessions = self.sessions.unwrap_or_default(),
            Via::InstanceConnect(_) => self.session.warn_of_session_flags(&[
                ("--sessions", self.sessions.is_some()),
                ("--max-sessions", listen.max_sessions.is_some()),
            ]),
        }
        spec.forwards.extend(listen.port.map(|port| {
            let on_port = LocalAddress::Tcp(bind, listen.local_port.unwrap_or(default_port.for_remote(port)));
            let local = listen.local_socket.clone().map_or(on_port, |path| LocalAddress::Socket(path.into()));
            ForwardSpec { local, destination: Destination { host: listen.remote_host.clone(), port } }
        }));
        spec.forwards.extend(listen.forwards.iter().map(|forward| ForwardSpec {
            local: LocalAddress::Tcp(forward.bind.unwrap_or(bind), forward.local_port),
            destination: forward.destination.clone(),
        }));
        spec.proxy = listen.proxy_spec()?;
        if self.sessions.is_some() && spec.forwards.is_empty() && spec.via.is_session_manager() {
            warn!("--sessions has no effect on a proxy, which opens them as needed, up to --max-sessions");
        }
        Ok(spec)
    }
}

impl ListenArgs {
    /// [Claims](LocalAddress::claim) the addresses to listen on, for the calls to AWS that come before they are bound.
    pub fn claim_addresses(&self, default_port: DefaultPort) {
        let claim = |bind: Option<Bind>, port| {
            LocalAddress::Tcp(bind.or(self.bind).unwrap_or_default(), port).claim()
        };
        let first = self.local_port.or(self.port.map(|port| default_port.for_remote(port)));
        if self.local_socket.is_none()
            && let Some(port) = first
        {
            claim(None, port);
        }
        for forward in &self.forwards {
            claim(forward.bind, forward.local_port);
        }
        if let Some(proxy) = self.proxy {
            claim(proxy.bind, proxy.port);
        }
    }

    fn proxy_spec(&self) -> Result<Option<ProxySpec>, Failure> {
        let Some(ProxyAddress { bind, port }) = self.proxy else {
            return match self.routes.is_empty() && self.max_sessions.is_none() {
                true => Ok(None),
                false => {
                    Err(Kind::Usage.because("--route and --max-sessions are for a proxy").hint("pass -D"))
                }
            };
        };
        let proxy = ProxySpec {
            bind: bind.or(self.bind).unwrap_or_default(),
            port,
            routes: Routes(self.routes.clone()),
            max_sessions: self.max_sessions.unwrap_or(ProxySpec::DEFAULT_MAX_SESSIONS),
        };
        if proxy.local().is_open_to_others() && self.routes.is_empty() {
            return Err(Kind::Usage
                .because(format!("a proxy on {} would let other machines reach any host", proxy.local()))
                .hint("say what they may reach, as in --route '*.corp.internal'"));
        }
        Ok(Some(proxy))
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
