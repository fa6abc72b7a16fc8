//! Trading one identity for a role's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use aws_config::{Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_sdk_sts::Client;
use aws_sdk_sts::types::{AssumedRoleUser, Credentials as StsKeys, PolicyDescriptorType, Tag};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::keys::{RoleKeys, RoleUser};
use super::session_name::SessionName;
use crate::aws::call::{Repeat, send};
use crate::aws::errors::classify;
use crate::aws::{Secret, endpoints};
use crate::base::failure::{Failure, Kind};
use crate::base::{os, parse};

/// An IAM role to assume, with the options for `AssumeRole`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Role {
    pub arn: String,
    pub external_id: Option<String>,
    pub session_name: Option<String>,
    pub duration: Option<Duration>,
    pub options: SessionOptions,
    /// The region whose STS is asked, in place of the usual one.
    pub sts_region: Option<String>,
}

/// What marks a role's session, or narrows its permissions. A web identity takes only the policies.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionOptions {
    pub source_identity: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub transitive_tag_keys: BTreeSet<String>,
    /// A session policy, in JSON.
    pub policy: Option<String>,
    pub policy_arns: BTreeSet<String>,
}

/// A role to assume with an OpenID Connect token.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WebIdentity {
    pub role: Role,
    pub token: WebToken,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum WebToken {
    Given(Secret),
    /// A file with the token. It is read for each use, because such files are rotated.
    File(PathBuf),
}

pub struct Mfa<'a> {
    pub serial: &'a str,
    pub code: &'a str,
}

impl Role {
    pub fn new(arn: String) -> Self {
        Self {
            arn,
            external_id: None,
            session_name: None,
            duration: None,
            options: SessionOptions::default(),
            sts_region: None,
        }
    }

    /// Calls `AssumeRole` with the keys of the `caller`.
    pub(super) async fn assume(
        &self,
        config: &SdkConfig,
        caller: Credentials,
        mfa: Option<Mfa<'_>>,
    ) -> Result<RoleKeys, Failure> {
        let call = Client::from_conf(self.sts_config(config).credentials_provider(caller).build())
            .assume_role()
            .role_arn(&self.arn)
            .role_session_name(self.session_name())
            .set_external_id(self.external_id.clone())
            .set_duration_seconds(self.duration_seconds())
            .set_source_identity(self.options.source_identity.clone())
            .set_tags(self.options.sdk_tags())
            .set_transitive_tag_keys(list(self.options.transitive_tag_keys.iter().cloned()))
            .set_policy(self.options.policy.clone())
            .set_policy_arns(self.options.policy_descriptors())
            .set_serial_number(mfa.as_ref().map(|mfa| mfa.serial.into()))
            .set_token_code(mfa.as_ref().map(|mfa| mfa.code.into()));
        let attempt =
            || async { call.clone().send().await.map_err(|error| classify("sts:AssumeRole", &error)) };
        let output = send(Repeat::Briefly, None, attempt).await.map_err(|failure| self.failed(failure))?;
        self.read_keys(output.credentials, output.assumed_role_user)
    }

    pub(super) async fn assume_with_web_identity(
        &self,
        config: &SdkConfig,
        token: &Secret,
    ) -> Result<RoleKeys, Failure> {
        let call = Client::from_conf(self.sts_config(config).build())
            .assume_role_with_web_identity()
            .role_arn(&self.arn)
            .role_session_name(self.session_name())
            .set_duration_seconds(self.duration_seconds())
            .set_policy(self.options.policy.clone())
            .set_policy_arns(self.options.policy_descriptors())
            .web_identity_token(token.expose().trim());
        let attempt = || async {
            call.clone().send().await.map_err(|error| classify("sts:AssumeRoleWithWebIdentity", &error))
        };
        let output = send(Repeat::Briefly, None, attempt).await.map_err(|failure| self.failed(failure))?;
        self.read_keys(output.credentials, output.assumed_role_user)
    }

    /// The same role, with `name` as its session name unless it has one.
    pub(super) fn with_default_name(&self, name: Option<SessionName>) -> Self {
        Self { session_name: self.session_name.clone().or(name.map(|it| it.to_string())), ..self.clone() }
    }

    /// The configuration of a client for STS. It needs no region, which `eks get-token` may not have.
    fn sts_config(&self, config: &SdkConfig) -> aws_sdk_sts::config::Builder {
        let region = match &self.sts_region {
            Some(region) => Region::new(region.clone()),
            None => config.region().cloned().unwrap_or(Region::from_static("aws-global")),
        };
        let config = endpoints::prefer_endpoint_override(config.clone(), "STS");
        aws_sdk_sts::config::Builder::from(&config).region(region)
    }

    fn session_name(&self) -> String {
        self.session_name.clone().unwrap_or_else(|| SessionName::default().to_string())
    }

    fn duration_seconds(&self) -> Option<i32> {
        self.duration.map(|duration| duration.as_secs().try_into().unwrap_or(i32::MAX))
    }

    fn read_keys(&self, keys: Option<StsKeys>, user: Option<AssumedRoleUser>) -> Result<RoleKeys, Failure> {
        let StsKeys { access_key_id, secret_access_key, session_token, expiration, .. } =
            keys.ok_or_else(|| self.failed(Kind::Other.because("STS returned no keys")))?;
        let expiry = expiration.try_into().ok();
        Ok(RoleKeys {
            credentials: Credentials::new(
                access_key_id,
                secret_access_key,
                Some(session_token),
                expiry,
                "STS",
            ),
            user: user.map(|user| RoleUser { assumed_role_id: user.assumed_role_id, arn: user.arn }),
        })
    }

    fn failed(&self, failure: Failure) -> Failure {
        failure.context(format_args!("can't assume the role {}", self.arn))
    }
}

impl SessionOptions {
    /// Extends the key of a cache entry or an identity. With no option set it stays as it is, because stored entries
    /// have such keys.
    pub(super) fn added_to(&self, key: Value) -> Value {
        if *self == Self::default() { key } else { json!([key, self]) }
    }

    fn sdk_tags(&self) -> Option<Vec<Tag>> {
        list(self.tags.iter().flat_map(|(key, value)| Tag::builder().key(key).value(value).build()))
    }

    fn policy_descriptors(&self) -> Option<Vec<PolicyDescriptorType>> {
        list(self.policy_arns.iter().map(|arn| PolicyDescriptorType::builder().arn(arn).build()))
    }
}

impl WebToken {
    pub(super) fn read(&self) -> Result<Secret, Failure> {
        match self {
            Self::Given(token) => Ok(token.clone()),
            Self::File(path) => match os::read_file(path) {
                Ok(content) => Ok(parse::text_file(&content).into()),
                Err(error) => Err(Kind::Credentials
                    .because(format!("can't read the web identity token in {}: {error}", path.display()))),
            },
        }
    }
}

/// A list for a request. An empty one is left out, since the SDK would send it as an empty parameter.
fn list<T>(items: impl Iterator<Item = T>) -> Option<Vec<T>> {
    let items: Vec<T> = items.collect();
    if items.is_empty() { None } else { Some(items) }
}
