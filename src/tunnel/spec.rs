//! A tunnel as plain data. Flags, saved tunnels, Terraform and kubectl's step each produce one.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::{Destination, LocalAddress, LoginSpec, ProxySpec, Route, Sessions, TransparentSpec};
use crate::aws::instance_connect::TunnelDuration;
use crate::aws::ssm::SessionRequest;
use crate::aws::targets::Target;
use crate::base::failure::{Failure, Kind};
use crate::protocol::Options;

const TO_TARGET: &str = "AWS-StartPortForwardingSession";
const TO_REMOTE_HOST: &str = "AWS-StartPortForwardingSessionToRemoteHost";

/// Everything about a tunnel except the identity that it uses.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TunnelSpec {
    pub target: Target,
    pub via: Via,
    /// The ports to listen on. There are none for a caller that dials by itself, as `stdio` does.
    pub forwards: Vec<ForwardSpec>,
    /// The database login of the first forward.
    pub login: Option<LoginSpec>,
    pub proxy: Option<ProxySpec>,
    pub transparent: Option<TransparentSpec>,
    /// The ranges that the clients of its ports must be in. If there are none, any client will do.
    pub allowed_clients: Vec<IpNet>,
    /// Makes the free ports follow from this number, so that separate processes choose the same ones.
    pub port_seed: Option<u64>,
    /// The hint for a port in use, for a user who has no `--local-port` to pass.
    pub port_hint: Option<String>,
    /// How long the start waits for a target that is not online.
    pub start_wait: Duration,
    /// Whether the start succeeds although the target is not online, since it may be booting.
    pub allows_absent_target: bool,
    /// How long a connection waits for a target that is not online.
    pub connection_wait: Duration,
    /// How long a reply may pause after the client has stopped sending. By default only the destination ends one.
    pub linger: Option<Duration>,
    /// How long the tunnel lasts with no connection open. By default there is no limit.
    pub idle_timeout: Option<Duration>,
}

/// A local address, and where its connections go.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ForwardSpec {
    pub local: LocalAddress,
    pub destination: Destination,
}

/// The transport, with the settings that only it has.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Via {
    SessionManager(SessionSpec),
    InstanceConnect(EndpointSpec),
    Connector(ConnectorSpec),
}

/// The settings of a tunnel's sessions in Session Manager.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SessionSpec {
    /// A document in place of the one that the destination implies. It gets the same parameters.
    pub document: Option<String>,
    /// Parameters in place of those that the destination implies, to repeat another program's request.
    pub parameters: Option<BTreeMap<String, Vec<String>>>,
    pub reason: Option<String>,
    pub sessions: Sessions,
    pub no_keepalive: bool,
}

/// The settings of a tunnel through a connector on the target.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ConnectorSpec {
    pub port: u16,
    pub sessions: SessionSpec,
}

/// The settings of a tunnel through an EC2 Instance Connect Endpoint.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EndpointSpec {
    /// The endpoint's id. By default it is the one nearest to the target.
    pub id: Option<String>,
    pub max_duration: Option<TunnelDuration>,
}

impl TunnelSpec {
    /// A tunnel with no forwards, and the default times.
    pub fn new(target: Target, via: Via) -> Self {
        Self {
            target,
            via,
            forwards: Vec::new(),
            login: None,
            proxy: None,
            transparent: None,
            allowed_clients: Vec::new(),
            port_seed: None,
            port_hint: None,
            start_wait: Duration::ZERO,
            allows_absent_target: false,
            connection_wait: Duration::from_secs(60),
            linger: None,
            idle_timeout: None,
        }
    }

    /// The addresses to listen on: those of the forwards, and then the proxy's.
    pub fn local_addresses(&self) -> impl Iterator<Item = LocalAddress> {
        self.forwards
            .iter()
            .map(|forward| forward.local.clone())
            .chain(self.proxy.as_ref().map(ProxySpec::local))
    }

    pub fn route(&self, destination: Destination) -> Route {
        Route { target: self.target.clone(), destination }
    }

