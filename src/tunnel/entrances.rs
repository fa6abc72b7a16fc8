//! The ways into a tunnel, as its clients are told of them.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::{BoundTunnel, ForwardKind, LocalAddress, LoginPort, LoginSpec, Tunnel};
use crate::aws::Secret;
use crate::base::failure::{Failure, Kind};

/// Where a tunnel's clients connect, and how they log in.
#[derive(Default, Serialize, Deserialize)]
pub struct Entrances {
    pub forwards: Vec<LocalAddress>,
    pub proxy: Option<LocalAddress>,
    /// The login of the first forward, if it has one.
    pub login: Option<LocalLogin>,
}

/// A login port as its clients see it.
#[derive(Serialize, Deserialize)]
pub struct LocalLogin {
    pub spec: LoginSpec,
    pub address: SocketAddr,
    pub password: Secret,
}

impl BoundTunnel {
    pub async fn entrances(&self) -> Result<Entrances, Failure> {
        let mut addresses = self.listeners.iter().map(|listener| listener.address().clone());
        let forwards = addresses.by_ref().take(self.spec.forwards.len()).collect();
        Entrances::new(forwards, addresses.next(), self.login.as_ref()).await
    }
}

impl Tunnel {
    /// Returns its entrances for another process, which may be in another folder.
    pub async fn entrances(&self) -> Result<Entrances, Failure> {
        let mut forwards = Vec::new();
        let mut proxy = None;
        let mut login = None;
        for forward in &self.forwards {
            match forward.front() {
                ForwardKind::Fixed(fixed) => {
                    forwards.push(forward.address().absolute());
                    login = login.or(fixed.login.as_ref().map(|front| &front.port));
                }
                ForwardKind::Proxy(_) => proxy = Some(forward.address().clone()),
                ForwardKind::Transparent(_) => {}
            }
        }
        Entrances::new(forwards, proxy, login).await
    }
}

impl Entrances {
    async fn new(
        forwards: Vec<LocalAddress>,
        proxy: Option<LocalAddress>,
        port: Option<&LoginPort>,
    ) -> Result<Self, Failure> {
        let Some(port) = port else { return Ok(Self { forwards, proxy, login: None }) };
        let Some(address) = forwards.first().and_then(LocalAddress::to_dial) else {
            return Err(Kind::Usage.because("--rds-user needs a local port, and not a socket"));
        };
        let login = LocalLogin { spec: port.spec.clone(), address, password: port.password.current().await? };
        Ok(Self { forwards, proxy, login: Some(login) })
    }
}

impl LocalLogin {
    pub fn user(&self) -> &str {
        &self.spec.account.user
    }

    pub fn url(&self, password: Option<&Secret>) -> String {
        self.spec.url(self.address, password)
    }
}
