//! `allowed_account_ids` and `forbidden_account_ids`, which keep a run out of the wrong account.

use super::config::{Config, Problem};
use crate::aws::Aws;
use crate::base::failure::{Failure, Kind};

pub const ALLOWED: &str = "allowed_account_ids";
pub const FORBIDDEN: &str = "forbidden_account_ids";

/// The accounts that the provider may act in.
pub enum Accounts {
    Any,
    Only(Vec<String>),
    Except(Vec<String>),
}

impl Accounts {
    /// Reads the two lists. An empty one counts as not set, as it does for the AWS provider.
    pub fn read(config: &Config) -> Result<Self, Problem> {
        let allowed: Vec<_> = config.texts(ALLOWED)?;
        let forbidden: Vec<_> = config.texts(FORBIDDEN)?;
        match (allowed.is_empty(), forbidden.is_empty()) {
            (true, true) => Ok(Self::Any),
            (false, true) => Ok(Self::Only(allowed)),
            (true, false) => Ok(Self::Except(forbidden)),
            (false, false) => Err(config.invalid(ALLOWED, format_args!("set this or {FORBIDDEN}, not both"))),
        }
    }

    /// Fails unless STS says that the caller is in one of these accounts. With no list, it is not asked.
    pub async fn check(&self, aws: &Aws) -> Result<(), Failure> {
        if matches!(self, Self::Any) {
            return Ok(());
        }
        let account = aws.account().await?.to_string();
        let objection = match self {
            Self::Only(allowed) if !allowed.contains(&account) => format!("is not in {ALLOWED}"),
            Self::Except(forbidden) if forbidden.contains(&account) => format!("is in {FORBIDDEN}"),
            _ => return Ok(()),
        };
        Err(Kind::Denied
            .because(format!("the AWS account {account} {objection}"))
            .hint(format!("the credentials are from {}", aws.credentials_source().await?)))
    }
}
