//! Every managed node, described for a person.

use std::collections::HashMap;
use std::time::Duration;

use aws_sdk_ssm::types::{InstanceInformation, PingStatus};
use serde::Serialize;
use tracing::{debug, warn};

use crate::aws::Aws;
use crate::failure::{Failure, Kind};

/// The time limit on asking EC2 for names. A private network may have a way to Systems Manager and none to EC2.
const NAMES_TIMEOUT: Duration = Duration::from_secs(20);
const ONLINE: &str = "online";

#[derive(Debug, Serialize)]
pub struct Node {
    /// Its `Name` tag, which only EC2 will tell.
    pub name: Option<String>,
    pub id: String,
    pub state: &'static str,
    pub address: Option<String>,
    pub host_name: Option<String>,
    pub platform: Option<String>,
    pub agent_version: Option<String>,
}

impl Node {
    fn new(node: InstanceInformation, names: &mut HashMap<String, String>) -> Self {
        let id = node.instance_id.unwrap_or_default();
        Self {
            name: names.remove(&id),
            id,
            state: if node.ping_status == Some(PingStatus::Online) { ONLINE } else { "offline" },
            address: node.ip_address,
            host_name: node.computer_name,
            platform: node.platform_name.or(node.platform_type.map(|kind| kind.to_string())),
            agent_version: node.agent_version,
        }
    }

    pub fn is_online(&self) -> bool {
        self.state == ONLINE
    }
}

impl Aws {
    /// Every managed node: online ones first, and then by name.
    pub async fn inventory(&self) -> Result<Vec<Node>, Failure> {
        let nodes = self.list_nodes(None).await?;
        let mut names = if nodes.is_empty() { HashMap::new() } else { self.names().await };
        let mut nodes: Vec<_> = nodes.into_iter().map(|node| Node::new(node, &mut names)).collect();
        nodes.sort_by_cached_key(|it| (!it.is_online(), it.name.is_none(), it.name.clone(), it.id.clone()));
        Ok(nodes)
    }

    /// The instances' names, by id. The list is of use without them, so nothing here is an error.
    async fn names(&self) -> HashMap<String, String> {
        match tokio::time::timeout(NAMES_TIMEOUT, self.instances(&[])).await {
            Ok(Ok(instances)) => {
                return instances.into_iter().filter_map(|it| Some((it.id, it.name?))).collect();
            }
            Ok(Err(failure)) if failure.kind == Kind::Denied => debug!("names are left out: {failure}"),
            Ok(Err(failure)) => warn!("names are left out: {failure}"),
            Err(_) => warn!("names are left out: EC2 did not answer in time"),
        }
        HashMap::new()
    }
}
