//! The settings that choose who a command acts as, and how it reaches AWS.

use std::path::PathBuf;

use clap::Args;

use super::values;
use crate::aws::{AccountId, Role, Settings};
use crate::base::failure::{Failure, Kind};

// Every command takes these. A doc comment here would become its description.
#[derive(Debug, Clone, Default, PartialEq, Args)]
pub struct IdentityArgs {
    /// The AWS profile to use
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,

    /// Whether `--profile` was given as empty, which sets a saved tunnel's profile aside.
    #[arg(skip)]
    pub drops_profile: bool,

    /// The AWS region, such as eu-west-1
    #[arg(long, global = true)]
    pub region: Option<String>,

    /// Refuse to act in any AWS account but this one
    #[arg(long, global = true, value_name = "ID", value_parser = AccountId::parse)]
    pub account: Option<AccountId>,

    /// Assume this role first; repeat it for a chain of roles
    #[arg(long, alias = "role", global = true, value_name = "ARN")]
    pub role_arn: Vec<String>,

    /// The external id for the last --role-arn
    #[arg(long, global = true, value_name = "ID")]
    pub external_id: Option<String>,

    /// The session name for each --role-arn
    #[arg(long, global = true, value_name = "NAME")]
    pub role_session_name: Option<String>,

    /// Who is behind each --role-arn, for AWS's audit log
    #[arg(long, global = true, value_name = "NAME")]
    pub source_identity: Option<String>,

    /// Call Systems Manager, or for the eks commands EKS, at this URL
    #[arg(long, global = true, value_name = "URL", value_parser = values::endpoint_url)]
    pub endpoint_url: Option<String>,

    /// Trust only the PEM certificates in this file
    #[arg(long, global = true, value_name = "FILE")]
    pub ca_bundle: Option<PathBuf>,
}

impl IdentityArgs {
    /// Returns the settings from which AWS's credentials and region are loaded.
    pub fn resolve(&self) -> Result<Settings, Failure> {
        Ok(Settings {
            profile: self.profile.clone(),
            region: self.region.clone(),
            account: self.account.clone(),
            roles: self.roles()?,
            endpoint_url: self.endpoint_url.clone(),
            ca_bundle: self.ca_bundle.clone().map(Into::into),
            offers_login: true,
            ..Settings::default()
        })
    }

    fn roles(&self) -> Result<Vec<Role>, Failure> {
        let mut roles = Vec::new();
        for arn in &self.role_arn {
            roles.push(Role { session_name: self.role_session_name.clone(), ..Role::new(arn.clone()) });
        }
        if let Some(last) = roles.last_mut() {
            last.external_id = self.external_id.clone();
        } else if self.external_id.is_some() || self.role_session_name.is_some() {
            return Err(Kind::Usage.because("--external-id and --role-session-name need a --role-arn"));
        }
        // AWS passes the source identity along a chain by itself.
        if let Some(first) = roles.first_mut() {
            first.options.source_identity = self.source_identity.clone();
        } else if self.source_identity.is_some() {
            return Err(Kind::Usage.because("--source-identity needs a --role-arn"));
        }
        Ok(roles)
    }
}