    /// The options of each of its sessions.
    pub fn session_options(&self) -> Options {
        match &self.via {
            // A link's stream is always open, so it is the connector's own protocol that keeps the session alive.
            Via::Connector(_) => Options { keepalive: false, is_a_link: true, ..Options::default() },
            via => {
                let keepalive = !via.sessions().is_some_and(|sessions| sessions.no_keepalive);
                Options { linger: self.linger, keepalive, ..Options::default() }
            }
        }
    }

    /// The destination that AWS is asked for, in a session that is to lead to `destination`.
    pub fn session_destination(&self, destination: &Destination) -> Destination {
        match &self.via {
            Via::Connector(connector) => connector.address(),
            Via::SessionManager(_) | Via::InstanceConnect(_) => destination.clone(),
        }
    }

    /// Turns the outcome of a try for a session into that of the start.
    pub fn check_start(&self, outcome: Result<(), Failure>) -> Result<(), Failure> {
        match outcome {
            Err(Failure { kind: Kind::TargetAbsent, .. }) if self.allows_absent_target => Ok(()),
            outcome => outcome,
        }
    }
}

impl Via {
    pub const NAMES: [&str; 3] = ["ssm", "connector", "instance-connect"];

    /// Chooses the transport that `name` names, with sessions that have the default settings. With no name, a setting
    /// that only one transport has implies that one.
    pub fn new(
        name: Option<&str>,
        connector_port: Option<u16>,
        endpoint: EndpointSpec,
    ) -> Result<Self, String> {
        let has_endpoint = endpoint != EndpointSpec::default();
        let name = match name {
            Some(name) => name,
            None if has_endpoint => "instance-connect",
            None if connector_port.is_some() => "connector",
            None => "ssm",
        };
        let sessions = SessionSpec::default();
        match name {
            "ssm" | "connector" if endpoint.id.is_some() => {
                Err("an endpoint's id is only for instance-connect".into())
            }
            "ssm" | "connector" if has_endpoint => {
                Err("a tunnel's maximum duration is only for instance-connect".into())
            }
            "ssm" => Ok(Self::SessionManager(sessions)),
            "connector" => Ok(Self::Connector(ConnectorSpec {
                port: connector_port.unwrap_or(ConnectorSpec::DEFAULT_PORT),
                sessions,
            })),
            "instance-connect" => Ok(Self::InstanceConnect(endpoint)),
            other => Err(format!("{other:?} is not ssm, connector or instance-connect")),
        }
    }

    /// The settings of its sessions, if it has any.
    pub fn sessions(&self) -> Option<&SessionSpec> {
        match self {
            Self::SessionManager(sessions) | Self::Connector(ConnectorSpec { sessions, .. }) => {
                Some(sessions)
            }
            Self::InstanceConnect(_) => None,
        }
    }

    pub fn sessions_mut(&mut self) -> Option<&mut SessionSpec> {
        match self {
            Self::SessionManager(sessions) | Self::Connector(ConnectorSpec { sessions, .. }) => {
                Some(sessions)
            }
            Self::InstanceConnect(_) => None,
        }
    }

    pub fn has_sessions(&self) -> bool {
        self.sessions().is_some()
    }
}

impl ConnectorSpec {
    pub const DEFAULT_PORT: u16 = 7767;

    /// Where the connector listens, as the target sees it.
    pub fn address(&self) -> Destination {
        Destination { host: None, port: self.port }
    }
}

impl SessionSpec {
    /// The document for one raw stream to a port on the target. Many IAM policies allow no other.
    pub const SSH_DOCUMENT: &str = "AWS-StartSSHSession";

    /// The request for a session to `destination`, through the node that the target was found to be.
    pub fn request(&self, node: String, destination: &Destination) -> SessionRequest {
        let mut parameters = HashMap::new();
        if destination.port != Destination::PORT_OF_DOCUMENT {
            parameters.insert("portNumber".to_owned(), vec![destination.port.to_string()]);
        }
        let mut document = TO_TARGET;
        if let Some(host) = destination.remote_host() {
            parameters.insert("host".to_owned(), vec![host.to_owned()]);
            document = TO_REMOTE_HOST;
        }
        if let Some(given) = self.parameters.clone() {
            parameters = given.into_iter().collect();
        }
        let document = Some(self.document.as_deref().unwrap_or(document).to_owned());
        SessionRequest { target: node, document, parameters, reason: self.reason.clone() }
    }
}
