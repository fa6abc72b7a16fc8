//! Instances, as EC2 lists them.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Aws;
use super::api::{Call, from_xml};
use super::sign::escape;
use super::targets::{Candidate, Selector, Target};
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};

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
    pub placement: Option<Placement>,
}

#[derive(Debug, Clone)]
pub struct Placement {
    pub address: IpAddr,
    pub(super) vpc: String,
    pub(super) subnet: String,
}

/// One page of a `Describe` call's answer.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    #[serde(rename = "reservationSet", alias = "instanceConnectEndpointSet")]
    set: Option<Set<T>>,
    next_token: Option<String>,
}

/// A list in EC2's XML.
#[derive(Deserialize)]
struct Set<T> {
    #[serde(default = "Vec::new")]
    item: Vec<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reservation {
    instances_set: Option<Set<InstanceItem>>,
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
    tag_set: Option<Set<Tag>>,
}

#[derive(Default, Deserialize)]
struct InstanceState {
    name: String,
}

#[derive(Deserialize)]
struct Tag {
    key: String,
    #[serde(default)]
    value: String,
}

impl From<InstanceItem> for Instance {
    fn from(item: InstanceItem) -> Self {
        let (vpc, subnet) = (item.vpc_id, item.subnet_id);
        let address = item.private_ip_address.parse().or_else(|_| item.ipv6_address.parse()).ok();
        let address = address.filter(|_| !vpc.is_empty() && !subnet.is_empty());
        let tags = item.tag_set.into_iter().flat_map(|set| set.item);
        Self {
            id: item.instance_id,
            tags: tags.map(|tag| (tag.key, tag.value)).collect(),
            state: item.instance_state.name,
            placement: address.map(|address| Placement { address, vpc, subnet }),
        }
    }
}

impl Aws {
    /// Finds a target's id and placement through EC2. An instance with no agent is unknown to Systems Manager.
    pub async fn find_instance(&self, target: &Target) -> Result<(String, Placement), Failure> {
        let instances = self.find_instances(target).await?;
        let candidate = |instance: &Instance| Candidate {
            id: instance.id.clone(),
            is_online: instance.state == "running" && instance.placement.is_some(),
            detail: match &instance.placement {
                Some(Placement { address, vpc, .. }) => format!("{}  {address}  {vpc}", instance.state),
                None => instance.state.clone(),
            },
        };
        let location = self.location()?;
        let id = target.choose(instances.iter().map(candidate).collect(), self).map_err(|failure| {
            // The usual advice is about agents, and these instances need none.
            let why = match (failure.kind, &instances[..]) {
                (Kind::TargetAbsent, []) => format!("there is no instance {target} in {location}"),
                (Kind::TargetAbsent, [only]) => format!("{target} is {} in {location}", only.state),
                (Kind::TargetAbsent, _) => failure.message,
                _ => return failure,
            };
            Kind::TargetAbsent.because(why).caused_by(Cause::InstanceNotRunning)
        })?;
        let placement = instances.into_iter().find(|instance| instance.id == id).and_then(|it| it.placement);
        Ok((id, placement.expect("only an instance with a placement is online")))
    }

    /// The instances that match a target, in any state.
    pub async fn find_instances(&self, target: &Target) -> Result<Vec<Instance>, Failure> {
        match &target.selector {
            Selector::Id(id) => self.describe_instances("instance-id", id).await,
            Selector::Tag { key, value } => self.describe_instances(&format!("tag:{key}"), value).await,
            Selector::Address(address) => {
                self.describe_instances("private-ip-address", &address.to_string()).await
            }
            Selector::Name(name) => match self.describe_instances("tag:Name", name).await? {
                tagged if tagged.is_empty() => self.describe_instances("private-dns-name", name).await,
                tagged => Ok(tagged),
            },
            Selector::Service { .. } => {
                Err(Kind::Usage.because("Instance Connect can't reach an ECS service"))
            }
        }
    }

    /// The instances that match one of EC2's filters, such as `instance-id`.
    pub async fn describe_instances(&self, filter: &str, value: &str) -> Result<Vec<Instance>, Failure> {
        self.instances(filter, &[value]).await
    }

    pub(super) async fn instances(&self, filter: &str, values: &[&str]) -> Result<Vec<Instance>, Failure> {
        let reservations: Vec<Reservation> =
            self.list_in_ec2("DescribeInstances", INSTANCES_PER_PAGE, filter, values).await?;
        let items = reservations.into_iter().filter_map(|it| it.instances_set).flat_map(|set| set.item);
        Ok(items.map(Instance::from).collect())
    }

    /// The items on every page of a `Describe` call, for which `filter` has any of the `values`.
    pub(super) async fn list_in_ec2<T: DeserializeOwned>(
        &self,
        operation: &str,
        page_size: usize,
        filter: &str,
        values: &[&str],
    ) -> Result<Vec<T>, Failure> {
        let mut query = format!("Action={operation}&Version={EC2_VERSION}&MaxResults={page_size}");
        query += &format!("&Filter.1.Name={}", escape(filter));
        for (value, number) in values.iter().zip(1..) {
            // EC2 takes these characters for wildcards.
            let value = value.replace('\\', r"\\").replace('*', r"\*").replace('?', r"\?");
            query += &format!("&Filter.1.Value.{number}={}", escape(&value));
        }
        let (action, mut items, mut form) = (&format!("ec2:{operation}"), Vec::new(), query.clone());
        loop {
            let answer = self.call(Call::query(action, form)).await;
            let answer = answer.map_err(|failure| failure.context(format_args!("{operation} failed")))?;
            let page: Page<T> = from_xml(&answer).ok_or_else(|| {
                Kind::Other.because(format!("the answer to {operation} is not the expected XML"))
            })?;
            items.extend(page.set.into_iter().flat_map(|set| set.item));
            match page.next_token.filter(|token| !token.is_empty()) {
                Some(token) => form = format!("{query}&NextToken={}", escape(&token)),
                None => return Ok(items),
            }
        }
    }
}
