//! Credentials, API calls and signatures.

mod credentials;
pub mod eks;
mod errors;
mod roles;
mod sign;
pub mod ssm;

use std::path::PathBuf;
use std::sync::Arc;

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, ConfigLoader, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};

use crate::failure::{Failure, Kind};
use crate::net::Network;
use crate::parse;
use credentials::CredentialSource;
pub use credentials::NO_CREDENTIALS;
pub use roles::{Role, WebIdentity, WebToken};

/// Who to be and where, as far as the user said. The environment and AWS's config files fill in the rest.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Unlike `AWS_PROFILE`, this sets aside keys in the environment.
    pub profile: Option<String>,
    pub region: Option<String>,
    /// These come before the environment and any profile.
    pub keys: Option<Credentials>,
    /// This comes before `keys`.
    pub web_identity: Option<WebIdentity>,
    /// If there are any, they replace the usual file. So do `credentials_files`.
    pub config_files: Vec<PathBuf>,
    pub credentials_files: Vec<PathBuf>,
    /// Assumed one after another.
    pub roles: Vec<Role>,
    pub endpoint_url: Option<String>,
    pub ca_bundle: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct Aws {
    config: Arc<SdkConfig>,
    network: Network,
    source: Arc<CredentialSource>,
}

impl Aws {
    /// Reads the configuration. Nothing is asked of AWS, or of a source of credentials, until it is needed.
    pub async fn load(settings: Settings) -> Result<Self, Failure> {
        let from_environment =
            || std::env::var_os("AWS_CA_BUNDLE").filter(|path| !path.is_empty()).map(PathBuf::from);
        let network = Network::new(settings.ca_bundle.clone().or_else(from_environment));
        let config = loader(&settings, &network).no_credentials().load().await;
        if let Some(region) = config.region() {
            parse::region(region.as_ref())
                .map_err(|why| Kind::Usage.because(why).hint("a region looks like eu-west-1"))?;
        }
        let source = Arc::new(CredentialSource::new(settings, network.clone(), config.clone()));
        Ok(Self { config: Arc::new(config), network, source })
    }

    pub fn region(&self) -> Result<&str, Failure> {
        self.config.region().map(Region::as_ref).ok_or_else(|| {
            Kind::Usage
                .because("no AWS region is set")
                .hint("pass --region, set AWS_REGION, or give the profile a region")
        })
    }

    pub async fn credentials(&self) -> Result<Credentials, Failure> {
        self.source.get().await
    }

    /// Checks that there are a region and credentials, as every call to a regional service needs.
    pub async fn prepare(&self) -> Result<Credentials, Failure> {
        self.region()?;
        self.credentials().await
    }

    async fn client_config(&self) -> Result<SdkConfig, Failure> {
        Ok(with_credentials(&self.config, self.prepare().await?))
    }
}

fn loader(settings: &Settings, network: &Network) -> ConfigLoader {
    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .http_client(network.clone())
        .identity_cache(IdentityCache::no_cache())
        // Our connections time each step themselves, and callers know best what is worth retrying.
        .timeout_config(TimeoutConfig::disabled())
        .retry_config(RetryConfig::disabled())
        .profile_files(profile_files(settings));
    if let Some(profile) = &settings.profile {
        loader = loader.profile_name(profile);
    }
    if let Some(region) = &settings.region {
        loader = loader.region(Region::new(region.clone()));
    }
    if let Some(url) = &settings.endpoint_url {
        loader = loader.endpoint_url(url);
    }
    loader
}

fn profile_files(settings: &Settings) -> EnvConfigFiles {
    let mut files = EnvConfigFiles::builder()
        .include_default_config_file(settings.config_files.is_empty())
        .include_default_credentials_file(settings.credentials_files.is_empty());
    for (kind, paths) in [
        (EnvConfigFileKind::Config, &settings.config_files),
        (EnvConfigFileKind::Credentials, &settings.credentials_files),
    ] {
        files = paths.iter().fold(files, |files, path| files.with_file(kind, path));
    }
    files.build()
}

fn with_credentials(config: &SdkConfig, credentials: Credentials) -> SdkConfig {
    config.to_builder().credentials_provider(SharedCredentialsProvider::new(credentials)).build()
}
