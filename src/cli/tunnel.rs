//! The commands that carry connections.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args};

use super::ssh::PushKeyArgs;
use super::values::{self, ProxyAddress, SshForward};
use crate::aws::instance_connect::TunnelDuration;
use crate::aws::targets::Target;
use crate::background::registry::Name;
use crate::base::parse;
use crate::tunnel::{Bind, Pattern, ProxySpec, Sessions, TunnelSpec, Via};

/// Listen on a local port, and forward each connection through a target
///
/// It listens on the remote port's number unless you choose another, or on a free port if that number is under
/// 1024. The port stays open until you stop the command. A dropped link to AWS is resumed without disturbing open
/// connections, and a session that has ended is replaced on the next connection.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel forward --target i-0123456789abcdef0 --remote-host db.internal \\
      --port 5432
  ssm-tunnel forward --target i-0123456789abcdef0 --port 80 --local-port 8080 \\
      --detach --name web
  ssm-tunnel forward --target i-0123456789abcdef0 -L 5432:db.internal:5432 \\
      -L 6379:cache.internal:6379
  ssm-tunnel forward --target i-0123456789abcdef0 -D 1080 \\
      --route '*.corp.internal'")]
pub struct ForwardArgs {
    #[command(flatten)]
    pub tunnel: TunnelArgs,

    /// Go into the background once the tunnel is usable, unless the same tunnel is there already
    #[arg(long)]
    pub detach: bool,

    /// What `status` and `stop` call this tunnel [default with --detach: after its destination, as in db-5432]
    #[arg(long)]
    pub name: Option<Name>,

    #[command(flatten)]
    pub idle: IdleArgs,
}

#[derive(Debug, Clone, Default, Args)]
pub struct IdleArgs {
    /// Stop a tunnel once it has had no connection open for this long, such as 8h [default: 0, which is never]
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    pub idle_timeout: Option<Duration>,
}

/// Run a command, with tunnels that last as long as it does
///
/// The command finds its tunnel in SSM_TUNNEL_HOST and SSM_TUNNEL_PORT, and several in SSM_TUNNEL_PORT_1,
/// SSM_TUNNEL_PORT_2 and so on. In its arguments, {host}, {port} and {port_2} are replaced, except after a $;
/// write {{port}} for the text itself. The local port is a free one unless you choose it. With -D, HTTPS_PROXY and
/// its kin are set, and {proxy} is the URL.
///
/// Signals are passed on, and the tunnels stay up until the command ends. The exit status is the command's,
/// or 255 if ssm-tunnel itself fails.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel exec --target i-0123456789abcdef0 --remote-host db.internal \\
      --port 5432 -- psql -h {host} -p {port}
  ssm-tunnel exec --tunnel db -- psql -h {host} -p {port}
  ssm-tunnel exec --target bastion -D 0 -- curl https://wiki.internal
  ssm-tunnel exec --role-arn arn:aws:iam::123456789012:role/deploy \\
      --export-credentials -- ./deploy.sh")]
pub struct ExecArgs {
    /// Use this tunnel or group from ssm-tunnel.toml, with any flags in place of its keys; repeat it for more
    #[arg(long = "tunnel", value_name = "NAME", group = "destination")]
    pub saved: Vec<Name>,

    /// Read --tunnel from this file, which may set every key, instead of looking for one
    #[arg(long, value_name = "FILE", requires = "saved")]
    pub config: Option<PathBuf>,

    /// Give the command the keys that ssm-tunnel uses, after any --role-arn; this needs no target
    #[arg(long)]
    pub export_credentials: bool,

    /// Set the variables with which psql, mysql and their kin log in to the first tunnel's database as this IAM user
    #[arg(long, value_name = "USER", value_parser = NonEmptyStringValueParser::new())]
    pub rds_user: Option<String>,

    /// The command and its arguments
    #[arg(last = true, required = true)]
    pub command: Vec<OsString>,

    #[command(flatten)]
    pub tunnel: TunnelArgs,
}

#[derive(Debug, Clone, Default, Args)]
pub struct TunnelArgs {
    #[command(flatten)]
    pub session: SessionArgs,

    #[command(flatten)]
    pub listen: ListenArgs,

    /// Open exactly this many sessions, from 1 to 16, for parallel transfers [default: 1, and up to 4 when busy]
    #[arg(long, value_name = "N", value_parser = Sessions::parse, help_heading = "Session options")]
    pub sessions: Option<Sessions>,

    /// Print a line of JSON for each forward once it is usable
    #[arg(long)]
    pub json: bool,
}

/// Carry one connection on stdin and stdout, as ssh's ProxyCommand
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssh -o ProxyCommand='ssm-tunnel stdio --target %h --port %p' \\
      ec2-user@i-0123456789abcdef0
  ssm-tunnel stdio --target bastion --push-key ~/.ssh/id_ed25519.pub \\
      --user ec2-user
  printf 'PING\\r\\n' | ssm-tunnel stdio --target i-0123456789abcdef0 \\
      --remote-host cache --port 6379")]
pub struct StdioArgs {
    #[command(flatten)]
    pub session: SessionArgs,

