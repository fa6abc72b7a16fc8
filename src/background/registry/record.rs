//! What a tunnel says about itself. A tunnel can outlast an upgrade, so the reader may be of another version:
//! unknown keys are ignored, and missing ones have defaults.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::TunnelId;
use crate::aws::net::host_and_port;
use crate::aws::targets::Target;
use crate::aws::{AccountId, Aws};
use crate::base::failure::Failure;
use crate::base::os::ProcessId;
use crate::tunnel::{
    Destination, DestinationTraffic, Entrances, Forward, ForwardKind, Health, LocalAddress, PAC_PATH, Route,
    Routes,
};

/// The version of the format, which is raised only when a key changes its meaning.
pub(super) const FORMAT: u32 = 1;
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The lasting facts about a tunnel.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub format: u32,
    pub name: String,
    /// Its name with its project. A tunnel of an earlier version has no project, and doesn't give this.
    pub id: Option<TunnelId>,
    #[serde(flatten)]
    pub origin: Origin,
    /// Its process, for people to read. It is never used to find or signal a tunnel.
    pub pid: u32,
    /// The process that it lasts as long as, if there is one.
    pub owner_pid: Option<ProcessId>,
    pub started_at: String,
    /// The path of its log, which only a tunnel in the background has.
    pub log: Option<String>,
    /// The profile that it acts as, if it has one by name.
    pub profile: Option<String>,
    pub region: Option<String>,
    /// The account that it acts in, if that is known.
    pub account: Option<AccountId>,
    /// Its forwards, which are left out until it is usable.
    pub forwards: Vec<ForwardRecord>,
}

/// Where a saved tunnel comes from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// The path of the file that defines it.
    pub file: Option<String>,
    /// The groups that it is in, each with all of its members. So a group can be named away from its file.
    pub groups: BTreeMap<TunnelId, Vec<TunnelId>>,
}

/// What a saved tunnel has besides its spec.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SavedFacts {
    pub origin: Origin,
    /// Its own variables, with their placeholders. They may hold passwords, so they are never stored.
    pub env: BTreeMap<String, String>,
    /// Why it may set no variables, if a file that is not trusted would choose them.
    pub untrusted_variables: Option<Failure>,
}

/// The answer to a request for what a tunnel's variables are made from.
#[derive(Serialize, Deserialize)]
pub struct Variables {
    pub entrances: Entrances,
    pub env: BTreeMap<String, String>,
}

/// A line of a tunnel's lock file.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Stored {
    #[serde(flatten)]
    pub record: Record,
    #[serde(flatten)]
    pub key: StoredKey,
    /// The version of `ssm-tunnel` that runs it.
    pub version: Option<String>,
}

/// What a tunnel stores of its [`SharingKey`](super::SharingKey), if others may share it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct StoredKey {
    pub digest: Option<String>,
    pub principal: Option<String>,
    /// A digest of the options that a lenient start doesn't need to agree on.
    pub options: Option<String>,
}

/// One forward of a tunnel, and also a line of `forward --json`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ForwardRecord {
    pub local_host: Option<IpAddr>,
    pub local_port: Option<u16>,
    pub local_endpoint: String,
    /// The addresses that it also listens on, if the user named several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_endpoints: Vec<SocketAddr>,
    pub target: String,
    /// For a proxy or a transparent forward it is `*`, and the port is 0. So it is for what a document fixes.
    pub remote_host: String,
    pub remote_port: u16,
    /// The database user that it logs its clients in as.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rds_user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<ProxyRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transparent: Option<TransparentRecord>,
}

/// What a transparent forward has besides.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TransparentRecord {
    pub routes: Routes,
}

/// What a forward that is a proxy has besides.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProxyRecord {
    pub url: String,
    pub pac_url: String,
    pub routes: Routes,
}

/// One of a proxy's destinations. With no host or port, it is all that was dialled directly.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DestinationStatus {
    pub host: Option<String>,
    pub port: Option<u16>,
    pub open_connections: u64,
    pub total_connections: u64,
    pub sent_bytes: u64,
    pub received_bytes: u64,
}

/// The answer on a control socket, and an entry of `status --json`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    #[serde(flatten)]
    pub record: Record,
    pub state: TunnelState,
    /// Its health, if that was asked for.
    pub health: Option<Health>,
    /// The latest thing to have gone wrong, with any hint. It may be over.
    pub last_error: Option<String>,
    pub last_error_at: Option<String>,
    /// Whether it has been asked to stop, and is delivering its last input.
    pub stopping: bool,
    pub open_connections: Option<u64>,
    pub total_connections: Option<u64>,
    /// The destinations that its proxy is using or has used lately.
    pub destinations: Vec<DestinationStatus>,
}

