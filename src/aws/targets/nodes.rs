//! Managed nodes, as Systems Manager lists them. No other permission is needed to find one.

use std::collections::HashSet;

use aws_sdk_ssm::operation::describe_instance_information::DescribeInstanceInformationOutput;
use aws_sdk_ssm::types::{InstanceInformation, InstanceInformationStringFilter, PingStatus};
use futures_util::future::try_join_all;

use super::finder::Candidate;
use super::{Selector, Tag, is_managed_node};
use crate::aws::Aws;
use crate::aws::call::Repeat;
use crate::aws::ecs::ContainerId;
use crate::aws::errors::classify;
use crate::base::failure::Failure;

const PAGE_SIZE: i32 = 50;

impl Aws {
    /// The nodes that match a selector. Containers come from ECS, and the rest from Systems Manager.
    pub(super) async fn find_nodes(&self, selector: &Selector) -> Result<Vec<Candidate>, Failure> {
        let nodes = match selector {
            Selector::Id(id) if let Some(id) = ContainerId::parse(id) => {
                return Ok(vec![self.describe_container(&id).await?.into()]);
            }
            Selector::Id(id) if !is_managed_node(id) => return Ok(vec![Candidate::unlisted(id)]),
            Selector::Id(id) => self.list_nodes(Some(("InstanceIds", id))).await?,
            Selector::Tags(tags) => self.nodes_with(tags).await?,
            Selector::Address(address) => {
                self.nodes_where(|node| node.ip_address().is_some_and(|it| it.parse() == Ok(*address)))
                    .await?
            }
            Selector::Name(name) => match self.list_nodes(Some(("tag:Name", name))).await? {
                tagged if tagged.is_empty() && looks_like_a_host(name) => {
                    self.nodes_where(|node| has_host_name(node, name)).await?
                }
                tagged => tagged,
            },
            Selector::Near(database) => {
                let (_, nodes) = self.nodes_near(database).await?;
                return Ok(nodes.iter().filter(|node| node.is_admitted()).map(Candidate::from).collect());
            }
            Selector::Containers(query) => {
                let containers = self.find_containers(query).await?;
                return Ok(containers.into_iter().map(Candidate::from).collect());
            }
        };
        Ok(nodes.into_iter().map(Candidate::from).collect())
    }

    /// The nodes that have all of `tags`. Each is asked for by itself, since AWS doesn't document how several tag
    /// filters combine, and too wide a match would be the wrong node.
    pub(super) async fn nodes_with(&self, tags: &[Tag]) -> Result<Vec<InstanceInformation>, Failure> {
        let mut calls = Vec::new();
        for tag in tags {
            calls.push(async move { self.list_nodes(Some((&tag.filter(), &tag.value))).await });
        }
        let mut lists = try_join_all(calls).await?;
        let mut nodes = lists.pop().unwrap_or_default();
        for list in lists {
            let ids: HashSet<_> = list.iter().map(InstanceInformation::instance_id).collect();
            nodes.retain(|node| ids.contains(&node.instance_id()));
        }
        Ok(nodes)
    }

    /// The nodes that `matches` picks from them all. Systems Manager has no filter for addresses or host names.
    async fn nodes_where(
        &self,
        matches: impl Fn(&InstanceInformation) -> bool,
    ) -> Result<Vec<InstanceInformation>, Failure> {
        let mut nodes = self.list_nodes(None).await?;
        nodes.retain(matches);
        Ok(nodes)
    }

    /// The nodes on every page. A tag can't be combined with another filter, so there is at most one.
    pub async fn list_nodes(
        &self,
        filter: Option<(&str, &str)>,
    ) -> Result<Vec<InstanceInformation>, Failure> {
        let mut nodes = Vec::new();
        let mut next_token = None;
        loop {
            let page = self.page_of_nodes(PAGE_SIZE, filter, next_token.as_deref(), Repeat::Briefly).await?;
            nodes.extend(page.instance_information_list.unwrap_or_default());
            next_token = page.next_token.filter(|token| !token.is_empty());
            if next_token.is_none() {
                return Ok(nodes);
            }
        }
    }

    pub(in crate::aws) async fn page_of_nodes(
        &self,
        size: i32,
        filter: Option<(&str, &str)>,
        token: Option<&str>,
        repeat: Repeat,
    ) -> Result<DescribeInstanceInformationOutput, Failure> {
        let attempt = |keys| async move {
            let mut call = self.ssm(keys).describe_instance_information().max_results(size);
            if let Some((key, value)) = filter {
                let filter = InstanceInformationStringFilter::builder().key(key).values(value).build();
                call = call.filters(filter.expect("both are set"));
            }
            let outcome = call.set_next_token(token.map(str::to_owned)).send().await;
            outcome.map_err(|error| classify("ssm:DescribeInstanceInformation", &error))
        };
        self.call("ssm", repeat, attempt).await
    }
}

impl From<InstanceInformation> for Candidate {
    fn from(node: InstanceInformation) -> Self {
        let details: Vec<_> = node.ip_address.into_iter().chain(node.computer_name).collect();
        let is_online = node.ping_status == Some(PingStatus::Online);
        Self { id: node.instance_id.unwrap_or_default(), is_online, detail: details.join("  ") }
    }
}

fn looks_like_a_host(name: &str) -> bool {
    name.contains('.') || name.starts_with("ip-")
}

/// Whether `name` is the node's. A node reports any name it likes, so EC2's are also read for their address or id.
pub(super) fn has_host_name(node: &InstanceInformation, name: &str) -> bool {
    let name = name.trim_end_matches('.');
    if node.computer_name().is_some_and(|own| own.eq_ignore_ascii_case(name)) {
        return true;
    }
    let (label, domain) = name.split_once('.').unwrap_or((name, ""));
    let is_ec2s = domain.is_empty() || domain.ends_with("compute.internal") || domain == "ec2.internal";
    let has_address = match label.strip_prefix("ip-") {
        Some(address) => node.ip_address() == Some(&address.replace('-', ".")),
        None => false,
    };
    is_ec2s && (has_address || node.instance_id() == Some(label))
}
