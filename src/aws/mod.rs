//! Configuration, credentials, logins, API calls and signatures.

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
mod sign;
pub mod ssh_key;
pub mod ssm;
pub mod sso;
pub mod targets;
mod threads;
mod timestamp;

use std::ffi::OsString;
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
use serde::{Deserialize, Serialize};

use crate::aws::net::Network;
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, variable};
use crate::base::parse;
pub use call::{optional_calls, without_evicting};
use config::{ConfigFiles, Profile};
use credentials::{CredentialProvider, InstanceMetadata};
pub use credentials::{Keys, Role, SessionName, SessionOptions, WebIdentity, WebToken, unattended};
pub use handover::Handover;
pub use logout::log_out;
pub use secret::Secret;
use sign::Signer;
pub use threads::finish_renewals;

/// The identity, region and endpoints that the user chose. The environment and AWS's config files fill in the rest.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub profile: Option<String>,
    pub region: Option<String>,
    /// Explicit keys, which override the environment and any profile.
    pub keys: Option<Keys>,
    /// An explicit web identity, which overrides `keys`.
    pub web_identity: Option<WebIdentity>,
    /// Files to read in place of the usual one, if there are any. A missing one is skipped. The same goes for
    /// `credentials_files`.
    pub config_files: Vec<PathBuf>,
    pub credentials_files: Vec<PathBuf>,
    /// Whether to skip every profile and both files, so that only the rest of the environment counts.
    pub ignores_profiles: bool,
    /// Whether a user at a terminal is asked to renew an SSO login that has expired.
    pub offers_login: bool,
    /// Roles to assume, one after another.
    pub roles: Vec<Role>,
    /// The session name for a role from a profile or a web identity that has none of its own.
    pub session_name: Option<SessionName>,
    /// The endpoint of the service that a command is about, as with the AWS CLI, and not of STS or others.
    pub endpoint_url: Option<String>,
    /// A path. It is not a `PathBuf`, which can be serialised only if it is UTF-8.
    pub ca_bundle: Option<OsString>,
    /// The region of the STS that is asked who the caller is, by us or by an EKS cluster. Each role has its own.
    pub sts_region: Option<String>,
    /// Whether to use FIPS endpoints, whatever the environment and the profile say.
    pub uses_fips: bool,
}

/// One identity in one region, and the calls that are made as it. Clones share their credentials.
///
/// The methods for configuration and credentials are below. Each service's calls are in the module that is named for it,
/// and all of them go through [`Self::call`].
#[derive(Debug, Clone)]
pub struct Aws {
    inner: Arc<Inner>,
}

#[derive(Debug)]
struct Inner {
    settings: Settings,
    profile: Profile,
    services: Option<Profile>,
    /// The profiles to list in a hint, if the user has some but chose none and has no default.
    other_profiles: Option<String>,
    /// The SDK's configuration, without credentials: each call adds those that hold at the time.
    config: SdkConfig,
    network: Network,
    credentials: CredentialProvider,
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
        let (files, profile) = settings.clone().read_profile().await?;
        let network = Network::from_environment(settings.ca_bundle_path(&profile)?);
        let mut region = settings.configured_region(&profile)?;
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
            inner: Arc::new(Inner {
                settings,
                profile,
                services,
                other_profiles,
                config,
                network,
                credentials,
                region_fault,
                last_gateway: Mutex::default(),
            }),
        })
    }

    /// The profile that a flag or a variable chose.
    pub fn profile(&self) -> Option<&str> {
        self.inner.settings.profile_name().map(|_| self.inner.profile.name.as_str())
    }

    /// That profile, unless keys in the environment take its place.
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
        let Inner { settings, profile, .. } = &*self.inner;
        let has_own_keys = settings.keys.is_some() || settings.web_identity.is_some();
        Ok(if has_own_keys || (self.profile().is_none() && profile.is_empty()) {
            region.to_owned()
        } else if self.uses_environment_keys() {
            format!("{region} (with the keys in the environment, not the profile {})", profile.name)
        } else {
            format!("{region} (profile {})", profile.name)
        })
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
        Ok((identity, self.region()?.to_owned(), endpoints))
    }

    async fn signer<'a>(&'a self, service: &'a str) -> Result<Signer<'a>, Failure> {
        let region = self.region_of(service)?;
        Ok(Signer::new(self.credentials().await?, region, service))
    }
}

impl Settings {
    /// The profile that a flag or a variable chose.
    fn profile_name(&self) -> Option<String> {
        if self.ignores_profiles {
            return None;
        }
        self.profile.clone().or(variable("AWS_PROFILE")).or(variable("AWS_DEFAULT_PROFILE"))
    }

    /// The region that these settings, the environment or the profile give, in that order.
    fn configured_region(&self, profile: &Profile) -> Result<Option<String>, Failure> {
        match self.region.clone().or(variable("AWS_REGION")).or(variable("AWS_DEFAULT_REGION")) {
            Some(region) => parse_region(&region).map(Some),
            None => profile.parse("region", parse::region),
        }
    }

    /// The CA bundle that these settings, AWS's variable, the profile or Python's variable give, in that order.
    fn ca_bundle_path(&self, profile: &Profile) -> Result<Option<PathBuf>, Failure> {
        let inherited = profile.variable_or_key("ca_bundle")?.or(variable("REQUESTS_CA_BUNDLE"));
        match &self.ca_bundle {
            Some(path) => Ok(Some(path.into())),
            None => Ok(inherited.as_deref().map(os::expand_home)),
        }
    }

    /// Reads the files, and finds the chosen profile in them.
    async fn read_profile(self) -> Result<(ConfigFiles, Profile), Failure> {
        os::off_thread(move || {
            let files = ConfigFiles::read(&self)?;
            let profile = files.chosen_profile(&self).map_err(|failure| self.name_missing_files(failure))?;
            Ok((files, profile))
        })
        .await
    }

    /// Adds the listed files that were skipped to a failure to find a profile, which may have been in one.
    fn name_missing_files(&self, mut failure: Failure) -> Failure {
        for path in self.config_files.iter().chain(&self.credentials_files).filter(|path| !path.exists()) {
            failure.message += &format!("; {} does not exist", path.display());
        }
        failure
    }
}

/// The names of the user's profiles, or none if the files can't be read.
pub fn profile_names() -> Vec<String> {
    ConfigFiles::read(&Settings::default()).map(|files| files.profile_names()).unwrap_or_default()
}

fn parse_region(text: &str) -> Result<String, Failure> {
    parse::region(text).map_err(|why| Kind::Usage.because(why).hint("a region looks like eu-west-1"))
}
