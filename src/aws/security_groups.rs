//! Security groups, as EC2 lists them.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::net::IpAddr;

use ipnet::IpNet;
use serde::Deserialize;

use super::Aws;
use super::call::Repeat;
use super::ec2::{GroupItem, ItemSet, MAX_FILTER_VALUES};
use crate::base::failure::Failure;

const GROUPS_PER_PAGE: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecurityGroup {
    #[serde(rename = "groupId")]
    pub id: String,
    group_name: String,
    pub vpc_id: String,
    ip_permissions: ItemSet<Rule>,
    ip_permissions_egress: ItemSet<Rule>,
}

/// Some ports, and the other ends that may use them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    ip_protocol: String,
    from_port: i32,
    to_port: i32,
    groups: ItemSet<GroupItem>,
    ip_ranges: ItemSet<AddressRange>,
    ipv6_ranges: ItemSet<AddressRange>,
    prefix_list_ids: ItemSet<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct AddressRange {
    #[serde(rename = "cidrIp", alias = "cidrIpv6")]
    cidr: String,
}

impl Aws {
    pub(super) async fn security_groups(&self, ids: &[String]) -> Result<Vec<SecurityGroup>, Failure> {
        let distinct: BTreeSet<_> = ids.iter().map(String::as_str).collect();
        let mut groups = Vec::new();
        for ids in Vec::from_iter(distinct).chunks(MAX_FILTER_VALUES) {
            let listing =
                self.list_in_ec2("DescribeSecurityGroups", GROUPS_PER_PAGE, "group-id", ids, Repeat::Briefly);
            groups.extend::<Vec<SecurityGroup>>(listing.await?);
        }
        Ok(groups)
    }
}

impl SecurityGroup {
    /// The rules for TCP connections to a port of its members.
    pub fn inbound(&self, port: u16) -> impl Iterator<Item = &Rule> {
        self.ip_permissions.item.iter().filter(move |rule| rule.covers(port))
    }

    /// The rules for TCP connections from its members to a port.
    pub fn outbound(&self, port: u16) -> impl Iterator<Item = &Rule> {
        self.ip_permissions_egress.item.iter().filter(move |rule| rule.covers(port))
    }
}

impl Display for SecurityGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the security group {} ({})", self.id, self.group_name)
    }
}

impl Rule {
    fn covers(&self, port: u16) -> bool {
        match self.ip_protocol.as_str() {
            "-1" => true,
            "tcp" | "6" => (self.from_port..=self.to_port).contains(&port.into()),
            _ => false,
        }
    }

    pub fn names(&self, group: &str) -> bool {
        self.groups.item.iter().any(|named| named.group_id == group)
    }

    /// The one of its ranges that has an address.
    pub fn range_with(&self, address: IpAddr) -> Option<String> {
        self.ranges().find(|cidr| cidr.parse().is_ok_and(|range: IpNet| range.contains(&address))).cloned()
    }

    pub fn has_addresses(&self) -> bool {
        self.ranges().next().is_some() || self.has_prefix_list()
    }

    pub fn has_prefix_list(&self) -> bool {
        !self.prefix_list_ids.item.is_empty()
    }

    fn ranges(&self) -> impl Iterator<Item = &String> {
        self.ip_ranges.item.iter().chain(&self.ipv6_ranges.item).map(|range| &range.cidr)
    }
}
