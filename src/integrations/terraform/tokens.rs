//! `ephemeral "ssmtunnel_eks_token"` and `ephemeral "ssmtunnel_rds_token"`

use std::time::SystemTime;

use super::config::{Config, Outputs, Problem};
use super::schema::SetBy::{Output, Required};
use super::schema::{Attribute, Block, Type};
use crate::aws::{Aws, Token};
use crate::base::failure::Failure;
use crate::base::parse;

const TOKEN: Attribute = Output.of(Type::String, "token", "The token.").sensitive();
const EXPIRES_AT: Attribute = Output.of(Type::String, "expires_at", "When it expires, in RFC 3339.");

pub const EKS_SCHEMA: Block = Block {
    description: "A token for an EKS cluster. It is made anew for each phase of a run, and lasts up to 14 minutes.",
    attributes: &[Required.of(Type::String, "cluster_name", "The cluster's name."), TOKEN, EXPIRES_AT],
    blocks: &[],
};

pub const RDS_SCHEMA: Block = Block {
    description: "An IAM password for an RDS database. It is made anew for each phase, and lasts up to 15 minutes.",
    attributes: &[
        Required.of(Type::String, "hostname", "The database's own host name, not a tunnel's."),
        Required.of(Type::Number, "port", "The database's own port."),
        Required.of(Type::String, "username", "The database user to log in as."),
        TOKEN,
        EXPIRES_AT,
    ],
    blocks: &[],
};

/// The settings of a resource that makes a token.
pub enum TokenRequest {
    Eks { cluster: String },
    Rds { host: String, port: u16, user: String },
}

impl TokenRequest {
    pub fn read_eks(config: &Config) -> Result<Self, Problem> {
        Ok(Self::Eks { cluster: config.required("cluster_name", parse::word)? })
    }

    pub fn read_rds(config: &Config) -> Result<Self, Problem> {
        Ok(Self::Rds {
            host: config.required("hostname", parse::host)?,
            port: config.required("port", parse::port)?,
            user: config.required("username", |text| Ok(text.to_owned()))?,
        })
    }

    pub async fn mint(&self, aws: &Aws) -> Result<Outputs, Failure> {
        let token = match self {
            Self::Eks { cluster } => aws.eks_token(cluster).await?,
            Self::Rds { host, port, user } => aws.rds_token(host, *port, user).await?,
        };
        Ok(outputs(token))
    }
}

/// Returns a stand-in for while the provider's settings are unknown. OpenTofu rejects an unknown result, and an empty
/// token would send the consumer looking for other credentials.
pub fn placeholder() -> Outputs {
    outputs(Token { secret: "not-known-until-apply".into(), expires_at: SystemTime::now() })
}

fn outputs(token: Token) -> Outputs {
    let expires_at = humantime::format_rfc3339_seconds(token.expires_at).to_string();
    vec![("token", token.secret.expose().to_owned().into()), ("expires_at", expires_at.into())]
}
