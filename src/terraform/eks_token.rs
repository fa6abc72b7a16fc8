//! `ephemeral "ssmtunnel_eks_token"`

use std::time::SystemTime;

use super::config::{Config, Outputs, Problem};
use super::schema::Role::{Output, Required};
use super::schema::{Block, Type};
use crate::aws::eks::Token;
use crate::parse;

pub const SCHEMA: Block = Block {
    description: "A token for an EKS cluster. It is made anew for each phase of a run, and lasts up to 14 minutes.",
    attributes: &[
        Required.of(Type::String, "cluster_name", "The cluster's name."),
        Output.of(Type::String, "token", "The bearer token.").sensitive(),
        Output.of(Type::String, "expires_at", "When it expires, in RFC 3339."),
    ],
    blocks: &[],
};

pub fn read(config: &Config) -> Result<String, Problem> {
    config.required("cluster_name", parse::word)
}

pub fn outputs(token: Token) -> Outputs {
    let expires_at = humantime::format_rfc3339_seconds(token.expires_at).to_string();
    vec![("token", token.secret.into()), ("expires_at", expires_at.into())]
}

/// Stands in while the provider's settings are unknown. OpenTofu rejects an unknown result, and an empty
/// token would send the consumer looking for other credentials.
pub fn placeholder() -> Token {
    Token { secret: "not-known-until-apply".into(), expires_at: SystemTime::now() }
}
