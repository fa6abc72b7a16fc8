//! Access keys as plain data.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::session_name::SessionName;
use crate::aws::Secret;
use crate::aws::timestamp::{format_time, parse_time};

/// An access key with its secret. These are the SDK's [`Credentials`], in a form that can be serialised.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keys {
    pub access_key_id: String,
    pub secret_access_key: Secret,
    pub session_token: Option<Secret>,
    pub expiration: Option<SystemTime>,
}

/// Temporary keys, and the role session that they belong to.
pub struct RoleKeys {
    pub credentials: Credentials,
    /// The session, if STS named it.
    pub user: Option<RoleUser>,
}

/// The session of an assumed role, as STS names it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct RoleUser {
    pub assumed_role_id: String,
    pub arn: String,
}

/// Keys in the shape that STS, the CLI's cache and a `credential_process` all use. Empty text counts as none.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct JsonKeys {
    access_key_id: String,
    secret_access_key: Secret,
    session_token: Option<Secret>,
    /// The time of expiry, which is ignored unless it is text.
    #[serde(default)]
    expiration: Value,
}

impl Keys {
    /// Whether these are the same keys to AWS. A `credential_process` may give them a new expiry each time.
    pub fn are(&self, other: &Credentials) -> bool {
        *self == Self { expiration: self.expiration, ..other.into() }
    }
}

impl RoleKeys {
    /// The role session name. The CLI always records one, so keys without it have our default.
    pub fn session_name(&self) -> SessionName {
        self.user.as_ref().and_then(|user| SessionName::in_arn(&user.arn)).unwrap_or_default()
    }
}

impl JsonKeys {
    /// Converts temporary credentials, and gives `None` for those that never expire.
    pub fn new(credentials: &Credentials) -> Option<Self> {
        let Keys { access_key_id, secret_access_key, session_token, expiration } = credentials.into();
        let expiration = format_time(expiration?).into();
        Some(Self { access_key_id, secret_access_key, session_token, expiration })
    }

    pub fn are_complete(&self) -> bool {
        !self.access_key_id.is_empty() && !self.secret_access_key.expose().is_empty()
    }

    /// Converts the keys, unless their expiry is malformed.
    pub fn into_credentials(self) -> Option<Credentials> {
        let Self { access_key_id, secret_access_key, session_token, expiration } = self;
        let expiration = match expiration.as_str() {
            None | Some("") => None,
            Some(time) => Some(parse_time(time)?),
        };
        let session_token = session_token.filter(|token| !token.expose().is_empty());
        Some(Credentials::from(&Keys { access_key_id, secret_access_key, session_token, expiration }))
    }
}

impl From<&Credentials> for Keys {
    fn from(credentials: &Credentials) -> Self {
        Self {
            access_key_id: credentials.access_key_id().into(),
            secret_access_key: credentials.secret_access_key().into(),
            session_token: credentials.session_token().map(Secret::from),
            expiration: credentials.expiry(),
        }
    }
}

impl From<&Keys> for Credentials {
    fn from(keys: &Keys) -> Self {
        let token = keys.session_token.as_ref().map(|token| token.expose().to_owned());
        Self::new(&keys.access_key_id, keys.secret_access_key.expose(), token, keys.expiration, "ssm-tunnel")
    }
}
