//! Instances, as EC2 lists them.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Aws;
use super::api::{ApiRequest, from_xml};
use super::call::Repeat;
use super::sign::escape;
use crate::base::failure::Failure;

const EC2_VERSION: &str = "2016-11-15";
/// The most values that the filters of one call may have.
pub(super) const MAX_FILTER_VALUES: usize = 200;
/// The instances on a page. Unless it is asked for pages, EC2 sends a whole account's in one answer.
const INSTANCES_PER_PAGE: usize = 200;

#[derive(Debug, Clone)]
pub struct Instance {
    pub id: String,
    pub tags: BTreeMap<String, String>,
    pub state: String,
    /// Its place in the network, unless it has been terminated.
    pub placement: Option<VpcPlacement>,
    /// The ids of the security groups on its first interface.
    pub(super) security_groups: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct VpcPlacement {
    pub address: IpAddr,
    pub(super) vpc: String,
    pub(super) subnet: String,
}

/// One page of a `Describe` call's answer.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ec2Page<T> {
    #[serde(rename = "reservationSet", alias = "instanceConnectEndpointSet", alias = "securityGroupInfo")]
    set: Option<ItemSet<T>>,
    next_token: Option<String>,
}

/// A list in EC2's XML.
#[derive(Deserialize)]
pub(super) struct ItemSet<T> {
    #[serde(default = "Vec::new")]
    pub item: Vec<T>,
}

/// A reference to a security group.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct GroupItem {
    #[serde(default)]
    pub group_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reservation {
    instances_set: Option<ItemSet<InstanceItem>>,
}

/// An instance in EC2's XML, where an element with no value may be empty or absent.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InstanceItem {
    instance_id: String,
    instance_state: InstanceState,
    private_ip_address: String,
    ipv6_address: String,
    vpc_id: String,
    subnet_id: String,
    group_set: ItemSet<GroupItem>,
    tag_set: ItemSet<Ec2Tag>,
}

#[derive(Default, Deserialize)]
struct InstanceState {
    name: String,
}

#[derive(Deserialize)]
struct Ec2Tag {
    key: String,
    #[serde(default)]
    value: String,
}

impl<T> Default for ItemSet<T> {
    fn default() -> Self {
        Self { item: Vec::new() }
    }
}

impl From<InstanceItem> for Instance {
    fn from(item: InstanceItem) -> Self {
        let placement = item.placement();
        Self {
            id: item.instance_id,
            tags: item.tag_set.item.into_iter().map(|tag| (tag.key, tag.value)).collect(),
            state: item.instance_state.name,
            placement,
            security_groups: item.group_set.item.into_iter().map(|group| group.group_id).collect(),
        }
    }
}

impl InstanceItem {
    fn placement(&self) -> Option<VpcPlacement> {
        if self.vpc_id.is_empty() || self.subnet_id.is_empty() {
            return None;
        }
        let address = self.private_ip_address.parse().or(self.ipv6_address.parse()).ok()?;
        Some(VpcPlacement { address, vpc: self.vpc_id.clone(), subnet: self.subnet_id.clone() })
    }
}

impl Aws {
    /// The instances that match one of EC2's filters, such as `instance-id`.
    pub async fn describe_instances(&self, filter: &str, value: &str) -> Result<Vec<Instance>, Failure> {
        self.instances(filter, &[value], Repeat::Briefly).await
    }

    /// The instances for which `filter` has any of the `values`.
    pub(super) async fn instances(
        &self,
        filter: &str,
        values: &[&str],
        repeat: Repeat,
    ) -> Result<Vec<Instance>, Failure> {
        let reservations: Vec<Reservation> =
            self.list_in_ec2("DescribeInstances", INSTANCES_PER_PAGE, filter, values, repeat).await?;
        let mut instances = Vec::new();
        for set in reservations.into_iter().filter_map(|reservation| reservation.instances_set) {
            instances.extend(set.item.into_iter().map(Instance::from));
        }
        Ok(instances)
    }

    /// The items on every page of a `Describe` call, for which `filter` has any of the `values`.
    pub(super) async fn list_in_ec2<T: DeserializeOwned>(
        &self,
        operation: &str,
        page_size: usize,
        filter: &str,
        values: &[&str],
        repeat: Repeat,
    ) -> Result<Vec<T>, Failure> {
        let mut query = format!("Action={operation}&Version={EC2_VERSION}&MaxResults={page_size}");
        query += &format!("&Filter.1.Name={}", escape(filter));
        for (index, value) in values.iter().enumerate() {
            // EC2 takes these characters for wildcards.
            let value = value.replace('\\', r"\\").replace('*', r"\*").replace('?', r"\?");
            query += &format!("&Filter.1.Value.{}={}", index + 1, escape(&value));
        }
        let action = format!("ec2:{operation}");
        let mut items = Vec::new();
        let mut form = query.clone();
        loop {
            let answer = self.call_api(ApiRequest::query(&action, form), repeat).await;
            let answer = answer.map_err(|failure| failure.context(format_args!("{operation} failed")))?;
            let page: Ec2Page<T> = from_xml(operation, &answer)?;
            items.extend(page.set.into_iter().flat_map(|set| set.item));
            match page.next_token.filter(|token| !token.is_empty()) {
                Some(token) => form = format!("{query}&NextToken={}", escape(&token)),
                None => return Ok(items),
            }
        }
    }
}
