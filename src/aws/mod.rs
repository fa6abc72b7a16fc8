//! Configuration, credentials, logins, API calls and signatures.

mod account;
mod ahead;
mod api;
mod call;
mod config;
mod credentials;
mod data_channel;
mod ec2;
pub mod ecs;
pub mod eks;
mod endpoints;
mod errors;
mod handover;
pub mod instance_connect;
mod kms;
mod lock;
mod logout;
pub mod net;
mod probes;
pub mod quota;
pub mod rds;
mod reserved_file;
mod secret;
mod security_groups;
mod settings;
mod sign;
pub mod ssh_key;
pub mod ssm;
pub mod sso;
pub mod targets;
mod threads;
mod timestamp;

use std::hash::Hash;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use parking_lot::Mutex;

use crate::aws::net::Network;
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, variable};
use crate::base::parse;
use account::AccountCheck;
pub use account::AccountId;
pub use call::{optional_calls, without_evicting};
use config::{ConfigFiles, Profile};
use credentials::{CredentialProvider, InstanceMetadata};
pub use credentials::{Keys, Role, SessionName, SessionOptions, WebIdentity, WebToken, unattended};
pub use handover::Handover;
pub use logout::log_out;
pub use secret::Secret;
pub use settings::Settings;
use sign::Signer;
pub use sign::escape;
pub use threads::finish_renewals;

/// One identity in one region, and the calls that are made as it. Clones share their credentials.
///
/// The methods for configuration and credentials are below. Each service's calls are in the module that is named
/// for it, and go through [`Self::call`].
#[derive(Debug, Clone)]
pub struct Aws {
    inner: Arc<AwsInner>,
}

#[derive(Debug)]
struct AwsInner {
    settings: Settings,
    profile: Profile,
    services: Option<Profile>,
    /// The profiles to list in a hint, if the user has some but chose none and has no default.
    other_profiles: Option<String>,
    /// The SDK's configuration, without credentials: each call adds those that hold at the time.
    config: SdkConfig,
    network: Network,
    credentials: CredentialProvider,
    account: AccountCheck,
    /// Why the instance that we run on did not tell its region, if it was asked and should have.
    region_fault: Option<Failure>,
    /// The scheme, host and port of the last stream URL.
    last_gateway: Mutex<Option<String>>,
}

/// A password that is a presigned request.
pub struct Token {
    pub secret: Secret,
    pub expires_at: SystemTime,
}

impl Aws {
    /// Reads the configuration. Nothing is asked of AWS, or of a source of credentials, until it is needed.
    pub async fn load(settings: Settings) -> Result<Self, Failure> {
        Self::load_with(settings, None).await
    }

    async fn load_with(settings: Settings, keys: Option<Keys>) -> Result<Self, Failure> {
        let for_thread = settings.clone();
        let (files, profile) = os::off_thread(move || ConfigFiles::read_with_profile(&for_thread)).await?;
        let network = Network::from_environment(ca_bundle_path(&settings, &profile)?);
        let mut region = configured_region(&settings, &profile)?;
        let mut region_fault = None;
        if region.is_none() {
            match InstanceMetadata::new(&network, &profile)?.region().await {
                Ok(found) => region = found.as_deref().map(parse_region).transpose()?,
                Err(failure) => region_fault = Some(failure),
            }
        }

        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .profile_files(files.for_sdk(&profile, "")?)
            .profile_name("default")
            .region(region.map(Region::new))
            .no_credentials()
            .identity_cache(IdentityCache::no_cache())
            .http_client(network.clone())
            // Our connections time each step themselves, and `call` has the one policy for retries.
            .timeout_config(TimeoutConfig::disabled())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .retry_config(RetryConfig::disabled());
        if settings.uses_fips {
            loader = loader.use_fips(true);
        }
        let config = loader.load().await;

        let services = files.linked_section(&profile, "services")?;
        let other_profiles =
            if settings.profile_name().is_none() { files.profiles_without_default() } else { None };
        let credentials = CredentialProvider::new(settings.clone(), network.clone(), config.clone(), keys);
        Ok(Self {
            inner: Arc::new(AwsInner {
                settings,
                profile,
                services,
                other_profiles,
                config,
                network,
                credentials,
                account: AccountCheck::default(),
                region_fault,
                last_gateway: Mutex::default(),
            }),
        })
    }

    /// The profile that a flag or a variable chose.
    pub fn profile(&self) -> Option<&str> {
        let is_chosen = self.inner.settings.profile_name().is_some();
        if is_chosen { Some(&self.inner.profile.name) } else { None }
    }

