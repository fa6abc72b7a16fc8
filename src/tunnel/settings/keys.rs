//! The table of settings. Later releases must read today's files, so a key never goes away or changes its meaning.

use super::field::{Field, Storage, field};
use super::key::Key;
use super::key::Resources::{Both, Forward, Proxy};
use super::key::Shape::{List, Number, Path, Switch, Table, Text};
use super::values;
use crate::aws::AccountId;
use crate::aws::instance_connect::TunnelDuration;
use crate::aws::rds::Engine;
use crate::aws::targets::Target;
use crate::base::parse;
use crate::tunnel::{Pattern, ProxySpec, Sessions};

const PORT_HINT: &str = "remote-host, local-port and local-socket go with port, and not with L";
const PROXY_HINT: &str = "route and max-sessions are for D or transparent";

/// Every setting, in the order in which a command line for ssh or kubectl has their flags.
pub static KEYS: &[Key] = &[
    // The identity.
    Key::new("profile", Text, field!(identity.profile, values::text))
        .in_any_file()
        .choosing_identity()
        .implied_if(|settings| settings.identity.drops_profile),
    Key::new("region", Text, field!(identity.region, parse::region)).in_any_file(),
    Key::new("account", Text, field!(identity.account, AccountId::parse)).in_any_file(),
    Key::new("role-arn", List, field!(identity.role_arn, values::text))
        .choosing_identity()
        .with_protected_default(),
    Key::new("external-id", Text, field!(identity.external_id, values::text)).tied_to(&["role-arn"]),
    Key::new("role-session-name", Text, field!(identity.role_session_name, values::text))
        .goes_with(&["role-arn"]),
    Key::new("source-identity", Text, field!(identity.source_identity, values::text)).goes_with(&["role-arn"]),
    Key::new("endpoint-url", Text, field!(identity.endpoint_url, values::endpoint_url)),
    Key::new("ca-bundle", Path, field!(identity.ca_bundle, values::path)),
    // The target.
    Key::new("target", Text, field!(session.node.target, Target::parse)).in_any_file().in_terraform(
        Both.have(
            "target",
            "An id, a Name tag, tag:KEY=VALUE, a private IP or DNS name, or ecs:CLUSTER/SERVICE.",
        )
        .required(),
    ),
    Key::new("any", Switch, field!(session.node.any, parse::boolean))
        .in_any_file()
        .in_terraform(Both.have("any_target", "Whether one of several matching targets will do.")),
    Key::new("wait", Text, field!(session.node.wait, parse::duration))
        .in_terraform(Both.have("wait", "How long a connection waits for the target. By default, 5m.")),
    // The forwards.
    Key::new("port", Number, field!(listen.port, parse::port))
        .in_any_file()
        .implied_if(|settings| settings.listen.rds.is_some())
        .in_terraform(Forward.have("remote_port", "The port to reach.").required()),
    Key::new("remote-host", Text, field!(listen.remote_host, parse::host))
        .in_any_file()
        .requires(&["port"], PORT_HINT)
        .in_terraform(
            Forward.have("remote_host", "The host to reach from the target. By default, the target itself."),
        ),
    Key::new("rds", Text, field!(listen.rds, parse::word)).in_any_file().excludes(&["remote-host"]),
    Key::new("local-port", Number, field!(listen.local_port, parse::local_port))
        .in_any_file()
        .requires(&["port"], PORT_HINT),
    Key::new("local-socket", Path, field!(listen.local_socket, values::path))
        .requires(&["port"], PORT_HINT)
        .excludes(&["local-port", "bind"]),
    Key::new("bind", List, field!(listen.bind, values::bind)),
    Key::new("allow-from", List, field!(listen.allow_from, values::client_range)).with_protected_default(),
    Key::new("L", List, field!(listen.forwards, values::ssh_forward))
        .in_any_file_unless(|text| values::ssh_forward(text).is_ok_and(|forward| forward.bind.is_some())),
    // The database login.
    Key::new("rds-user", Text, field!(login.rds_user, values::database_user))
        .goes_with(&["rds"])
        .setting_variables()
        .in_terraform(Forward.have("rds_user", "The database user that rds_login logs clients in as.")),
    Key::new("rds-login", Switch, field!(login.rds_login, parse::boolean)).goes_with(&["rds"]).in_terraform(
        Forward.have("rds_login", "Whether the port logs its clients in with IAM, once they have given its password."),
    ),
    Key::new("rds-engine", Text, field!(login.rds_engine, Engine::parse)).in_any_file().in_terraform(
        Forward.have("rds_engine", "postgres, or mysql for MySQL and MariaDB. By default, the usual one for the port."),
    ),
    // The proxy.
    Key::new("D", Text, field!(listen.proxy, values::proxy_address))
        .in_any_file_unless(|text| values::proxy_address(text).is_ok_and(|proxy| proxy.bind.is_some()))
        .refused_in_exec("D gives a command its proxy variables, and those can't be set"),
    Key::new("transparent", Switch, field!(listen.transparent, parse::boolean)),
    Key::new("route", List, field!(listen.routes, Pattern::parse))
        .in_any_file()
        .requires(&["D", "transparent"], PROXY_HINT)
        .refused_in_exec("route decides which of a command's requests use the tunnel, and so can't be set")
        .in_terraform(Proxy.have(
            "routes",
            "The hosts, patterns such as *.corp.internal, and CIDR ranges to reach through the target. By default, all of them.",
        )),
    // The transport.
    Key::new("via", Text, field!(session.transport.via, values::via))
        .in_terraform(Both.have("via", "ssm, which is the default, connector or instance-connect.")),
    Key::new("connector-port", Number, field!(session.transport.connector_port, parse::port)).for_a_connector()
        .in_terraform(Both.have("connector_port", "The port of the target's connector. By default, 7767.")),
    Key::new("endpoint-id", Text, field!(session.transport.endpoint_id, values::text)).in_terraform(
        Forward.have("endpoint_id", "The EC2 Instance Connect Endpoint. By default, the nearest."),
    ),
    Key::new(
        "max-tunnel-duration",
        Text,
        field!(session.transport.max_tunnel_duration, TunnelDuration::parse),
    )
    .in_terraform(Forward.have(
        "max_tunnel_duration",
        "How long Instance Connect may keep each connection: up to 3600 seconds, or a duration \
             such as 15m.",
    )),
    Key::new("linger", Text, field!(session.linger, parse::duration)).unused_by_connector("a connector passes the end of the input on").in_terraform(Both.have(
        "linger",
        "How long a pause ends a reply once the input has ended. By default, only the \
             destination's close does.",
    )),
    // The sessions.
    Key::new("document", Text, field!(session.document, values::text))
        .for_sessions()
        .in_terraform(Both.have("document", "A session document to use in place of AWS's own.")),
    Key::new("reason", Text, field!(session.node.reason, values::text))
        .for_sessions()
        .in_terraform(Both.have("reason", "Why you are connecting, for AWS's audit log.")),
    Key::new("no-keepalive", Switch, field!(session.no_keepalive, parse::boolean))
        .for_sessions()
        .in_terraform(
            Both.have(
                "keepalive",
                "Whether open connections hold off the idle timeout, as they do by default.",
            )
            .negated(),
        ),
    Key::new("sessions", Number, field!(listen.sessions, Sessions::parse))
        .in_any_file()
        .for_sessions()
        .in_terraform(
            Both.have(
                "sessions",
                "Exactly how many sessions to open. By default, one for a connector, and otherwise as many as needed.",
            ),
        ),
    Key::new("max-sessions", Number, field!(listen.max_sessions, ProxySpec::parse_max_sessions))
        .in_any_file()
        .requires(&["D", "transparent"], PROXY_HINT)
        .for_sessions()
        .unused_by_connector("a connector reaches every destination over the same sessions")
        .in_terraform(Proxy.have("max_sessions", "The most sessions to have open at once. By default, 16.")),
    // What only some commands use.
    Key::new("idle-timeout", Text, field!(idle.idle_timeout, parse::duration)).in_any_file(),
    Key::new("description", Text, field!(description, values::text)).in_any_file(),
    Key::new("env", Table, field!(env, values::variable)).setting_variables(),
];