    /// The host to reach from the target [default: the target itself]
    #[arg(long, value_name = "HOST", value_parser = parse::host)]
    pub remote_host: Option<String>,

    /// The port to reach
    #[arg(long, alias = "remote-port", default_value_t = 22, value_parser = parse::port)]
    pub port: u16,

    /// Take this off the end of the target, as a stanza from `ssh-config --suffix` asks
    #[arg(long, value_name = "SUFFIX", value_parser = super::ssh::suffix, requires = "target")]
    pub strip_suffix: Option<String>,

    #[command(flatten)]
    pub key: PushKeyArgs,
}

#[derive(Debug, Clone, Default, Args)]
pub struct TargetArgs {
    /// What to go through: an id, a Name tag, tag:KEY=VALUE, a private IP or DNS name, or ecs:CLUSTER/SERVICE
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

#[derive(Debug, Clone, Default, Args)]
pub struct SessionArgs {
    #[command(flatten)]
    pub node: TargetArgs,

    /// Use this session document, which gets the parameters portNumber and, for a remote host, host
    #[arg(long, value_name = "NAME", help_heading = "Session options")]
    pub document: Option<String>,

    /// What carries the connection; instance-connect is for instances with no agent [default: ssm]
    #[arg(long, value_name = "TRANSPORT", value_parser = Via::NAMES, help_heading = "Session options")]
    pub via: Option<String>,

    /// The EC2 Instance Connect Endpoint to use [default: the nearest to the target]
    #[arg(long, value_name = "ID", help_heading = "Session options")]
    pub endpoint_id: Option<String>,

    /// How long Instance Connect may keep each connection, up to 1h; some IAM policies require it
    #[arg(long, value_name = "DURATION", value_parser = TunnelDuration::parse, help_heading = "Session options")]
    pub max_tunnel_duration: Option<TunnelDuration>,

    /// Take a pause this long for the end of the reply, once the client has stopped sending [default: wait for
    /// the destination to close, and fail after 60s of silence]
    #[arg(long, value_name = "DURATION", value_parser = parse::duration, help_heading = "Session options")]
    pub linger: Option<Duration>,

    /// Let the session reach its idle timeout although connections are open
    #[arg(long, help_heading = "Session options")]
    pub no_keepalive: bool,
}

#[derive(Debug, Clone, Default, Args)]
#[command(group = ArgGroup::new("destination").args(["port", "rds"]).multiple(true))]
pub struct ListenArgs {
    /// The host to reach from the target [default: the target itself]
    #[arg(long, value_name = "HOST", value_parser = parse::host, requires = "destination")]
    pub remote_host: Option<String>,

    /// Take the host and the port to reach from this RDS instance or cluster
    #[arg(long, value_name = "NAME", value_parser = parse::word, conflicts_with = "remote_host")]
    pub rds: Option<String>,

    /// The port to reach
    #[arg(long, alias = "remote-port", value_parser = parse::port)]
    pub port: Option<u16>,

    /// The port to listen on, or 0 for a free one
    #[arg(long, value_name = "PORT", value_parser = parse::local_port, requires = "destination")]
    pub local_port: Option<u16>,

    /// The address to listen on [default: 127.0.0.1 and ::1]
    #[arg(long, value_name = "ADDRESS", value_parser = values::bind)]
    pub bind: Option<Bind>,

    /// Listen on a Unix socket that only you can use, instead of a port
    #[arg(long, value_name = "PATH", requires = "destination", conflicts_with_all = ["local_port", "bind"])]
    pub local_socket: Option<PathBuf>,

    /// A forward written as in ssh, with IPv6 addresses in brackets; repeat it for more
    #[arg(short = 'L', value_name = "[BIND:]LOCAL:HOST:PORT", value_parser = values::ssh_forward)]
    pub forwards: Vec<SshForward>,

    /// Listen as a SOCKS5 and HTTP proxy, whose clients name their own hosts; port 0 is a free one
    #[arg(short = 'D', value_name = "[BIND:]PORT", value_parser = values::proxy_address, help_heading = "Proxy options")]
    pub proxy: Option<ProxyAddress>,

    /// Send only this host, *.DOMAIN or CIDR range through the target, and dial the rest directly; repeat it for more
    #[arg(long = "route", value_name = "PATTERN", value_parser = Pattern::parse, help_heading = "Proxy options")]
    pub routes: Vec<Pattern>,

    /// The most sessions that the proxy has open at once, over all destinations [default: 16]
    #[arg(long, value_name = "N", value_parser = ProxySpec::parse_max_sessions, help_heading = "Proxy options")]
    pub max_sessions: Option<usize>,
}

impl IdleArgs {
    pub fn limit(&self, spec: TunnelSpec) -> TunnelSpec {
        TunnelSpec { idle_timeout: self.idle_timeout.filter(|time| !time.is_zero()), ..spec }
    }
}

impl ListenArgs {
    pub fn chooses_a_port(&self) -> bool {
        self.local_port.is_some() || !self.forwards.is_empty() || self.proxy.is_some()
    }

    pub fn has_destination(&self) -> bool {
        self.port.is_some() || self.rds.is_some() || !self.forwards.is_empty() || self.proxy.is_some()
    }
}
