//! The keys of a tunnel's table, each with the flag that it stands for. A flag becomes a key only by being listed here.

use std::collections::BTreeMap;

use super::source::Source;
use crate::aws::instance_connect::TunnelDuration;
use crate::aws::targets::Target;
use crate::base::parse;
use crate::cli::flags::{GlobalArgs, IdleArgs, TunnelArgs, values};
use crate::tunnel::{Pattern, ProxySpec, Sessions, Via};

/// The keys of any file. One that was discovered may have come with a cloned repository, so it must not be able to open
/// a port to other machines, write a file, run a document, or send credentials somewhere new.
pub const IN_ANY_FILE: [&str; 15] = [
    "target",
    "remote-host",
    "rds",
    "port",
    "local-port",
    "L",
    "D",
    "route",
    "max-sessions",
    "any",
    "sessions",
    "profile",
    "region",
    "description",
    "idle-timeout",
];

/// The keys that a project's file may set only once the user has vouched for it.
pub const IN_TRUSTED_FILE: [&str; 18] = [
    "bind",
    "local-socket",
    "wait",
    "reason",
    "document",
    "via",
    "endpoint-id",
    "max-tunnel-duration",
    "linger",
    "no-keepalive",
    "role-arn",
    "external-id",
    "role-session-name",
    "source-identity",
    "endpoint-url",
    "ca-bundle",
    "rds-user",
    ENV,
];

/// The one key whose value is a table. Its variables are merged one by one.
pub const ENV: &str = "env";
/// The keys that choose who a tunnel acts as.
pub const IDENTITY: [&str; 2] = ["profile", "role-arn"];
/// The keys that make `exec` set variables which other programs obey, or that decide where those lead.
pub const SETTING_VARIABLES: [&str; 4] = ["D", "route", "rds-user", ENV];
pub const LISTS: [&str; 3] = ["L", "route", "role-arn"];
pub const SWITCHES: [&str; 2] = ["any", "no-keepalive"];

/// The flags that a table can stand for, and what only a table can say.
#[derive(Clone, Default)]
pub struct Flags {
    pub tunnel: TunnelArgs,
    pub global: GlobalArgs,
    pub idle: IdleArgs,
    pub rds_user: Option<String>,
    pub description: Option<String>,
    /// The variables for `exec`, with their placeholders.
    pub env: BTreeMap<String, String>,
}

impl Flags {
    /// Parses a key's value as its flag's would be. A flag that is set already stays as it is, and a list grows.
    pub fn fill(&mut self, key: &str, text: &str, source: &Source) -> Result<(), String> {
        let Self {
            tunnel: TunnelArgs { session, listen, sessions, .. },
            global,
            idle,
            rds_user,
            description,
            env,
        } = self;
        match key {
            "target" => fill(&mut session.node.target, Target::parse(text)?),
            "remote-host" => fill(&mut listen.remote_host, parse::host(text)?),
            "rds" => fill(&mut listen.rds, parse::word(text)?),
            "rds-user" => fill(rds_user, text),
            "port" => fill(&mut listen.port, parse::port(text)?),
            "local-port" => fill(&mut listen.local_port, parse::local_port(text)?),
            "L" => listen.forwards.push(values::ssh_forward(text)?),
            "D" => fill(&mut listen.proxy, values::proxy_address(text)?),
            "route" => listen.routes.push(Pattern::parse(text)?),
            "max-sessions" => fill(&mut listen.max_sessions, ProxySpec::parse_max_sessions(text)?),
            "any" => session.node.any |= parse::boolean(text)?,
            "sessions" => fill(sessions, Sessions::parse(text)?),
            "profile" => fill(&mut global.profile, text),
            "region" => fill(&mut global.region, parse::region(text)?),
            "description" => fill(description, text),
            "idle-timeout" => fill(&mut idle.idle_timeout, parse::duration(text)?),
            ENV => {
                let (name, value) = text.split_once('=').ok_or("it has no value")?;
                env.entry(name.into()).or_insert(value.into());
            }
            "bind" => fill(&mut listen.bind, values::bind(text)?),
            "local-socket" => fill(&mut listen.local_socket, source.resolve(text)),
            "wait" => fill(&mut session.node.wait, parse::duration(text)?),
            "reason" => fill(&mut session.node.reason, text),
            "document" => fill(&mut session.document, text),
            "via" => {
                fill(&mut session.via, Via::new(Some(text), <_>::default(), <_>::default()).map(|_| text)?)
            }
            "endpoint-id" => fill(&mut session.endpoint_id, text),
            "max-tunnel-duration" => fill(&mut session.max_tunnel_duration, TunnelDuration::parse(text)?),
            "linger" => fill(&mut session.linger, parse::duration(text)?),
            "no-keepalive" => session.no_keepalive |= parse::boolean(text)?,
            "role-arn" => global.role_arn.push(text.into()),
            "external-id" => fill(&mut global.external_id, text),
            "role-session-name" => fill(&mut global.role_session_name, text),
            "source-identity" => fill(&mut global.source_identity, text),
            "endpoint-url" => fill(&mut global.endpoint_url, values::endpoint_url(text)?),
            "ca-bundle" => fill(&mut global.ca_bundle, source.resolve(text)),
            _ => return Err("it is not a key".into()),
        }
        Ok(())
    }

