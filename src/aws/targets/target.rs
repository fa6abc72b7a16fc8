//! The forms in which a target is written.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::ContainerQuery;
use crate::aws::rds::Database;
use crate::base::parse;

/// A target as the user wrote it, and how to look it up.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    text: String,
    pub selector: Selector,
    /// Whether one of several matches will do. Two bastions with one name may be in different VPCs.
    pub(super) takes_any: bool,
}

/// What a target's nodes are known by.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Selector {
    /// A node's id, which needs no look-up.
    Id(String),
    /// A `Name` tag or, failing that, a private DNS name.
    Name(String),
    /// One or more tags, all of which a node must have.
    Tags(Vec<Tag>),
    Address(IpAddr),
    Containers(ContainerQuery),
    /// The instances that a database's security groups admit.
    Near(Box<Database>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tag {
    pub key: String,
    pub value: String,
}

impl Target {
    /// What stands between two tags. A comma alone may be part of a value.
    pub const NEXT_TAG: &str = ",tag:";

    pub fn parse(text: &str) -> Result<Self, String> {
        if let Some(query) = ContainerQuery::parse(text)? {
            return Ok(Self::containers(query));
        }
        let selector = if let Some(tags) = text.strip_prefix("tag:") {
            Selector::Tags(tags.split(Self::NEXT_TAG).map(Tag::parse).collect::<Result<_, _>>()?)
        } else if let Some(id) = text.strip_prefix("id:") {
            Selector::Id(parse::word(id)?)
        } else if is_id(text) {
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

    /// A target that takes `id` as it is, whatever it looks like.
    pub fn id(id: String) -> Self {
        Self { selector: Selector::Id(id.clone()), text: id, takes_any: false }
    }

    /// A target in ECS, where a service's tasks are alike by definition.
    pub fn containers(query: ContainerQuery) -> Self {
        Self { text: query.to_string(), selector: Selector::Containers(query), takes_any: true }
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

    /// The number of colons that `text` has as a target, if it starts with an id that has a fixed number.
    pub fn colons_in_id(text: &str) -> Option<usize> {
        match text.split_once(':')?.0 {
            "arn" => Some(5),
            "id" | "ecs" | "sagemaker-cluster" | "sagemaker-training-job" => Some(1),
            _ => None,
        }
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Tag {
    fn parse(text: &str) -> Result<Self, String> {
        match text.split_once('=') {
            Some((key, value)) if !key.is_empty() && !value.is_empty() => {
                Ok(Self { key: key.into(), value: value.into() })
            }
            _ => Err("a tag is written tag:KEY=VALUE".into()),
        }
    }

    pub(super) fn is_among(&self, tags: &BTreeMap<String, String>) -> bool {
        tags.get(&self.key) == Some(&self.value)
    }

    /// The name of the filter for its key, which Systems Manager and EC2 agree on.
    pub(super) fn filter(&self) -> String {
        format!("tag:{}", self.key)
    }
}

/// Whether an id is an instance's or a hybrid node's. Systems Manager lists no others.
pub fn is_managed_node(id: &str) -> bool {
    match id.strip_prefix("i-").or(id.strip_prefix("mi-")) {
        Some(digits) => !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => false,
    }
}

fn is_id(text: &str) -> bool {
    is_managed_node(text) || Target::colons_in_id(text).is_some()
}
