//! The parts of Terraform's plugin protocol 6 that we use. Protobuf skips the fields that are left out.

use std::collections::BTreeMap;

use prost::Message;

use crate::base::failure::Failure;
use crate::base::report::printable;

/// The severities of a diagnostic.
const ERROR: i32 = 1;
const WARNING: i32 = 2;

#[derive(Clone, Message)]
pub struct DynamicValue {
    #[prost(bytes, tag = 1)]
    pub msgpack: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct Diagnostic {
    #[prost(int32, tag = 1)]
    severity: i32,
    #[prost(string, tag = 2)]
    summary: String,
    #[prost(string, tag = 3)]
    detail: String,
}

impl Diagnostic {
    pub fn error(summary: &str, failure: &Failure) -> Self {
        Self { severity: ERROR, ..Self::warning(summary, &failure.explained()) }
    }

    pub fn warning(summary: &str, detail: &str) -> Self {
        Self { severity: WARNING, summary: summary.into(), detail: printable(detail) }
    }
}

/// The request to configure the provider, or to validate or open a resource.
#[derive(Message)]
pub struct ConfigRequest {
    /// The resource's type. When configuring the provider, it is Terraform's version.
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, required, tag = 2)]
    pub config: DynamicValue,
}

/// The reply to most calls.
#[derive(Message)]
pub struct Diagnostics {
    #[prost(message, repeated, tag = 1)]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Message)]
pub struct ValidateProviderRequest {
    #[prost(message, required, tag = 1)]
    pub config: DynamicValue,
}

#[derive(Message)]
pub struct ValidateProviderReply {
    #[prost(message, repeated, tag = 2)]
    pub diagnostics: Vec<Diagnostic>,
}

/// The reply to opening a resource. It has no `renew_at`, since a renewal can't replace a port or a token.
#[derive(Message)]
pub struct OpenReply {
    #[prost(message, repeated, tag = 1)]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(message, optional, tag = 3)]
    pub result: Option<DynamicValue>,
    #[prost(bytes, tag = 4)]
    pub private: Vec<u8>,
}

#[derive(Message)]
pub struct CloseRequest {
    #[prost(bytes, tag = 2)]
    pub private: Vec<u8>,
}

#[derive(Message)]
pub struct SchemaReply {
    #[prost(message, required, tag = 1)]
    pub provider: Schema,
    #[prost(btree_map = "string, message", tag = 8)]
    pub ephemeral_resources: BTreeMap<String, Schema>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Schema {
    #[prost(message, required, tag = 2)]
    pub block: SchemaBlock,
}

#[derive(Clone, PartialEq, Message)]
pub struct SchemaBlock {
    #[prost(message, repeated, tag = 2)]
    pub attributes: Vec<SchemaAttribute>,
    #[prost(message, repeated, tag = 3)]
    pub blocks: Vec<NestedBlock>,
    #[prost(string, tag = 4)]
    pub description: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct SchemaAttribute {
    #[prost(string, tag = 1)]
    pub name: String,
    /// The attribute's type, in JSON.
    #[prost(bytes, tag = 2)]
    pub r#type: Vec<u8>,
    #[prost(string, tag = 3)]
    pub description: String,
    #[prost(bool, tag = 4)]
    pub required: bool,
    #[prost(bool, tag = 5)]
    pub optional: bool,
    #[prost(bool, tag = 6)]
    pub computed: bool,
    #[prost(bool, tag = 7)]
    pub sensitive: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct NestedBlock {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, required, tag = 2)]
    pub block: SchemaBlock,
    #[prost(int32, tag = 3)]
    pub nesting: i32,
}

pub const NESTED_AS_LIST: i32 = 2;
