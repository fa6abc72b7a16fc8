//! Systems Manager's list of managed nodes.

use serde_json::{Value, json};

use super::{ApiError, page, required};
use crate::world::World;
use crate::{Platform, Target};

const DEFAULT_PAGE: u64 = 10;

pub fn describe(world: &World, input: &Value) -> Result<Value, ApiError> {
    let size = input["MaxResults"].as_u64().unwrap_or(DEFAULT_PAGE);
    if !(5..=50).contains(&size) {
        return Err(ApiError::invalid("Value at 'maxResults' must be from 5 to 50"));
    }
    let mut targets: Vec<_> = world.targets.lock().values().cloned().collect();
    targets.retain(|target| target.has_agent && !target.id.starts_with("ecs:"));

    let filters = input["Filters"].as_array().map_or(&[][..], Vec::as_slice);
    let is_tag = |filter: &Value| filter["Key"].as_str().is_some_and(|key| key.starts_with("tag:"));
    if filters.iter().any(is_tag) && !filters.iter().all(is_tag) {
        return Err(ApiError::invalid("Tag filters can't be combined with other filter types."));
    }
    for filter in filters {
        let values = filter["Values"].as_array().filter(|values| !values.is_empty());
        let values = values.ok_or_else(|| ApiError::invalid("A filter must have values"))?;
        let is_wanted = |value: &String| values.iter().any(|wanted| wanted == value);
        let key = required(filter, "Key")?;
        match key.strip_prefix("tag:") {
            Some(tag) => targets.retain(|target| target.tags.get(tag).is_some_and(is_wanted)),
            None if key == "InstanceIds" => targets.retain(|target| is_wanted(&target.id)),
            None => return Err(ApiError::new(400, "InvalidFilterKey", format!("{key} is not a filter."))),
        }
    }
    let size = world.settings.lock().ssm_page_size.min(size as usize);
    let (nodes, next) = page(targets.iter().map(information).collect(), &input["NextToken"], size)?;
    Ok(json!({ "InstanceInformationList": nodes, "NextToken": next }))
}

/// Tags can be filtered on, but are never shown.
fn information(target: &Target) -> Value {
    let (kind, name) = match target.platform {
        Platform::Linux => ("Linux", "Amazon Linux"),
        Platform::MacOs => ("MacOS", "macOS"),
        Platform::Windows => ("Windows", "Microsoft Windows Server 2022 Datacenter"),
    };
    json!({
        "InstanceId": target.id,
        "PingStatus": if target.online || target.is_stale { "Online" } else { "ConnectionLost" },
        "AgentVersion": target.agent_version,
        "PlatformType": kind,
        "PlatformName": name,
        "ResourceType": if target.id.starts_with("i-") { "EC2Instance" } else { "ManagedInstance" },
        "IPAddress": target.address.to_string(),
        "ComputerName": target.host_name.clone().unwrap_or_else(|| target.private_dns_name()),
    })
}