    /// Whether these flags have one of the keys that others [go with](goes_with).
    pub fn has(&self, key: &str) -> bool {
        match key {
            "port" => self.tunnel.listen.port.is_some() || self.has("rds"),
            "rds" => self.tunnel.listen.rds.is_some(),
            "D" => self.tunnel.listen.proxy.is_some(),
            "role-arn" => !self.global.role_arn.is_empty(),
            _ => false,
        }
    }

    /// Whether these flags set a key aside altogether: as a list that they replace, or as one that would contradict them.
    pub fn displace(&self, key: &str) -> bool {
        let listen = &self.tunnel.listen;
        match key {
            "L" => !listen.forwards.is_empty(),
            "route" => !listen.routes.is_empty(),
            "profile" => self.global.profile.is_some() || self.global.drops_profile,
            "rds" => listen.remote_host.is_some(),
            "remote-host" | "port" => listen.rds.is_some(),
            "role-arn" => !self.global.role_arn.is_empty(),
            "local-socket" => listen.local_port.is_some() || listen.bind.is_some(),
            "local-port" | "bind" => listen.local_socket.is_some(),
            _ => false,
        }
    }
}

/// Whether only a trusted file may have this setting.
pub fn needs_trust(key: &str, text: &str) -> bool {
    match key {
        "L" => values::ssh_forward(text).is_ok_and(|forward| forward.bind.is_some()),
        "D" => values::proxy_address(text).is_ok_and(|address| address.bind.is_some()),
        // An empty list of roles assumes none.
        _ => IN_TRUSTED_FILE.contains(&key) && !text.is_empty(),
    }
}

/// The key without which this one means nothing.
pub fn goes_with(key: &str) -> Option<&'static str> {
    match key {
        "remote-host" | "local-port" | "local-socket" => Some("port"),
        "rds-user" => Some("rds"),
        "route" | "max-sessions" => Some("D"),
        "external-id" | "role-session-name" | "source-identity" => Some("role-arn"),
        _ => None,
    }
}

fn fill<T>(flag: &mut Option<T>, value: impl Into<T>) {
    flag.get_or_insert(value.into());
}

pub fn all() -> impl Iterator<Item = &'static str> {
    IN_ANY_FILE.into_iter().chain(IN_TRUSTED_FILE)
}

/// The key that is most like a mistyped one.
pub fn nearest(written: &str) -> &'static str {
    let written = written.to_lowercase().replace('_', "-");
    // As Terraform and `--json` call it.
    if written == "remote-port" {
        return "port";
    }
    // Spelling alone would take `host` for `port`.
    let likeness = |name: &str| {
        let shares_a_word = name.split('-').any(|word| written.split('-').any(|it| it == word));
        strsim::normalized_damerau_levenshtein(&written, &name.to_lowercase())
            + if shares_a_word { 0.25 } else { 0.0 }
    };
    all().max_by(|one, other| likeness(one).total_cmp(&likeness(other))).unwrap_or_default()
}
