//! Instances, as EC2 lists them.

use std::net::IpAddr;

use roxmltree::{Document, Node};

use super::Aws;
use super::api::Call;
use super::sign::escape;
use super::targets::{Candidate, Selector, Target};
use crate::failure::{Failure, Kind};

const EC2_VERSION: &str = "2016-11-15";

#[derive(Debug, Clone)]
pub struct Instance {
    pub id: String,
    /// Its `Name` tag.
    pub name: Option<String>,
    pub state: String,
    /// An instance that has been terminated has none.
    pub placement: Option<Placement>,
}

#[derive(Debug, Clone)]
pub struct Placement {
    pub address: IpAddr,
    pub(super) vpc: String,
    pub(super) subnet: String,
}

impl Aws {
    /// Asks EC2, because an instance with no agent is unknown to Systems Manager.
    pub async fn find_instance(&self, target: &Target) -> Result<(String, Placement), Failure> {
        let instances = match &target.selector {
            Selector::Id(id) => self.describe_instances("instance-id", id).await?,
            Selector::Tag { key, value } => self.describe_instances(&format!("tag:{key}"), value).await?,
            Selector::Address(address) => {
                self.describe_instances("private-ip-address", &address.to_string()).await?
            }
            Selector::Name(name) => match self.describe_instances("tag:Name", name).await? {
                tagged if tagged.is_empty() => self.describe_instances("private-dns-name", name).await?,
                tagged => tagged,
            },
            Selector::Service { .. } => {
                Err(Kind::Usage.because("Instance Connect can't reach an ECS service"))?
            }
        };
        let candidate = |instance: &Instance| Candidate {
            id: instance.id.clone(),
            is_online: instance.state == "running" && instance.placement.is_some(),
            detail: match &instance.placement {
                Some(Placement { address, vpc, .. }) => format!("{}  {address}  {vpc}", instance.state),
                None => instance.state.clone(),
            },
        };
        let region = self.region()?;
        let id = target.choose(instances.iter().map(candidate).collect(), region).map_err(|failure| {
            // The usual advice is about agents, and these instances need none.
            let why = match (failure.kind, &instances[..]) {
                (Kind::TargetAbsent, []) => format!("there is no instance {target} in {region}"),
                (Kind::TargetAbsent, [only]) => format!("{target} is {} in {region}", only.state),
                (Kind::TargetAbsent, _) => failure.message,
                _ => return failure,
            };
            Kind::TargetAbsent
                .because(why)
                .hint("check the target and the region; --wait allows it time to boot")
        })?;
        let placement = instances.into_iter().find(|instance| instance.id == id).and_then(|it| it.placement);
        Ok((id, placement.expect("only an instance with a placement is online")))
    }

    /// `filter` is one of EC2's, such as `instance-id`.
    pub async fn describe_instances(&self, filter: &str, value: &str) -> Result<Vec<Instance>, Failure> {
        self.instances(&[(filter, value)]).await
    }

    pub async fn all_instances(&self) -> Result<Vec<Instance>, Failure> {
        self.instances(&[]).await
    }

    async fn instances(&self, filters: &[(&str, &str)]) -> Result<Vec<Instance>, Failure> {
        self.list_in_ec2("DescribeInstances", filters, "instancesSet", |item| {
            let text = |name| text_of(item, name);
            let placement = || {
                let address = text("privateIpAddress").or_else(|| text("ipv6Address"))?.parse().ok()?;
                Some(Placement { address, vpc: text("vpcId")?, subnet: text("subnetId")? })
            };
            let is_name = |tag: &Node<'_, '_>| text_of(*tag, "key").is_some_and(|key| key == "Name");
            let name = || text_of(child(item, "tagSet")?.children().find(is_name)?, "value");
            Some(Instance {
                id: text("instanceId")?,
                name: name(),
                state: text_of(child(item, "instanceState")?, "name")?,
                placement: placement(),
            })
        })
        .await
    }

    /// Reads the items of every element called `set`, on every page.
    pub(super) async fn list_in_ec2<T>(
        &self,
        operation: &str,
        filters: &[(&str, &str)],
        set: &str,
        read: impl Fn(Node<'_, '_>) -> Option<T>,
    ) -> Result<Vec<T>, Failure> {
        let mut query = format!("Action={operation}&Version={EC2_VERSION}");
        for ((name, value), number) in filters.iter().zip(1..) {
            // EC2 takes these characters for wildcards.
            let value = value.replace('\\', r"\\").replace('*', r"\*").replace('?', r"\?");
            query +=
                &format!("&Filter.{number}.Name={}&Filter.{number}.Value.1={}", escape(name), escape(&value));
        }
        let (action, mut items, mut page) = (&format!("ec2:{operation}"), Vec::new(), String::new());
        let headers = &[("content-type", "application/x-www-form-urlencoded")];
        loop {
            let call =
                Call { action, endpoint: None, path: "/", headers, body: Some(format!("{query}{page}")) };
            let answer = self
                .call(call)
                .await
                .map_err(|failure| failure.context(format_args!("{operation} failed")))?;
            let answer = String::from_utf8_lossy(&answer);
            let xml = Document::parse(&answer).map_err(|error| {
                Kind::Other.because(format!("the answer to {operation} is not XML: {error}"))
            })?;
            let sets = xml.descendants().filter(|node| node.has_tag_name(set));
            items.extend(sets.flat_map(|set| set.children()).filter_map(&read));
            match text_of(xml.root_element(), "nextToken") {
                Some(token) => page = format!("&NextToken={}", escape(&token)),
                None => return Ok(items),
            }
        }
    }
}

fn child<'a, 'input>(parent: Node<'a, 'input>, name: &str) -> Option<Node<'a, 'input>> {
    parent.children().find(|node| node.has_tag_name(name))
}

pub(super) fn text_of(parent: Node<'_, '_>, name: &str) -> Option<String> {
    child(parent, name)?.text().map(str::to_owned)
}
