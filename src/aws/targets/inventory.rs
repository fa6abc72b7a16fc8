//! Every managed node and container, described for a person.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use aws_sdk_ssm::types::{InstanceInformation, PingStatus};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use tracing::{debug, warn};

use super::{Selector, Target};
use crate::aws::call::Repeat;
use crate::aws::ec2::MAX_FILTER_VALUES;
use crate::aws::ecs::{Container, ExecStatus};
use crate::aws::{Aws, optional_calls};
use crate::base::failure::{Failure, Kind};

/// The time limit on a call that only adds to what is known. A private network may have a way to Systems Manager, and
/// none to EC2 or ECS.
pub const OPTIONAL_CALL_TIMEOUT: Duration = Duration::from_secs(20);
const CALLS_AT_ONCE: usize = 4;
const ONLINE: &str = "online";

type Tags = BTreeMap<String, String>;

#[derive(Debug, Serialize)]
pub struct ListedNode {
    /// An instance's `Name` tag, or a container's [path](Container::path).
    pub name: Option<String>,
    pub id: String,
    pub state: &'static str,
    pub address: Option<String>,
    pub host_name: Option<String>,
    pub platform: Option<String>,
    pub agent_version: Option<String>,
    /// Its tags, which only EC2 and ECS will tell.
    pub tags: Option<Tags>,
}

/// A condition on the nodes to list.
#[derive(Debug, Clone)]
pub enum NodeFilter {
    Tag {
        key: String,
        value: String,
    },
    /// A part of a name, id, address or host name, in lower case.
    Text(String),
}

impl ListedNode {
    fn managed(node: InstanceInformation, tags: &mut HashMap<String, Tags>) -> Self {
        let id = node.instance_id.unwrap_or_default();
        let tags = tags.remove(&id);
        Self {
            name: tags.as_ref().and_then(|tags| tags.get("Name")).filter(|name| !name.is_empty()).cloned(),
            id,
            state: state(node.ping_status == Some(PingStatus::Online)),
            address: node.ip_address,
            host_name: node.computer_name,
            platform: node.platform_name.or(node.platform_type.map(|kind| kind.to_string())),
            agent_version: node.agent_version,
            tags,
        }
    }

    fn container(container: Container) -> Self {
        Self {
            name: Some(container.path()),
            id: container.id.to_string(),
            state: state(container.is_online()),
            address: container.address,
            host_name: None,
            platform: container.platform,
            agent_version: None,
            tags: Some(container.tags),
        }
    }

    pub fn is_online(&self) -> bool {
        self.state == ONLINE
    }

    fn mentions(&self, text: &str) -> bool {
        let fields = [&self.name, &self.address, &self.host_name].into_iter().flatten();
        fields.chain([&self.id]).any(|field| field.to_lowercase().contains(text))
    }
}

fn state(is_online: bool) -> &'static str {
    if is_online { ONLINE } else { "offline" }
}

impl NodeFilter {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.starts_with("tag:")
            && let Selector::Tag { key, value } = Target::parse(text)?.selector
        {
            return Ok(Self::Tag { key, value });
        }
        Ok(Self::Text(text.to_lowercase()))
    }
}

impl Aws {
    /// The managed nodes, and the containers that have ECS Exec enabled: online ones first, and then by name.
    pub async fn inventory(&self, filter: Option<&NodeFilter>) -> Result<Vec<ListedNode>, Failure> {
        let tag = match filter {
            Some(NodeFilter::Tag { key, value }) => Some((key, value)),
            _ => None,
        };
        // Systems Manager can filter by tags that it doesn't show.
        let managed = async {
            match tag {
                Some((key, value)) => self.list_nodes(Some((&format!("tag:{key}"), value))).await,
                None => self.list_nodes(None).await,
            }
        };
        let mut denial = None;
        let managed = match optional_calls(managed).await {
            Err(failure) if failure.kind == Kind::Denied => {
                denial = Some(failure);
                Vec::new()
            }
            outcome => outcome?,
        };
        let (mut tags, mut containers) = tokio::join!(self.instance_tags(&managed), self.exec_containers());
        match denial {
            Some(denial) if containers.is_empty() => {
                return Err(self.invalidate_if_rejected(&self.credentials().await?, denial).await);
            }
            Some(denial) => warn!("{}", denial.context("only containers are listed").explained()),
            None => {}
        }

        if let Some((key, value)) = tag {
            containers.retain(|container| container.tags.get(key) == Some(value));
        }
        let managed = managed.into_iter().map(|node| ListedNode::managed(node, &mut tags));
        let mut nodes: Vec<_> = managed.chain(containers.into_iter().map(ListedNode::container)).collect();
        if let Some(NodeFilter::Text(text)) = filter {
            nodes.retain(|node| node.mentions(text));
        }
        nodes.sort_by_cached_key(|it| (!it.is_online(), it.name.is_none(), it.name.clone(), it.id.clone()));
        Ok(nodes)
    }

    /// The tags of those nodes that are instances, by id. After a failure, the rest go without.
    async fn instance_tags(&self, nodes: &[InstanceInformation]) -> HashMap<String, Tags> {
        let ids = nodes.iter().filter_map(|node| node.instance_id.as_deref());
        let ids: Vec<_> = ids.filter(|id| id.starts_with("i-")).collect();
        let mut calls = Vec::new();
        for ids in ids.chunks(MAX_FILTER_VALUES) {
            calls.push(in_time(self.instances("instance-id", ids, Repeat::Briefly)));
        }
        let mut answers = stream::iter(calls).buffered(CALLS_AT_ONCE);
        let mut tags = HashMap::new();
        while let Some(answer) = answers.next().await {
            let Some(instances) = optional("names", answer) else { break };
            tags.extend(instances.into_iter().map(|instance| (instance.id, instance.tags)));
        }
        tags
    }

    /// The containers that have ECS Exec enabled, in the clusters that the caller may look into.
    async fn exec_containers(&self) -> Vec<Container> {
        let in_cluster = |cluster: String| async move {
            let containers = in_time(self.cluster_containers(&cluster)).await;
            optional(&format!("the tasks of {cluster}"), containers).unwrap_or_default()
        };
        let clusters = optional("ECS tasks", in_time(self.ecs_clusters()).await).unwrap_or_default();
        let mut containers = stream::iter(clusters).map(in_cluster).buffered(CALLS_AT_ONCE).concat().await;
        containers.retain(|container| container.exec != ExecStatus::Disabled);
        containers
    }
}

/// Makes a call that the inventory can do without.
async fn in_time<T>(call: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let late = |_| Kind::Unreachable.because("AWS did not answer in time");
    tokio::time::timeout(OPTIONAL_CALL_TIMEOUT, optional_calls(call)).await.map_err(late)?
}

/// Takes a part that the inventory is of use without, so that no failure is an error.
fn optional<T>(part: &str, outcome: Result<T, Failure>) -> Option<T> {
    match outcome {
        Ok(items) => return Some(items),
        Err(failure) if failure.kind == Kind::Denied => debug!("{part} are left out: {failure}"),
        Err(failure) => warn!("{part} are left out: {failure}"),
    }
    None
}
