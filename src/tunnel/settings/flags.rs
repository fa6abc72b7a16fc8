//! The fields of a tunnel's settings, in the groups that commands take as flags.
//!
//! A field's doc comment is its flag's help. The groups have plain comments, because a doc comment on one would become
//! the description of every command that has it.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args};
use ipnet::IpNet;

use super::values::{self, ProxyAddress, SshForward};
use crate::aws::instance_connect::TunnelDuration;
use crate::aws::targets::Target;
use crate::base::parse;
use crate::tunnel::{Bind, Pattern, ProxySpec, Sessions, Via};

// The limit on a tunnel that nobody uses.
#[derive(Debug, Clone, Default, Args)]
pub struct IdleArgs {
    /// Stop a tunnel once it has had no connection open for this long, such as 8h [default: 0, which is never]
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    pub idle_timeout: Option<Duration>,
}

// The target, for every command that starts a session.
#[derive(Debug, Clone, Default, Args)]
pub struct TargetArgs {
    /// What to go through: an id, a Name tag, tag:KEY=VALUE[,tag:KEY=VALUE], a private IP or DNS name, ecs:CLUSTER/SERVICE, or an ECS task's ARN
    #[arg(long, value_parser = Target::parse)]
    pub target: Option<Target>,

    /// If the target matches several nodes, use one, and fail over to another
    #[arg(long, help_heading = "Session options")]
    pub any: bool,

    /// How long to wait for a target that is not online yet, such as 90s or 5m [default: 0]
    #[arg(long, value_name = "DURATION", value_parser = parse::duration, help_heading = "Session options")]
    pub wait: Option<Duration>,

    /// Why you are connecting, for AWS's audit log
    #[arg(long, value_name = "TEXT", help_heading = "Session options")]
    pub reason: Option<String>,
}

// The way to a destination, for every command that carries a connection.
#[derive(Debug, Clone, Default, Args)]
pub struct SessionArgs {
    #[command(flatten)]
    pub node: TargetArgs,

    /// Use this session document, which gets the parameters portNumber and host only if --port and --remote-host are given
    #[arg(long, value_name = "NAME", help_heading = "Session options")]
    pub document: Option<String>,

    #[command(flatten)]
    pub transport: TransportArgs,

    /// Take a pause this long for the end of the reply, once the client has stopped sending [default: wait for
    /// the destination to close, and fail after 60s of silence]
    #[arg(long, value_name = "DURATION", value_parser = parse::duration, help_heading = "Session options")]
    pub linger: Option<Duration>,

    /// Let the session reach its idle timeout although connections are open
    #[arg(long, help_heading = "Session options")]
    pub no_keepalive: bool,
}

// The transport. `ssh-config` takes these too.
#[derive(Debug, Clone, Default, Args)]
pub struct TransportArgs {
    /// What carries the connection; connector needs one running on the target, and instance-connect is for instances with no agent [default: ssm]
    #[arg(long, value_name = "TRANSPORT", value_parser = Via::NAMES, help_heading = "Session options")]
    pub via: Option<String>,

    /// The port that the target's connector listens on [default: 7767]
    #[arg(long, value_name = "PORT", value_parser = parse::port, help_heading = "Session options")]
    pub connector_port: Option<u16>,

    /// The EC2 Instance Connect Endpoint to use [default: the nearest to the target]
    #[arg(long, value_name = "ID", help_heading = "Session options")]
    pub endpoint_id: Option<String>,

    /// How long Instance Connect may keep each connection, up to 1h; some IAM policies require it
    #[arg(long, value_name = "DURATION", value_parser = TunnelDuration::parse, help_heading = "Session options")]
    pub max_tunnel_duration: Option<TunnelDuration>,
}

// The forwards and the proxy: where to listen, and what to reach.
#[derive(Debug, Clone, Default, Args)]
#[command(group = ArgGroup::new("destination").args(["port", "rds", "document"]).multiple(true))]
pub struct ListenArgs {
    /// The host to reach from the target [default: the target itself]
    #[arg(long, value_name = "HOST", value_parser = parse::host, requires = "destination")]
    pub remote_host: Option<String>,

    /// Take the host and the port to reach from this RDS instance, cluster or proxy, or from CLUSTER/reader
    #[arg(long, value_name = "NAME", value_parser = parse::word, conflicts_with = "remote_host")]
    pub rds: Option<String>,

    /// The port to reach
    #[arg(long, alias = "remote-port", value_parser = parse::port)]
    pub port: Option<u16>,

    /// The port to listen on, or 0 for a free one
    #[arg(long, value_name = "PORT", value_parser = parse::local_port, requires = "destination")]
    pub local_port: Option<u16>,

    /// The address to listen on; repeat it for more [default: 127.0.0.1 and ::1]
    #[arg(long, value_name = "ADDRESS", value_parser = values::bind)]
    pub bind: Vec<Bind>,

    /// Let only clients in this range, or with this address, connect to the ports; repeat it for more
    #[arg(long, value_name = "CIDR", value_parser = values::client_range)]
    pub allow_from: Vec<IpNet>,

    /// Listen on a Unix socket that only you can use, instead of a port
    #[arg(long, value_name = "PATH", requires = "destination", conflicts_with_all = ["local_port", "bind"])]
    pub local_socket: Option<PathBuf>,

    /// A forward written as in ssh, with IPv6 addresses in brackets; repeat it for more
    #[arg(short = 'L', value_name = "[BIND:]LOCAL:HOST:PORT", value_parser = values::ssh_forward)]
    pub forwards: Vec<SshForward>,

    /// Listen as a SOCKS5 and HTTP proxy, whose clients name their own hosts; port 0 is a free one
    #[arg(short = 'D', value_name = "[BIND:]PORT", value_parser = values::proxy_address, help_heading = "Proxy options")]
    pub proxy: Option<ProxyAddress>,

    /// Let programs reach the hosts of --route by their own names and addresses, with no proxy setting (Linux only)
    #[arg(long, help_heading = "Proxy options")]
    pub transparent: bool,

    /// Send only this host, pattern (*.corp.internal) or CIDR range through the target, and dial the rest directly; repeat it for more
    #[arg(long = "route", value_name = "PATTERN", value_parser = Pattern::parse, help_heading = "Proxy options")]
    pub routes: Vec<Pattern>,

    /// The most sessions that -D or --transparent has open at once, over all destinations [default: 16]
    #[arg(long, value_name = "N", value_parser = ProxySpec::parse_max_sessions, help_heading = "Proxy options")]
    pub max_sessions: Option<usize>,

    /// Open exactly this many sessions, from 1 to 16, for parallel transfers; a connector spreads every connection over them [default: 1, and with no connector up to 4 when busy]
    #[arg(long, value_name = "N", value_parser = Sessions::parse, help_heading = "Session options")]
    pub sessions: Option<Sessions>,
}

impl ListenArgs {
    pub fn chooses_a_port(&self) -> bool {
        self.local_port.is_some() || !self.forwards.is_empty() || self.proxy.is_some()
    }

    pub fn has_destination(&self) -> bool {
        self.port.is_some() || self.rds.is_some() || !self.forwards.is_empty() || self.has_router()
    }

    /// Whether its clients name their own destinations.
    pub fn has_router(&self) -> bool {
        self.proxy.is_some() || self.transparent
    }
}
