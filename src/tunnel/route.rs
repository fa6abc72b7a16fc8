//! Where a tunnel leads, and how its endings read to the user.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};

use tracing::{debug, info, warn};

use super::pool::Sessions;
use crate::aws::instance_connect::TunnelDuration;
use crate::aws::ssm::SessionRequest;
use crate::aws::targets::Target;
use crate::failure::{Failure, Kind};
use crate::net::{host_and_port, is_loopback};
use crate::protocol::StreamEnd;

const TO_TARGET: &str = "AWS-StartPortForwardingSession";
const TO_REMOTE_HOST: &str = "AWS-StartPortForwardingSessionToRemoteHost";

pub(super) const NOT_DIALLED: &str = "it sent nothing, and ended while it was waiting for a session";

#[derive(Debug, Clone, Hash)]
pub struct Route {
    pub target: Target,
    pub destination: Destination,
    /// Replaces the document that the destination implies. It gets the same parameters.
    pub document: Option<String>,
    pub reason: Option<String>,
    pub via: Via,
    pub sessions: Sessions,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub enum Via {
    #[default]
    SessionManager,
    /// With no id, the endpoint nearest to the target.
    InstanceConnect { endpoint_id: Option<String>, max_duration: Option<TunnelDuration> },
}

impl Via {
    pub const NAMES: [&str; 2] = ["ssm", "instance-connect"];

    /// From the settings `via`, `endpoint-id` and `max-tunnel-duration`. Either of the last two implies the first.
    pub fn new(
        name: Option<&str>,
        endpoint_id: Option<String>,
        max_duration: Option<TunnelDuration>,
    ) -> Result<Self, String> {
        match name {
            None | Some("ssm") if endpoint_id.is_none() && max_duration.is_none() => Ok(Self::SessionManager),
            None | Some("instance-connect") => Ok(Self::InstanceConnect { endpoint_id, max_duration }),
            Some("ssm") if endpoint_id.is_some() => {
                Err("an endpoint's id is only for instance-connect".into())
            }
            Some("ssm") => Err("a tunnel's maximum duration is only for instance-connect".into()),
            Some(other) => Err(format!("{other:?} is neither ssm nor instance-connect")),
        }
    }

    pub fn max_duration(&self) -> Option<TunnelDuration> {
        match self {
            Self::SessionManager => None,
            Self::InstanceConnect { max_duration, .. } => *max_duration,
        }
    }
}

/// A port as the target sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Destination {
    /// With none, it is the target itself.
    pub host: Option<String>,
    pub port: u16,
}

impl Route {
    /// One raw stream to a port on the target. Many IAM policies allow no other document.
    pub const SSH_DOCUMENT: &str = "AWS-StartSSHSession";

    /// `node` is the id that the target was found to have.
    pub fn request(&self, node: String) -> SessionRequest {
        let mut parameters =
            HashMap::from([("portNumber".to_owned(), vec![self.destination.port.to_string()])]);
        let mut document = TO_TARGET;
        if let Some(host) = self.destination.remote_host() {
            parameters.insert("host".to_owned(), vec![host.to_owned()]);
            document = TO_REMOTE_HOST;
        }
        SessionRequest {
            target: node,
            document: Some(self.document.as_deref().unwrap_or(document).to_owned()),
            parameters,
            reason: self.reason.clone(),
        }
    }

    /// Decides whether a stream ended well, and logs what is worth knowing if it did.
    pub fn check(&self, end: &StreamEnd) -> Result<(), Failure> {
        match end {
            StreamEnd::Closed { undelivered: 0 } => debug!("{self} closed a connection"),
            StreamEnd::Closed { .. } => {
                return Err(Kind::Lost
                    .because(format!("{self} closed the connection before all of its input was sent")));
            }
            StreamEnd::Lingered { awaiting_reply: false } => {
                debug!("closed a quiet connection to {self} after --linger")
            }
            StreamEnd::Lingered { awaiting_reply: true } => {
                info!(
                    "Closed a connection to {self}: its input had ended, and no reply came within --linger."
                );
            }
            StreamEnd::Delivered { still_talking: false } => {
                debug!("delivered a connection's input to {self}")
            }
            StreamEnd::Delivered { still_talking: true } => warn!(
                "closed a connection whose client had left, while {self} was still talking; if it was also still \
                 reading, it lost the end of the input"
            ),
            StreamEnd::Cut => {
                return Err(Kind::Lost
                    .because(format!(
                        "{self} went on after pausing for longer than --linger, and was cut off"
                    ))
                    .hint("allow it more time with --linger"));
            }
            StreamEnd::NotDialled => return Err(Kind::Lost.because(NOT_DIALLED)),
            StreamEnd::Refused => {
                return Err(self.unreachable("the connection was refused, or the name is unknown"));
            }
            StreamEnd::Unanswered(reason) => {
                return Err(
                    self.unreachable(reason.as_deref().unwrap_or("the session ended before it answered"))
                );
            }
            StreamEnd::Lost(end) => {
                return Err(Kind::Lost.because(format!("the session to {self} ended: {end}")));
            }
        }
        Ok(())
    }

    pub fn unreachable(&self, why: &str) -> Failure {
        Kind::Destination
            .because(format!("can't reach {self}: {why}"))
            .hint("check that something is listening there, and that the target is allowed to connect to it")
    }
}

impl Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { target, destination, .. } = self;
        match destination.remote_host() {
            Some(host) => write!(f, "{} via {target}", host_and_port(host, destination.port)),
            None => write!(f, "port {} on {target}", destination.port),
        }
    }
}

impl Destination {
    /// The host, unless it is the target itself. Newer agents refuse a loopback address as a remote host.
    pub fn remote_host(&self) -> Option<&str> {
        self.host.as_deref().filter(|host| !is_loopback(host))
    }
}

/// The ways to name the target itself are all one.
impl Hash for Destination {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.remote_host(), self.port).hash(hasher);
    }
}
