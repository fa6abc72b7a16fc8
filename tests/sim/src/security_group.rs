//! Security groups. They are only described, and stop no traffic.

use std::ops::RangeInclusive;

use crate::target::VPC;

#[derive(Debug, Clone)]
pub struct SecurityGroup {
    pub id: String,
    pub vpc: String,
    pub inbound: Vec<GroupRule>,
    pub outbound: Vec<GroupRule>,
}

#[derive(Debug, Clone)]
pub struct GroupRule {
    /// `tcp`, `udp`, or `-1` for all traffic.
    pub protocol: &'static str,
    pub ports: RangeInclusive<u16>,
    /// A CIDR range, or the id of a group or of a prefix list.
    pub peer: String,
}

impl SecurityGroup {
    /// A group as EC2 creates it, which lets nothing in and everything out.
    pub fn new(id: &str) -> Self {
        let outbound = vec![GroupRule { protocol: "-1", ports: 0..=0, peer: "0.0.0.0/0".into() }];
        Self { id: id.into(), vpc: VPC.into(), inbound: Vec::new(), outbound }
    }

    pub fn admitting(mut self, port: u16, peer: &str) -> Self {
        self.inbound.push(GroupRule::tcp(port, peer));
        self
    }
}

impl GroupRule {
    pub fn tcp(port: u16, peer: &str) -> Self {
        Self { protocol: "tcp", ports: port..=port, peer: peer.into() }
    }
}
