//! What `aws sso login` and `aws login` leave behind, and MFA devices.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::api::Authorizations;
use crate::world::{World, random_hex};
use crate::{ACCOUNT, Identity, Key};

/// The one portal. Nothing ever connects to this address.
pub const START_URL: &str = "https://example.awsapps.com/start";
/// The same portal's address in the form that names a region.
pub const REGIONAL_START_URL: &str = "https://ssoins-0123456789abcdef.portal.us-west-2.app.aws";
pub const SSO_CLIENT: (&str, &str) = ("sso-client", "sso-client-secret");
pub const SIGN_IN_CLIENT: &str = "arn:aws:signin:::devtools/same-device";
pub const HOUR: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Logins {
    /// Every token ever issued, so that a test can look for leaks.
    tokens: HashMap<String, Token>,
    /// The code that each device shows.
    pub mfa_codes: HashMap<String, String>,
    pub authorizations: Authorizations,
    pub revoked_keys: Vec<String>,
}

struct Token {
    grant: Grant,
    expires: SystemTime,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Grant {
    SsoAccess,
    SsoRefresh,
    SignInRefresh { arn: String, public_key: Vec<u8> },
    Container,
    Metadata,
}

impl Logins {
    pub fn issue(&mut self, grant: Grant, lifetime: Duration) -> String {
        let token = format!("token-{}", random_hex(32));
        self.tokens.insert(token.clone(), Token { grant, expires: SystemTime::now() + lifetime });
        token
    }

    pub fn grant(&self, token: Option<&str>) -> Option<Grant> {
        let token = self.tokens.get(token?)?;
        (SystemTime::now() < token.expires).then(|| token.grant.clone())
    }

    /// A refresh token works once.
    pub fn spend(&mut self, token: Option<&str>) -> Option<Grant> {
        let grant = self.grant(token)?;
        self.tokens.get_mut(token?)?.expires = SystemTime::UNIX_EPOCH;
        Some(grant)
    }

    pub fn end_all(&mut self) {
        self.tokens.values_mut().for_each(|token| token.expires = SystemTime::UNIX_EPOCH);
    }

    pub fn secrets(&self) -> impl Iterator<Item = String> {
        self.tokens.keys().chain(self.mfa_codes.values()).cloned().chain([SSO_CLIENT.1.into()])
    }
}

impl World {
    /// New temporary keys, which last for `lifetime` unless the settings say otherwise.
    pub fn issue_key(&self, identity: Identity, lifetime: Duration) -> Key {
        let lifetime = self.settings.lock().role_lifetime.unwrap_or(lifetime);
        let key = Key {
            access_key: format!("ASIA{}", random_hex(16).to_uppercase()),
            secret_key: random_hex(40),
            // Real tokens hold these characters, and a signer must escape them.
            token: Some(format!("sim/{}+token==", random_hex(64))),
            expires: Some(SystemTime::now() + lifetime),
            identity,
        };
        self.keys.lock().add(key.clone());
        key
    }

    pub fn issue_role_key(&self, account: &str, role: &str) -> Key {
        let identity = Identity {
            role_arn: Some(format!("arn:aws:iam::{account}:role/{role}")),
            ..Identity::new(format!("arn:aws:sts::{account}:assumed-role/{role}/tester"))
        };
        self.issue_key(identity, HOUR)
    }

    pub fn sso_login(&self, lifetime: Duration) -> Value {
        let mut logins = self.logins.lock();
        json!({
            "accessToken": logins.issue(Grant::SsoAccess, lifetime),
            "expiresAt": timestamp(SystemTime::now() + lifetime),
            "refreshToken": logins.issue(Grant::SsoRefresh, HOUR),
            "clientId": SSO_CLIENT.0,
            "clientSecret": SSO_CLIENT.1,
            "registrationExpiresAt": timestamp(SystemTime::now() + HOUR),
        })
    }

    pub fn sign_in(&self, arn: &str, lifetime: Duration) -> Value {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).expect("make a key");
        let private = BASE64_STANDARD.encode(pair.private_key().as_der().expect("encode a key").as_ref());
        let lines: Vec<_> = private.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
        let grant = Grant::SignInRefresh { arn: arn.into(), public_key: pair.public_key().as_ref().into() };
        let key = self.issue_key(Identity::new(arn.into()), lifetime);
        json!({
            "accessToken": {
                "accessKeyId": key.access_key,
                "secretAccessKey": key.secret_key,
                "sessionToken": key.token,
                "accountId": ACCOUNT,
                "expiresAt": key.expires.map(timestamp),
            },
            "tokenType": "aws_sigv4",
            "refreshToken": self.logins.lock().issue(grant, HOUR),
            "clientId": SIGN_IN_CLIENT,
            "dpopKey": format!("-----BEGIN EC PRIVATE KEY-----\n{}\n-----END EC PRIVATE KEY-----\n", lines.join("\n")),
        })
    }
}

pub fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}
