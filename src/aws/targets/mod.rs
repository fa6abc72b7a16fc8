//! What the user calls a target, and finding the node that it means.

mod ecs;
mod finder;
mod instances;
mod inventory;
mod nodes;

use std::fmt::{self, Display};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::rds::Database;
pub use finder::{Candidate, ContainerChoice, Directory, Finder, list_candidates};
pub use inventory::{ListedNode, NodeFilter, OPTIONAL_CALL_TIMEOUT};

/// A target as the user wrote it, and how to look it up.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    text: String,
    pub selector: Selector,
    /// Whether one of several matches will do. Two bastions with one name may be in different VPCs.
    takes_any: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Selector {
    /// A node's id, which needs no look-up.
    Id(String),
    /// A `Name` tag or, failing that, a private DNS name.
    Name(String),
    Tag {
        key: String,
        value: String,
    },
    Address(IpAddr),
    Service {
        cluster: String,
        service: String,
        container: Option<String>,
    },
    /// The instances that a database's security groups admit.
    Near(Box<Database>),
}

impl Target {
    pub fn parse(text: &str) -> Result<Self, String> {
        if let Some(path) = text.strip_prefix("ecs:")
            && path.contains('/')
        {
            return Self::parse_service(path);
        }
        let selector = if let Some(pair) = text.strip_prefix("tag:") {
            let pair = pair.split_once('=').filter(|(key, value)| !key.is_empty() && !value.is_empty());
            let (key, value) = pair.ok_or("a tag is written tag:KEY=VALUE")?;
            Selector::Tag { key: key.into(), value: value.into() }
        } else if is_node_id(text) {
            Selector::Id(text.into())
        } else if let Ok(address) = text.parse() {
            Selector::Address(address)
        } else if text.trim().is_empty() {
            return Err("a target can't be empty".into());
        } else {
            Selector::Name(text.into())
        };
        Ok(Self { text: text.into(), selector, takes_any: false })
    }

    fn parse_service(path: &str) -> Result<Self, String> {
        let parts: Vec<_> = path.split('/').collect();
        let is_complete = !parts.contains(&"");
        match parts[..] {
            [cluster, service] if is_complete => Ok(Self::service(cluster, service, None)),
            [cluster, service, container] if is_complete => {
                Ok(Self::service(cluster, service, Some(container)))
            }
            _ => Err("a service is written ecs:CLUSTER/SERVICE or ecs:CLUSTER/SERVICE/CONTAINER".into()),
        }
    }

    /// A target that takes `id` as it is, whatever it looks like.
    pub fn id(id: String) -> Self {
        Self { selector: Selector::Id(id.clone()), text: id, takes_any: false }
    }

    /// A target for an ECS service, whose tasks are alike by definition.
    pub fn service(cluster: &str, service: &str, container: Option<&str>) -> Self {
        let path: Vec<_> = [cluster, service].into_iter().chain(container).collect();
        let selector = Selector::Service {
            cluster: cluster.into(),
            service: service.into(),
            container: container.map(Into::into),
        };
        Self { text: format!("ecs:{}", path.join("/")), selector, takes_any: true }
    }

    /// A target for any instance that may reach a database.
    pub fn any_near(database: Database) -> Self {
        Self {
            text: "any admitted instance".into(),
            selector: Selector::Near(database.into()),
            takes_any: true,
        }
    }

    pub fn or_any(self, takes_any: bool) -> Self {
        Self { takes_any: self.takes_any || takes_any, ..self }
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Whether a text is the id of an instance, a hybrid node or a container.
fn is_node_id(text: &str) -> bool {
    match text.strip_prefix("i-").or(text.strip_prefix("mi-")) {
        Some(digits) => !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => text.starts_with("ecs:"),
    }
}
