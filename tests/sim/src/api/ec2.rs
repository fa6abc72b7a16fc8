//! The Elastic Compute Cloud.

use serde_json::Value;

use super::error::elements;
use super::{ApiError, Dialect, perform};
use crate::server::{Request, Response};
use crate::world::World;
use crate::{ACCOUNT, Action, Endpoint, InstanceState, Target};

pub const VERSION: &str = "2016-11-15";

pub async fn answer(world: &World, request: &Request, input: &Value) -> Response {
    let name = input["Action"].as_str().unwrap_or_default();
    let reply = match name {
        "AuthorizeClientVpnIngress" => {
            perform(world, request, Action::AuthorizeClientVpnIngress, input, |_| authorize_ingress(input))
                .await
        }
        "DescribeInstances" => {
            perform(world, request, Action::DescribeInstances, input, |_| describe_instances(world, input))
                .await
        }
        "DescribeInstanceConnectEndpoints" => {
            let act = |_: &_| describe_endpoints(world, input);
            perform(world, request, Action::DescribeInstanceConnectEndpoints, input, act).await
        }
        _ => Err(ApiError::unknown_operation(name)),
    };
    match reply {
        Ok(output) => {
            let namespace = format!("http://ec2.amazonaws.com/doc/{VERSION}/");
            Dialect::Xml
                .response(200, format!("<{name}Response xmlns=\"{namespace}\">{output}</{name}Response>"))
        }
        // EC2 wraps its errors differently from STS.
        Err(ApiError { status, code, message }) => {
            let (status, code) = match code.as_str() {
                "Throttling" => (503, "RequestLimitExceeded"),
                "AccessDenied" => (403, "UnauthorizedOperation"),
                "InvalidClientTokenId" | "SignatureDoesNotMatch" => (401, "AuthFailure"),
                "ExpiredToken" => (400, "RequestExpired"),
                "InvalidNextToken" => (400, "InvalidPaginationToken"),
                code => (status, code),
            };
            let error = elements(&[("Code", code), ("Message", &message)]);
            Dialect::Xml
                .response(status, format!("<Response><Errors><Error>{error}</Error></Errors></Response>"))
        }
    }
}

fn authorize_ingress(input: &Value) -> Result<String, ApiError> {
    match ["ClientVpnEndpointId", "TargetNetworkCidr"].into_iter().find(|name| input[name].is_null()) {
        Some(name) => Err(ApiError::new(400, "MissingParameter", format!("The request must contain {name}"))),
        None => Ok(format!("<status>{}</status>", elements(&[("code", "authorizing")]))),
    }
}

fn describe_instances(world: &World, input: &Value) -> Result<String, ApiError> {
    let mut targets: Vec<_> = world.targets.lock().values().cloned().collect();
    // Other managed nodes are not EC2's.
    targets.retain(|target| target.id.starts_with("i-") && is_listed(input, "InstanceId", &target.id));
    let field = |target: &Target, name: &str| match name {
        "instance-id" => Ok(Some(target.id.clone())),
        "private-ip-address" => Ok(Some(target.address.to_string())),
        "private-dns-name" => Ok(Some(target.private_dns_name())),
        "instance-state-name" => Ok(Some(state(target).1.into())),
        _ => Ok(target.tags.get(name.strip_prefix("tag:").ok_or_else(|| bad_filter(name))?).cloned()),
    };
    page(world, input, "reservationSet", filtered(input, targets, field)?.iter().map(reservation).collect())
}

fn reservation(target: &Target) -> String {
    let (code, name) = state(target);
    let state = elements(&[("code", code), ("name", name)]);
    let tag = |(key, value): (&String, &String)| item(&elements(&[("key", key), ("value", value)]));
    let tags: String = target.tags.iter().map(tag).collect();
    let network = if target.state == InstanceState::Terminated { String::new() } else { network(target) };
    let id = elements(&[("instanceId", &target.id)]);
    let instance =
        item(&format!("{id}<instanceState>{state}</instanceState>{network}<tagSet>{tags}</tagSet>"));
    let owner = elements(&[("reservationId", &target.id.replacen('i', "r", 1)), ("ownerId", ACCOUNT)]);
    format!("{owner}<groupSet/><instancesSet>{instance}</instancesSet>")
}

