//! Instances and managed nodes.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::IpAddr;

/// The target that every simulator starts with: online, with a modern agent.
pub const TARGET: &str = "i-0123456789abcdef0";
pub const VPC: &str = "vpc-0a1b2c3d";
pub const SUBNET: &str = "subnet-0a1b2c3d";

#[derive(Debug, Clone)]
pub struct Target {
    pub id: String,
    pub tags: BTreeMap<String, String>,
    pub agent_version: String,
    pub platform: Platform,
    pub online: bool,
    /// Systems Manager lists it as online whatever `online` says, as it does for minutes after a node dies.
    pub is_stale: bool,
    /// Without one, Systems Manager has never heard of it.
    pub has_agent: bool,
    pub state: InstanceState,
    pub address: IpAddr,
    /// What it calls itself, if not its private DNS name.
    pub host_name: Option<String>,
    pub vpc: String,
    pub subnet: String,
    pub security_groups: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Platform {
    Linux,
    MacOs,
    Windows,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InstanceState {
    Pending,
    Running,
    Stopped,
    Terminated,
}

impl Target {
    /// An online Linux node with a modern agent.
    pub fn new(id: &str) -> Self {
        let [a, b, c, ..] = BuildHasherDefault::<DefaultHasher>::default().hash_one(id).to_le_bytes();
        Self {
            id: id.into(),
            tags: BTreeMap::new(),
            agent_version: "3.3.4851.0".into(),
            platform: Platform::Linux,
            online: true,
            is_stale: false,
            has_agent: true,
            state: InstanceState::Running,
            address: [10, a, b, c].into(),
            host_name: None,
            vpc: VPC.into(),
            subnet: SUBNET.into(),
            security_groups: Vec::new(),
        }
    }

    pub fn agent(self, version: &str) -> Self {
        Self { agent_version: version.into(), ..self }
    }

    pub fn platform(self, platform: Platform) -> Self {
        Self { platform, ..self }
    }

    pub fn offline(self) -> Self {
        Self { online: false, ..self }
    }

    /// Listed as online, but not connected.
    pub fn stale(self) -> Self {
        Self { is_stale: true, ..self.offline() }
    }

    pub fn without_agent(self) -> Self {
        Self { has_agent: false, ..self.offline() }
    }

    pub fn state(self, state: InstanceState) -> Self {
        Self { state, online: self.online && state == InstanceState::Running, ..self }
    }

    pub fn address(self, address: &str) -> Self {
        Self { address: address.parse().expect("an IP address"), ..self }
    }

    pub fn private_dns_name(&self) -> String {
        match self.address {
            IpAddr::V4(address) => format!("ip-{}.ec2.internal", address.to_string().replace('.', "-")),
            IpAddr::V6(_) => format!("{}.ec2.internal", self.id),
        }
    }

    pub fn in_group(mut self, id: &str) -> Self {
        self.security_groups.push(id.into());
        self
    }

    pub fn tag(mut self, key: &str, value: &str) -> Self {
        self.tags.insert(key.into(), value.into());
        self
    }
}
