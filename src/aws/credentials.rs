//! The one source of credentials behind every call and signature.

use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use tokio::sync::Mutex;

use super::{Settings, loader, profile_files};
use crate::failure::{Failure, Kind, root_cause};
use crate::net::Network;

pub const NO_CREDENTIALS: &str = "no AWS credentials were found";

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
        let mut credentials = match (&self.settings.web_identity, &self.settings.keys) {
            (Some(identity), _) => identity.assume(&self.config).await?,
            (None, Some(keys)) => keys.clone(),
            (None, None) => self.load_base().await?,
        };
        check_characters(&credentials)?;
        for role in &self.settings.roles {
            credentials = role.assume(&self.config, credentials).await?;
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
        let chain = match &self.settings.profile {
            Some(name) => SharedCredentialsProvider::new(self.chain_from_profile(name)),
            None => {
                let loader = loader(&self.settings, &self.network).region(self.config.region().cloned());
                loader.load().await.credentials_provider().expect("the loader installs its default chain")
            }
        };
        chain.provide_credentials().await.map_err(|error| match error {
            CredentialsError::CredentialsNotLoaded(_) => Kind::Credentials
                .because(NO_CREDENTIALS)
                .hint("pass --profile, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
            _ => Failure::within(&error)
                .cloned()
                .unwrap_or_else(|| Kind::Credentials.because(root_cause(&error)).hint(self.how_to_renew()))
                .context("can't load AWS credentials"),
        })
    }

    /// The SDK's chain without its first link, which would put keys in the environment before the profile.
    fn chain_from_profile(&self, name: &str) -> CredentialsProviderChain {
        let config = ProviderConfig::without_region()
            .with_region(self.config.region().cloned())
            .with_http_client(self.network.clone())
            .with_behavior_version(self.config.behavior_version())
            .with_retry_config(RetryConfig::disabled())
            .with_timeout_config(TimeoutConfig::disabled())
            .with_use_fips(self.config.use_fips())
            .with_use_dual_stack(self.config.use_dual_stack());
        let profile = ProfileFileCredentialsProvider::builder()
            .configure(&config)
            .profile_files(profile_files(&self.settings))
            .profile_name(name);
        CredentialsProviderChain::first_try("Profile", profile.build())
            .or_else(
                "WebIdentityToken",
                WebIdentityTokenCredentialsProvider::builder().configure(&config).build(),
            )
            .or_else("EcsContainer", EcsCredentialsProvider::builder().configure(&config).build())
            .or_else("Ec2InstanceMetadata", ImdsCredentialsProvider::builder().configure(&config).build())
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