    /// The chosen profile, unless keys in the environment take its place.
    pub fn identity_profile(&self) -> Option<&str> {
        if self.uses_environment_keys() { None } else { self.profile() }
    }

    /// Whether `AWS_ACCESS_KEY_ID` is in use. It overrides `AWS_PROFILE`, but not `--profile`.
    pub fn uses_environment_keys(&self) -> bool {
        self.inner.settings.profile.is_none() && variable("AWS_ACCESS_KEY_ID").is_some()
    }

    pub fn region(&self) -> Result<&str, Failure> {
        if let Some(region) = self.inner.config.region() {
            return Ok(region.as_ref());
        }
        let profiles = self.inner.other_profiles.clone();
        let failure = Kind::Usage.because("no AWS region is set").caused_by(Cause::NoRegion { profiles });
        match self.inner.region_fault.clone() {
            Some(fault) => Err(Failure { kind: Kind::Usage, ..fault.context(failure) }),
            None => Err(failure),
        }
    }

    /// The region and the profile, for a message about a target. Either may be why it is missing.
    pub fn location(&self) -> Result<String, Failure> {
        let region = self.region()?;
        let AwsInner { settings, profile, .. } = &*self.inner;
        let has_own_keys = settings.keys.is_some() || settings.web_identity.is_some();
        if has_own_keys || (self.profile().is_none() && profile.is_empty()) {
            return Ok(region.to_owned());
        }
        if self.uses_environment_keys() {
            return Ok(format!(
                "{region} (with the keys in the environment, not the profile {})",
                profile.name
            ));
        }
        Ok(format!("{region} (profile {})", profile.name))
    }

    /// The region in which a service is called.
    fn region_of(&self, service: &str) -> Result<&str, Failure> {
        match &self.inner.settings.sts_region {
            Some(region) if service == "sts" => Ok(region),
            _ => self.region(),
        }
    }

    /// A description of where the credentials come from.
    pub async fn credentials_source(&self) -> Result<String, Failure> {
        Ok(self.inner.credentials.source().await?.to_string())
    }

    pub async fn credentials(&self) -> Result<Credentials, Failure> {
        let mut outcome = self.inner.credentials.get().await;
        if let Err(Failure { cause: Some(Cause::NoCredentials { profiles }), .. }) = &mut outcome {
            profiles.clone_from(&self.inner.other_profiles);
        }
        outcome
    }

    /// Returns the credentials, after checking for the region that every call to a regional service needs.
    pub async fn require_credentials_and_region(&self) -> Result<Credentials, Failure> {
        self.region()?;
        self.credentials().await
    }

    /// A value that two processes share only if they call the same AWS, in the same region, as the same identity.
    pub async fn fingerprint(&self) -> Result<impl Hash + use<>, Failure> {
        let endpoints = (self.inner.settings.endpoint_url.clone(), self.endpoint("ssm").await?);
        let identity = match self.inner.credentials.source().await?.identity() {
            Some(identity) => identity.to_string(),
            None => self.credentials().await?.access_key_id().into(),
        };
        Ok((identity, self.inner.settings.account.clone(), self.region()?.to_owned(), endpoints))
    }

    async fn signer<'a>(&'a self, service: &'a str) -> Result<Signer<'a>, Failure> {
        let region = self.region_of(service)?;
        Ok(Signer::new(self.credentials().await?, region, service))
    }
}

/// The names of the user's profiles, or none if the files can't be read.
pub fn profile_names() -> Vec<String> {
    ConfigFiles::read(&Settings::default()).map(|files| files.profile_names()).unwrap_or_default()
}

/// The region that the settings, the environment or the profile give, in that order.
fn configured_region(settings: &Settings, profile: &Profile) -> Result<Option<String>, Failure> {
    match settings.region.clone().or(variable("AWS_REGION")).or(variable("AWS_DEFAULT_REGION")) {
        Some(region) => parse_region(&region).map(Some),
        None => profile.parse("region", parse::region),
    }
}

/// The CA bundle that the settings, AWS's variable, the profile or Python's variable give, in that order.
fn ca_bundle_path(settings: &Settings, profile: &Profile) -> Result<Option<PathBuf>, Failure> {
    let inherited = profile.variable_or_key("ca_bundle")?.or(variable("REQUESTS_CA_BUNDLE"));
    match &settings.ca_bundle {
        Some(path) => Ok(Some(path.into())),
        None => Ok(inherited.as_deref().map(os::expand_home)),
    }
}

fn parse_region(text: &str) -> Result<String, Failure> {
    parse::region(text).map_err(|why| Kind::Usage.because(why).hint("a region looks like eu-west-1"))
}
