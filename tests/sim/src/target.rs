//! Managed nodes.

use std::collections::BTreeMap;

/// The target that every simulator starts with: online, with a modern agent.
pub const TARGET: &str = "i-0123456789abcdef0";

#[derive(Debug, Clone)]
pub struct Target {
    pub id: String,
    pub tags: BTreeMap<String, String>,
    pub agent_version: String,
    pub platform: Platform,
    pub online: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Platform {
    Linux,
    MacOs,
    Windows,
}

impl Target {
    /// An online Linux node with a modern agent.
    pub fn new(id: &str) -> Self {
        Self {
            id: id.into(),
            tags: BTreeMap::new(),
            agent_version: "3.3.4851.0".into(),
            platform: Platform::Linux,
            online: true,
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

    pub fn tag(mut self, key: &str, value: &str) -> Self {
        self.tags.insert(key.into(), value.into());
        self
    }
}