/// A second interface comes first, to catch a client that takes the first address it sees.
fn network(target: &Target) -> String {
    let second = elements(&[
        ("subnetId", "subnet-second"),
        ("vpcId", &target.vpc),
        ("privateIpAddress", "172.31.0.2"),
    ]);
    let own = elements(&[
        ("subnetId", &target.subnet),
        ("vpcId", &target.vpc),
        (
            if target.address.is_ipv4() { "privateIpAddress" } else { "ipv6Address" },
            &target.address.to_string(),
        ),
        ("privateDnsName", &target.private_dns_name()),
    ]);
    format!("<networkInterfaceSet>{}{}</networkInterfaceSet>{own}", item(&second), item(&own))
}

fn state(target: &Target) -> (&'static str, &'static str) {
    match target.state {
        InstanceState::Pending => ("0", "pending"),
        InstanceState::Running => ("16", "running"),
        InstanceState::Terminated => ("48", "terminated"),
        InstanceState::Stopped => ("80", "stopped"),
    }
}

fn describe_endpoints(world: &World, input: &Value) -> Result<String, ApiError> {
    let mut endpoints: Vec<_> = world.endpoints.lock().values().cloned().collect();
    endpoints.retain(|endpoint| is_listed(input, "InstanceConnectEndpointId", &endpoint.id));
    let field = |endpoint: &Endpoint, name: &str| match name {
        "instance-connect-endpoint-id" => Ok(Some(endpoint.id.clone())),
        "vpc-id" => Ok(Some(endpoint.vpc.clone())),
        "subnet-id" => Ok(Some(endpoint.subnet.clone())),
        "state" => Ok(Some(endpoint.state.clone())),
        _ => Err(bad_filter(name)),
    };
    let here = format!("{}:{}", world.options.host, world.port);
    let describe = |endpoint: &Endpoint| {
        elements(&[
            ("ownerId", ACCOUNT),
            ("instanceConnectEndpointId", &endpoint.id),
            ("state", &endpoint.state),
            ("dnsName", endpoint.dns_name.as_ref().unwrap_or(&here)),
            ("vpcId", &endpoint.vpc),
            ("subnetId", &endpoint.subnet),
        ])
    };
    let items = filtered(input, endpoints, field)?.iter().map(describe).collect();
    page(world, input, "instanceConnectEndpointSet", items)
}

/// Keeps what passes every filter. `field` gives the value that a filter of that name looks at.
fn filtered<T>(
    input: &Value,
    items: Vec<T>,
    field: impl Fn(&T, &str) -> Result<Option<String>, ApiError>,
) -> Result<Vec<T>, ApiError> {
    let mut kept = Vec::new();
    for item in items {
        let mut passes = true;
        for (name, number) in numbered(input, "Filter", ".Name").into_iter().zip(1..) {
            let patterns = numbered(input, &format!("Filter.{number}.Value"), "");
            let is_wanted =
                |value: String| patterns.iter().any(|it| matches(it.as_bytes(), value.as_bytes()));
            passes &= field(&item, name)?.is_some_and(is_wanted);
        }
        kept.extend(passes.then_some(item));
    }
    Ok(kept)
}

/// `*` and `?` are wildcards, unless a backslash comes first.
fn matches(pattern: &[u8], text: &[u8]) -> bool {
    match pattern {
        [] => text.is_empty(),
        [b'*', rest @ ..] => (0..=text.len()).any(|skipped| matches(rest, &text[skipped..])),
        [b'?', rest @ ..] => !text.is_empty() && matches(rest, &text[1..]),
        [b'\\', byte, rest @ ..] | [byte, rest @ ..] => {
            text.first() == Some(byte) && matches(rest, &text[1..])
        }
    }
}

fn bad_filter(name: &str) -> ApiError {
    ApiError::new(400, "InvalidParameterValue", format!("The filter '{name}' is invalid"))
}

/// An empty list of ids stands for all of them.
fn is_listed(input: &Value, list: &str, id: &str) -> bool {
    let ids = numbered(input, list, "");
    ids.is_empty() || ids.contains(&id)
}

fn numbered<'a>(input: &'a Value, prefix: &str, suffix: &str) -> Vec<&'a str> {
    (1..).map_while(|number| input[format!("{prefix}.{number}{suffix}")].as_str()).collect()
}

fn page(world: &World, input: &Value, set: &str, items: Vec<String>) -> Result<String, ApiError> {
    let size = world.settings.lock().ec2_page_size;
    let (items, next) = super::page(items, &input["NextToken"], size)?;
    let shown: String = items.iter().map(|content| item(content)).collect();
    let next = next.map(|token| elements(&[("nextToken", &token)]));
    Ok(format!("<{set}>{shown}</{set}>{}", next.unwrap_or_default()))
}

fn item(content: &str) -> String {
    format!("<item>{content}</item>")
}
