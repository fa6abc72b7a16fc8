//! Telling a service's own container from its sidecars.

use std::collections::BTreeSet;

use super::Container;

/// The names that AWS and the vendors give to containers that only watch or serve another. Proxies such as `envoy` and
/// `nginx` are left out, since one of those may be the service itself.
const SIDECARS: &[&str] = &[
    "aws-otel-collector",
    "cloudwatch-agent",
    "datadog-agent",
    "datadog-log-router",
    "fluent-bit",
    "log-router",
    "log_router",
    "newrelic-infra",
    "otel-collector",
    "xray-daemon",
];
/// The starts of the names of containers that AWS adds to a task.
const ADDED_BY_AWS: &[&str] = &["aws-guardduty-agent", "ecs-service-connect"];

/// The name of the container that is the service itself, if that is beyond doubt: the only one, the one named as the
/// service is, or the only one that is not a known sidecar.
///
/// Whether ECS Exec is running in it makes no difference, or a command would go to a sidecar whenever it isn't.
pub fn own_container(containers: &[Container]) -> Option<&str> {
    let mut names: BTreeSet<&str> = containers.iter().map(|container| &*container.name).collect();
    if let Some(service) = containers.first()?.service()
        && let Some(name) = names.get(service)
    {
        return Some(name);
    }
    if names.len() > 1 {
        names.retain(|name| !is_sidecar(name));
    }
    if names.len() == 1 { names.pop_first() } else { None }
}

fn is_sidecar(name: &str) -> bool {
    SIDECARS.contains(&name) || ADDED_BY_AWS.iter().any(|start| name.starts_with(start))
}
