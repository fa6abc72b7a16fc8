//! Access keys, and who they belong to.

use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use crate::server::Request;
use crate::sigv4::Claim;

pub const ACCOUNT: &str = "123456789012";

/// The key that every simulator starts with, of a user named `tester`.
pub const ACCESS_KEY: &str = "AKIDSIMULATOREXAMPLE";
pub const SECRET_KEY: &str = "simulator/secret+key/EXAMPLE";

const SIGNATURE_LIFETIME: Duration = Duration::from_secs(15 * 60);

pub struct Keys {
    by_id: HashMap<String, Key>,
    /// OpenID Connect tokens, and the subject of each.
    web_tokens: HashMap<String, String>,
}

#[derive(Debug, Clone)]
pub struct Key {
    pub access_key: String,
    pub secret_key: String,
    pub token: Option<String>,
    pub expires: Option<SystemTime>,
    pub identity: Identity,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    pub arn: String,
    /// For an assumed role: the role's own ARN.
    pub role_arn: Option<String>,
    /// For an assumed role: the ARN of the caller who assumed it.
    pub assumed_by: Option<String>,
    /// The `SourceIdentity` given to `AssumeRole`, which lasts down a chain of roles.
    pub source_identity: Option<String>,
}

/// Why a request was not taken to come from anyone.
#[derive(Debug)]
pub enum Refusal {
    Unsigned,
    UnknownKey,
    UnknownWebToken,
    ExpiredKey,
    BadSignature(String),
}

impl Keys {
    pub fn add(&mut self, key: Key) {
        self.by_id.insert(key.access_key.clone(), key);
    }

    pub fn get_mut(&mut self, access_key: &str) -> Option<&mut Key> {
        self.by_id.get_mut(access_key)
    }

    pub fn add_web_token(&mut self, token: &str, subject: &str) {
        self.web_tokens.insert(token.into(), subject.into());
    }

    pub fn secrets(&self) -> impl Iterator<Item = String> {
        let of_keys = self.by_id.values().flat_map(|key| key.token.iter().chain([&key.secret_key]));
        of_keys.chain(self.web_tokens.keys()).cloned()
    }

    pub fn web_identity(&self, token: &str) -> Result<Identity, Refusal> {
        self.web_tokens.get(token).cloned().map(Identity::new).ok_or(Refusal::UnknownWebToken)
    }

    pub fn authenticate(&self, request: &Request, service: &str) -> Result<Identity, Refusal> {
        let claim = Claim::of(request).map_err(Refusal::BadSignature)?.ok_or(Refusal::Unsigned)?;
        let key = self.by_id.get(&claim.access_key).filter(|key| key.token == claim.token);
        let key = key.ok_or(Refusal::UnknownKey)?;
        check_signature(request, &claim, key, service).map_err(Refusal::BadSignature)?;
        if key.expires.is_some_and(|expires| expires <= SystemTime::now()) {
            return Err(Refusal::ExpiredKey);
        }
        Ok(key.identity.clone())
    }
}

fn check_signature(request: &Request, claim: &Claim, key: &Key, service: &str) -> Result<(), String> {
    if claim.service != service {
        return Err(format!("Credential should be scoped to correct service: '{service}'."));
    }
    for name in ["host", "x-amz-date", "x-amz-security-token", "x-amz-target"] {
        if request.headers().contains_key(name) && !claim.signs(name) {
            return Err(format!("'{name}' must be a signed header."));
        }
    }
    let signed_at = claim.signed_at().ok_or("Date must be in ISO-8601 'basic format'.")?;
    if signed_at.elapsed().unwrap_or_else(|ahead| ahead.duration()) > SIGNATURE_LIFETIME {
        return Err(format!("Signature expired: {} is more than 15 minutes from now.", claim.timestamp));
    }
    if claim.signature != claim.expected_signature(request, &key.secret_key) {
        return Err("The request signature we calculated does not match the signature you provided.".into());
    }
    Ok(())
}

impl Default for Keys {
    fn default() -> Self {
        let tester = Key::user("tester", ACCESS_KEY, SECRET_KEY);
        Self { by_id: [(ACCESS_KEY.into(), tester)].into(), web_tokens: HashMap::new() }
    }
}

impl Key {
    /// A user's key, which does not expire.
    pub fn user(name: &str, access_key: &str, secret_key: &str) -> Self {
        Self {
            access_key: access_key.into(),
            secret_key: secret_key.into(),
            token: None,
            expires: None,
            identity: Identity::new(format!("arn:aws:iam::{ACCOUNT}:user/{name}")),
        }
    }

    /// Makes the key need a session token, and expire.
    pub fn temporary(self, token: &str, lifetime: Duration) -> Self {
        Self { token: Some(token.into()), expires: Some(SystemTime::now() + lifetime), ..self }
    }
}

impl Identity {
    pub(crate) fn new(arn: String) -> Self {
        Self { arn, role_arn: None, assumed_by: None, source_identity: None }
    }

    pub fn account(&self) -> &str {
        self.arn.split(':').nth(4).unwrap_or_default()
    }

    /// The user's name, or the role session's.
    pub fn name(&self) -> &str {
        self.arn.rsplit('/').next().unwrap_or_default()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unsigned => "Missing Authentication Token",
            Self::UnknownKey => "The security token included in the request is invalid.",
            Self::UnknownWebToken => "The web identity token could not be validated.",
            Self::ExpiredKey => "The security token included in the request is expired",
            Self::BadSignature(why) => why,
        })
    }
}