/// The answer to a request to share a tunnel.
#[derive(Serialize, Deserialize)]
pub struct Joined {
    pub record: Record,
    /// Whether it has a session, or could get one just now.
    pub readiness: Result<(), Failure>,
}

/// The answer to a request to stop.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Stopped {
    /// What was lost on the way.
    pub loss: Option<String>,
    /// The first loss in the tunnel's life.
    pub earlier_loss: Option<Failure>,
}

/// How far a tunnel has got.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TunnelState {
    Starting,
    Up,
    /// The state of a tunnel that holds its name but doesn't answer, as when it is suspended or on its way out.
    #[default]
    #[serde(other)]
    Unknown,
}

/// Writes a value as it is stored or sent: JSON, on a line of its own.
pub(super) fn json_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default() + "\n"
}

impl Record {
    pub fn id(&self) -> Option<TunnelId> {
        self.id.clone().or_else(|| self.name.parse().ok())
    }

    /// Whether the tunnel has the profile and the region of `aws`.
    pub fn is_of(&self, aws: &Aws) -> bool {
        self.profile.as_deref() == aws.identity_profile() && self.region.as_deref() == aws.region().ok()
    }

    pub fn with_forwards(&self, forwards: &[Arc<Forward>]) -> Self {
        Self { forwards: ForwardRecord::all(forwards), ..self.clone() }
    }
}

impl ForwardRecord {
    pub fn all(forwards: &[Arc<Forward>]) -> Vec<Self> {
        forwards.iter().map(|forward| Self::of(forward)).collect()
    }

    fn of(forward: &Forward) -> Self {
        let address = forward.address();
        match forward.front() {
            ForwardKind::Fixed(fixed) => Self {
                rds_user: fixed.login.as_ref().map(|login| login.port.spec.account.user.clone()),
                ..Self::new(address, &fixed.route)
            },
            ForwardKind::Proxy(proxy) => {
                let url = address.proxy_url();
                let pac_url = format!("{url}{PAC_PATH}");
                let record = ProxyRecord { url, pac_url, routes: proxy.router.routes().clone() };
                Self {
                    remote_host: "*".into(),
                    proxy: Some(record),
                    ..Self::listening(address, proxy.router.target())
                }
            }
            ForwardKind::Transparent(front) => Self {
                remote_host: "*".into(),
                transparent: Some(TransparentRecord { routes: front.router.routes().clone() }),
                ..Self::listening(address, front.router.target())
            },
        }
    }

    pub fn new(address: &LocalAddress, Route { target, destination }: &Route) -> Self {
        let unnamed = if destination.port == Destination::PORT_OF_DOCUMENT { "*" } else { "localhost" };
        let remote_host = destination.host.as_deref().unwrap_or(unnamed).to_owned();
        Self { remote_host, remote_port: destination.port, ..Self::listening(address, target) }
    }

    /// Every address that it was asked to listen on.
    pub fn endpoints(&self) -> Vec<String> {
        let others = self.other_endpoints.iter().map(SocketAddr::to_string);
        [self.local_endpoint.clone()].into_iter().chain(others).collect()
    }

    fn listening(address: &LocalAddress, target: &Target) -> Self {
        Self {
            local_host: address.tcp().map(|address| address.ip()),
            local_port: address.tcp().map(|address| address.port()),
            local_endpoint: address.absolute().to_string(),
            other_endpoints: address.further_addresses(),
            target: target.to_string(),
            ..Self::default()
        }
    }
}

impl From<DestinationTraffic> for DestinationStatus {
    fn from(DestinationTraffic { destination, traffic }: DestinationTraffic) -> Self {
        Self {
            port: destination.as_ref().map(|destination| destination.port),
            host: destination.and_then(|destination| destination.host),
            open_connections: traffic.connections().open,
            total_connections: traffic.connections().total,
            sent_bytes: traffic.sent(),
            received_bytes: traffic.received(),
        }
    }
}

impl Display for ForwardRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { target, remote_host, remote_port, .. } = self;
        let local_endpoint = self.endpoints().join(" and ");
        if let Some(ProxyRecord { routes, .. }) = &self.proxy {
            return write!(f, "{local_endpoint} as a SOCKS5 and HTTP proxy to {routes} via {target}");
        }
        if let Some(TransparentRecord { routes }) = &self.transparent {
            return write!(f, "connections to {routes} via {target}");
        }
        if *remote_port == Destination::PORT_OF_DOCUMENT {
            return write!(f, "{local_endpoint} to {} via {target}", Destination::OF_DOCUMENT);
        }
        if Destination::is_localhost(remote_host) {
            return write!(f, "{local_endpoint} to port {remote_port} on {target}");
        }
        write!(f, "{local_endpoint} to {} via {target}", host_and_port(remote_host, *remote_port))
    }
}
