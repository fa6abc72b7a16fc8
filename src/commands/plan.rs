//! From the flags of `forward`, `exec` or a saved tunnel to forwards that are usable.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;

use crate::aws::Aws;
use crate::backoff::retry;
use crate::cli::TunnelArgs;
use crate::failure::{Failure, Kind};
use crate::os;
use crate::protocol::Options;
use crate::registry::{Name, Naming, Place, Purpose, Registration, Registry};
use crate::scope::Scope;
use crate::session::Launcher;
use crate::tunnel::{Destination, Forward, Listener, LocalAddress, Route};

/// How long a connection waits for a target that has gone away to come back.
pub const HOLD: Duration = Duration::from_secs(60);
const FIRST_UNPRIVILEGED_PORT: u16 = 1024;

/// Each forward's local end is an address until it is [bound](Plan::bind), and then a listener.
pub struct Plan<Local = LocalAddress> {
    /// There is at least one.
    pub forwards: Vec<(Local, Route)>,
    options: Options,
    wait: Duration,
}

/// The local port, where the user chose none.
#[derive(Clone, Copy)]
pub enum DefaultPort {
    /// The remote port's number, unless only root could listen on it.
    SameAsRemote,
    Free,
}

impl Plan {
    pub fn new(args: &TunnelArgs, default_port: DefaultPort) -> Result<Self> {
        let TunnelArgs { session, listen, sessions, .. } = args;
        let default_bind = listen.bind.unwrap_or_default();
        let from_flags = listen.port.map(|port| {
            let on_port =
                LocalAddress::Tcp(default_bind, listen.local_port.unwrap_or(default_port.for_remote(port)));
            let address = listen.local_socket.clone().map_or(on_port, LocalAddress::Socket);
            (address, Destination { host: listen.remote_host.clone(), port })
        });
        let from_specs = listen.forwards.iter().map(|spec| {
            (LocalAddress::Tcp(spec.bind.unwrap_or(default_bind), spec.local_port), spec.destination.clone())
        });
        let with_route = |(address, to)| {
            Ok((address, Route { sessions: sessions.unwrap_or_default(), ..session.route(to)? }))
        };
        let forwards =
            from_flags.into_iter().chain(from_specs).map(with_route).collect::<Result<Vec<_>>>()?;
        if forwards.is_empty() {
            Err(Kind::Usage.because("there is nothing to forward").hint("pass --port, or -L"))?;
        }
        Ok(Self { forwards, options: session.options(), wait: session.node.wait })
    }

    /// For the background: either the same tunnel is running and usable, or its name is now ours.
    pub async fn claim_or_join(
        &self,
        name: Option<Name>,
        aws: &Aws,
        scope: &Scope,
    ) -> Result<Place, Failure> {
        let naming = name.map_or_else(|| Naming::Like(Name::for_route(&self.forwards[0].1)), Naming::Exactly);
        let (registry, purpose) = (Registry::locate()?, Purpose::new(aws, self.fingerprint(), None).await?);
        let attempt = || async {
            match registry.claim_or_join(&naming, &purpose, self.wait, scope).await? {
                Place::Joined(joined) => joined.readiness.clone().map(|()| Place::Joined(joined)),
                claimed => Ok(claimed),
            }
        };
        retry(self.wait, attempt).await
    }

    fn fingerprint(&self) -> impl Hash {
        let is_relative =
            |address: &LocalAddress| matches!(address, LocalAddress::Socket(path) if path.is_relative());
        let needs_folder = self.forwards.iter().any(|(address, _)| is_relative(address));
        (&self.forwards, self.options, std::env::current_dir().ok().filter(|_| needs_folder))
    }

    /// This comes before any session, so that a port in use never costs one.
    pub fn bind(self) -> Result<Plan<Listener>, Failure> {
        os::raise_open_file_limit();
        let bind = |(address, route)| Ok((listen(&address)?, route));
        let forwards = self.forwards.into_iter().map(bind).collect::<Result<_, Failure>>()?;
        Ok(Plan { forwards, options: self.options, wait: self.wait })
    }
}

impl Plan<Listener> {
    /// Returns when every forward is usable. A tunnel with a `registration` lives in that one's scope.
    pub async fn open(
        self,
        aws: &Aws,
        registration: Option<&Registration>,
        scope: &Scope,
    ) -> Result<Vec<Arc<Forward>>> {
        let scope = registration.map_or(scope, Registration::scope).clone();
        let launcher = Launcher { aws: aws.clone(), options: self.options, scope };
        let serve = |(listener, route)| Forward::serve(listener, route, launcher.clone(), HOLD);
        let forwards: Vec<_> = self.forwards.into_iter().map(serve).collect();
        let usable = async { try_join_all(forwards.iter().map(|it| it.ready(self.wait))).await.map(drop) };
        match registration {
            Some(registration) => registration.start(&forwards, usable).await?,
            None => usable.await?,
        }
        Ok(forwards)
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

/// What holds a port is most often another of the user's tunnels.
fn listen(address: &LocalAddress) -> Result<Listener, Failure> {
    Listener::bind(address).map_err(|failure| {
        match address.tcp().and_then(|address| Registry::locate().ok()?.listening_on(address.port())) {
            Some(name) => failure.hint(format!(
                "the tunnel {name} has that port; run `ssm-tunnel stop {name}`, or choose another local port"
            )),
            None => failure,
        }
    })
}
