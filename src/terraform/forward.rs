//! `ephemeral "ssmtunnel_forward"`

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::config::{Config, Outputs, Problem};
use super::schema::Role::{Defaulted, Optional, Output, Required};
use super::schema::{Block, Type};
use crate::aws::Aws;
use crate::aws::instance_connect::TunnelDuration;
use crate::aws::targets::Target;
use crate::failure::Failure;
use crate::parse;
use crate::protocol::Options;
use crate::scope::Scope;
use crate::session::Launcher;
use crate::tunnel::{Bind, Destination, Forward, Listener, LocalAddress, Route, Sessions, Via};

pub const SCHEMA: Block = Block {
    description: "A local port that leads to a private host, for as long as the run needs it.",
    attributes: &[
        Required.of(
            Type::String,
            "target",
            "An id, a Name tag, tag:KEY=VALUE, a private IP or DNS name, or ecs:CLUSTER/SERVICE.",
        ),
        Optional.of(Type::Bool, "any_target", "Whether one of several matching targets will do."),
        Required.of(Type::Number, "remote_port", "The port to reach."),
        Optional.of(
            Type::String,
            "remote_host",
            "The host to reach from the target. By default, the target itself.",
        ),
        Optional.of(Type::String, "document", "A session document to use in place of AWS's own."),
        Optional.of(Type::String, "via", "ssm, which is the default, or instance-connect."),
        Optional.of(
            Type::String,
            "endpoint_id",
            "The EC2 Instance Connect Endpoint. By default, the nearest.",
        ),
        Optional.of(
            Type::String,
            "max_tunnel_duration",
            "How long Instance Connect may keep each connection: up to 3600 seconds, or a duration such as 15m.",
        ),
        Optional.of(
            Type::Number,
            "sessions",
            "Exactly how many sessions to open. By default, as many as needed, up to 4.",
        ),
        Defaulted.of(Type::Number, "local_port", "The port to listen on. By default, a free one."),
        Output.of(Type::String, "local_host", "The address to connect to."),
        Output.of(Type::String, "local_endpoint", "local_host and local_port, joined by a colon."),
    ],
    blocks: &[],
};

/// The target may have been created by this very run, and still be booting.
const HOLD: Duration = Duration::from_secs(5 * 60);

/// Below the ports that systems hand to outgoing connections, so that none of those takes ours between phases.
const AUTOMATIC_PORTS: Range<u16> = 20_000..32_000;
const AUTOMATIC_ATTEMPTS: usize = 32;

#[derive(Hash)]
pub struct Request {
    pub route: Route,
    local_port: Option<u16>,
}

impl Request {
    pub fn read(config: &Config) -> Result<Self, Problem> {
        let destination = Destination {
            host: config.parse("remote_host", parse::host)?,
            port: config.required("remote_port", parse::port)?,
        };
        // Not 0, because Terraform won't let a result differ from what was configured.
        let local_port = config.parse("local_port", parse::port)?;
        let max_duration = config.parse("max_tunnel_duration", TunnelDuration::parse)?;
        let via = Via::new(config.text("via")?.as_deref(), config.text("endpoint_id")?, max_duration)
            .map_err(|why| config.invalid("via", why))?;
        let sessions = config.parse("sessions", Sessions::parse)?.unwrap_or_default();
        let target = config
            .required("target", Target::parse)?
            .or_any(config.parse("any_target", parse::boolean)?.unwrap_or_default());
        Ok(Self {
            route: Route {
                target,
                destination,
                document: config.text("document")?,
                reason: None,
                via,
                sessions,
            },
            local_port,
        })
    }

    /// An automatic port follows from `identity`, so that it is the same in each phase of a run: OpenTofu
    /// hands the plan's port to the apply when it comes from a module.
    pub fn bind(&self, identity: impl Hash) -> Result<Listener, Failure> {
        let bind = |port| Listener::bind(&LocalAddress::Tcp(Bind::Loopback, port));
        if let Some(port) = self.local_port {
            return bind(port).map_err(|failure| failure.hint("choose another local_port, or leave it out"));
        }
        let mut hasher = DefaultHasher::new();
        identity.hash(&mut hasher);
        let mut ports = fastrand::Rng::with_seed(hasher.finish());
        (0..AUTOMATIC_ATTEMPTS)
            .find_map(|_| bind(ports.u16(AUTOMATIC_PORTS)).ok())
            .map_or_else(|| bind(0), Ok)
    }

    /// No session starts until something connects.
    pub fn serve(self, listener: Listener, aws: Aws, scope: &Scope) -> Arc<Forward> {
        Forward::serve(
            listener,
            self.route,
            Launcher { aws, options: Options::default(), scope: scope.clone() },
            HOLD,
        )
    }
}

pub fn address(listener: &Listener) -> SocketAddr {
    listener.address().tcp().expect("Terraform's forwards are on TCP")
}

pub fn outputs(address: SocketAddr) -> Outputs {
    vec![
        ("local_host", address.ip().to_string().into()),
        ("local_port", address.port().into()),
        ("local_endpoint", address.to_string().into()),
    ]
}
