//! `ephemeral "ssmtunnel_forward"` and `ephemeral "ssmtunnel_proxy"`

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::net::SocketAddr;
use std::time::Duration;

use super::config::{Config, Outputs, Problem};
use super::schema::Presence::{Defaulted, Optional, Output, Required};
use super::schema::{Attribute, Block, Type};
use crate::aws::instance_connect::TunnelDuration;
use crate::aws::targets::Target;
use crate::base::parse;
use crate::tunnel::{
    Bind, Destination, EndpointSpec, ForwardSpec, LocalAddress, Pattern, ProxySpec, Routes, SessionSpec,
    Sessions, TunnelSpec, Via,
};

const TARGET: Attribute = Required.of(
    Type::String,
    "target",
    "An id, a Name tag, tag:KEY=VALUE, a private IP or DNS name, or ecs:CLUSTER/SERVICE.",
);
const ANY_TARGET: Attribute =
    Optional.of(Type::Bool, "any_target", "Whether one of several matching targets will do.");
const DOCUMENT: Attribute =
    Optional.of(Type::String, "document", "A session document to use in place of AWS's own.");
const REASON: Attribute = Optional.of(Type::String, "reason", "Why you are connecting, for AWS's audit log.");
const WAIT: Attribute =
    Optional.of(Type::String, "wait", "How long a connection waits for the target. By default, 5m.");
const LINGER: Attribute = Optional.of(
    Type::String,
    "linger",
    "How long a pause ends a reply once the input has ended. By default, only the destination's close does.",
);
const KEEPALIVE: Attribute = Optional.of(
    Type::Bool,
    "keepalive",
    "Whether open connections hold off the idle timeout, as they do by default.",
);
const LOCAL_PORT: Attribute =
    Defaulted.of(Type::Number, "local_port", "The port to listen on. By default, a free one.");
const LOCAL_HOST: Attribute = Output.of(Type::String, "local_host", "The address to connect to.");
const LOCAL_ENDPOINT: Attribute =
    Output.of(Type::String, "local_endpoint", "local_host and local_port, joined by a colon.");

pub const FORWARD_SCHEMA: Block = Block {
    description: "A local port that leads to a private host, for as long as the run needs it.",
    attributes: &[
        TARGET,
        ANY_TARGET,
        Required.of(Type::Number, "remote_port", "The port to reach."),
        Optional.of(
            Type::String,
            "remote_host",
            "The host to reach from the target. By default, the target itself.",
        ),
        DOCUMENT,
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
        REASON,
        WAIT,
        LINGER,
        KEEPALIVE,
        LOCAL_PORT,
        LOCAL_HOST,
        LOCAL_ENDPOINT,
    ],
    blocks: &[],
};

pub const PROXY_SCHEMA: Block = Block {
    description: "A SOCKS5 and HTTP proxy that reaches private hosts by their own names, for as long as the run needs it.",
    attributes: &[
        TARGET,
        ANY_TARGET,
        Optional.of(
            Type::Strings,
            "routes",
            "The hosts, *.DOMAINs and CIDR ranges to reach through the target. By default, all of them.",
        ),
        Optional.of(Type::Number, "max_sessions", "The most sessions to have open at once. By default, 16."),
        DOCUMENT,
        REASON,
        WAIT,
        LINGER,
        KEEPALIVE,
        LOCAL_PORT,
        LOCAL_HOST,
        LOCAL_ENDPOINT,
        Output.of(Type::String, "url", "The proxy's http:// URL, for a provider's proxy_url."),
    ],
    blocks: &[],
};

/// The default of `wait`. The target may have been created by this very run, and still be booting.
const DEFAULT_WAIT: Duration = Duration::from_secs(5 * 60);

/// Reads the resource as a tunnel with one forward.
pub fn read_forward(config: &Config) -> Result<TunnelSpec, Problem> {
    let destination = Destination {
        host: config.parse("remote_host", parse::host)?,
        port: config.required("remote_port", parse::port)?,
    };
    let local = LocalAddress::Tcp(Bind::Loopback, local_port(config)?);
    Ok(TunnelSpec { forwards: vec![ForwardSpec { local, destination }], ..read_common(config)? })
}

/// Reads the resource as a tunnel with only a proxy.
pub fn read_proxy(config: &Config) -> Result<TunnelSpec, Problem> {
    let patterns =
        config.texts::<Vec<_>>("routes")?.iter().map(|text| Pattern::parse(text)).collect::<Result<_, _>>();
    let max_sessions = config.parse("max_sessions", ProxySpec::parse_max_sessions)?;
    let proxy = ProxySpec {
        bind: Bind::Loopback,
        port: local_port(config)?,
        routes: Routes(patterns.map_err(|why| config.invalid("routes", why))?),
        max_sessions: max_sessions.unwrap_or(ProxySpec::DEFAULT_MAX_SESSIONS),
    };
    Ok(TunnelSpec { proxy: Some(proxy), ..read_common(config)? })
}

/// It can't be given as 0, because Terraform won't let a result differ from what was configured.
fn local_port(config: &Config) -> Result<u16, Problem> {
    Ok(config.parse("local_port", parse::port)?.unwrap_or(0))
}

fn read_common(config: &Config) -> Result<TunnelSpec, Problem> {
    let session = SessionSpec {
        document: config.text("document")?,
        parameters: None,
        reason: config.text("reason")?,
        sessions: config.parse("sessions", Sessions::parse)?.unwrap_or_default(),
        no_keepalive: config.parse("keepalive", parse::boolean)? == Some(false),
    };
    let max_duration = config.parse("max_tunnel_duration", TunnelDuration::parse)?;
    let endpoint = EndpointSpec { id: config.text("endpoint_id")?, max_duration };
    let via = Via::new(config.text("via")?.as_deref(), session, endpoint)
        .map_err(|why| config.invalid("via", why))?;
    let takes_any = config.parse("any_target", parse::boolean)?.unwrap_or_default();
    let defaults = TunnelSpec::new(config.required("target", Target::parse)?.or_any(takes_any), via);
    Ok(TunnelSpec {
        port_hint: Some("choose another local_port, or leave it out".into()),
        allows_absent_target: true,
        connection_wait: config.parse("wait", parse::duration)?.unwrap_or(DEFAULT_WAIT),
        linger: config.parse("linger", parse::duration)?,
        ..defaults
    })
}

/// The seed that gives a resource the same free port in each phase of a run. OpenTofu hands the plan's port to the
/// apply when it comes from a module.
pub fn port_seed(identity: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(identity)
}

pub fn outputs(address: SocketAddr) -> Outputs {
    vec![
        ("local_host", address.ip().to_string().into()),
        ("local_port", address.port().into()),
        ("local_endpoint", address.to_string().into()),
    ]
}
