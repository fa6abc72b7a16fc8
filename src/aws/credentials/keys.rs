//! Access keys as plain data.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use serde::{Deserialize, Serialize};

use crate::aws::Secret;

/// An access key with its secret. These are the SDK's [`Credentials`], in a form that can be serialised.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keys {
    pub access_key_id: String,
    pub secret_access_key: Secret,
    pub session_token: Option<Secret>,
    pub expiration: Option<SystemTime>,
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
