//! The one source of credentials behind every call and signature.

use std::time::{Duration, SystemTime};

use aws_config::{Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use tokio::sync::Mutex;

use super::{Role, Settings, errors, loader, with_credentials};
use crate::failure::{Failure, Kind, root_cause};
use crate::net::Network;

/// Credentials this close to their expiry are replaced.
const REFRESH_AHEAD: Duration = Duration::from_secs(5 * 60);

#[derive(Debug)]
pub struct CredentialSource {
    settings: Settings,
    network: Network,
    config: SdkConfig,
    cached: Mutex<Option<Credentials>>,
}

impl CredentialSource {
    pub fn new(settings: Settings, network: Network, config: SdkConfig) -> Self {
        Self { settings, network, config, cached: Mutex::default() }
    }

    pub async fn get(&self) -> Result<Credentials, Failure> {
        let mut cached = self.cached.lock().await;
        let is_fresh =
            |it: &&Credentials| it.expiry().is_none_or(|at| at > SystemTime::now() + REFRESH_AHEAD);
        if let Some(credentials) = cached.as_ref().filter(is_fresh) {
            return Ok(credentials.clone());
        }
        let mut credentials = self.load_base().await?;
        check_characters(&credentials)?;
        for role in &self.settings.roles {
            credentials = self.assume(role, credentials).await?;
        }
        Ok(cached.insert(credentials).clone())
    }

    /// AWS has turned our credentials down. Keys in a file carry no expiry, so this is how we learn to look
    /// for new ones.
    pub async fn forget(&self) {
        *self.cached.lock().await = None;
    }

    pub fn how_to_renew(&self) -> String {
        let profile = self.settings.profile.clone().or_else(|| std::env::var("AWS_PROFILE").ok());
        let flag =
            profile.map(|name| format!(" --profile {}", shell_words::quote(&name))).unwrap_or_default();
        format!("renew them, with `aws sso login{flag}` or by updating the credentials file")
    }

    /// The chain is built anew each time, because it reads its files only once.
    async fn load_base(&self) -> Result<Credentials, Failure> {
        let config = loader(&self.settings, &self.network).region(self.config.region().cloned()).load().await;
        let chain = config.credentials_provider().expect("the loader installs its default chain");
        chain.provide_credentials().await.map_err(|error| match error {
            CredentialsError::CredentialsNotLoaded(_) => Kind::Credentials
                .because("no AWS credentials were found")
                .hint("pass --profile, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
            _ => Failure::within(&error)
                .cloned()
                .unwrap_or_else(|| Kind::Credentials.because(root_cause(&error)).hint(self.how_to_renew()))
                .context("can't load AWS credentials"),
        })
    }

    async fn assume(&self, role: &Role, caller: Credentials) -> Result<Credentials, Failure> {
        let region = self.config.region().cloned().unwrap_or(Region::from_static("aws-global"));
        let config = with_credentials(&self.config, caller).into_builder().region(region).build();
        let failed = |failure: Failure| failure.context(format_args!("can't assume the role {}", role.arn));
        let output = aws_sdk_sts::Client::new(&config)
            .assume_role()
            .role_arn(&role.arn)
            .role_session_name(role.session_name.as_deref().unwrap_or("ssm-tunnel"))
            .set_external_id(role.external_id.clone())
            .send()
            .await
            .map_err(|error| failed(errors::classify("sts:AssumeRole", &error)))?;
        let keys = output.credentials.ok_or_else(|| failed(Kind::Other.because("STS returned no keys")))?;
        let expiry = keys.expiration.try_into().ok();
        Ok(Credentials::new(
            keys.access_key_id,
            keys.secret_access_key,
            Some(keys.session_token),
            expiry,
            "AssumeRole",
        ))
    }
}

/// The signer panics on keys that can't go in a header, and a pasted key often ends in a line break.
fn check_characters(credentials: &Credentials) -> Result<(), Failure> {
    let in_headers = [credentials.access_key_id(), credentials.session_token().unwrap_or_default()];
    if in_headers.iter().all(|text| text.bytes().all(|byte| byte.is_ascii_graphic())) {
        return Ok(());
    }
    Err(Kind::Credentials
        .because("the access key or session token contains a space, a line break or another stray character")
        .hint("check how it was copied"))
}
