//! The one source of credentials behind every call and signature.
//!
//! `source` decides where they come from, in the AWS CLI's order, and `fetch` gets them. aws-config speaks to
//! SSO, `aws login` and the metadata services; the rest is here because it would fall short of the CLI.

mod cache;
mod fetch;
mod keys;
mod process;
mod roles;
mod session_name;
mod source;

use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_credential_types::Credentials;
use tokio::sync::Mutex;
use tracing::debug;

use super::Settings;
use super::config::Files;
use crate::failure::Failure;
use crate::net::Network;
use fetch::Fetcher;
pub use fetch::{NO_CREDENTIALS, instance_region};
pub use keys::Keys;
pub use roles::{Role, WebIdentity, WebToken};
use session_name::KeptName;
pub use session_name::SessionName;
use source::Source;

/// Credentials are replaced this long before they expire, or halfway there if they came with less.
const REFRESH_AHEAD: Duration = Duration::from_secs(5 * 60);

#[derive(Debug)]
pub struct Keeper {
    settings: Settings,
    network: Network,
    config: SdkConfig,
    held: Mutex<Option<Held>>,
    kept_name: KeptName,
    may_prompt: bool,
}

#[derive(Debug)]
struct Held {
    credentials: Credentials,
    refresh_at: Option<SystemTime>,
    is_rejected: bool,
}

impl Keeper {
    /// A worker starts with the `handed_keys` of its parent, and never prompts.
    pub fn new(settings: Settings, network: Network, config: SdkConfig, handed_keys: Option<Keys>) -> Self {
        let kept_name = KeptName::new(settings.session_name.clone());
        let held = handed_keys.as_ref().map(|keys| Held::new(keys.into(), SystemTime::now()));
        Self {
            settings,
            network,
            config,
            held: Mutex::new(held),
            kept_name,
            may_prompt: handed_keys.is_none(),
        }
    }

    /// The role session name that renewed keys must have, if there is one yet.
    pub fn session_name(&self) -> Option<SessionName> {
        self.kept_name.get()
    }

    pub async fn get(&self) -> Result<Credentials, Failure> {
        let (mut held, now) = (self.held.lock().await, SystemTime::now());
        let usable = held.as_ref().filter(|held| held.is_usable(now));
        if let Some(held) = usable.filter(|held| held.refresh_at.is_none_or(|at| now < at)) {
            return Ok(held.credentials.clone());
        }
        let rejected =
            held.as_ref().filter(|held| held.is_rejected).map(|held| held.credentials.access_key_id());
        match (self.load(rejected, usable.is_none()).await, usable) {
            (Ok(credentials), _) => Ok(held.insert(Held::new(credentials, now)).credentials.clone()),
            (Err(failure), Some(held)) => {
                debug!("keeping the credentials in hand, because they can't be refreshed yet: {failure}");
                Ok(held.credentials.clone())
            }
            (Err(failure), None) => Err(failure),
        }
    }

    /// AWS has turned our credentials down. Keys in a file carry no expiry, so this is how we learn to look
    /// for new ones. Returns what the user can do about it.
    pub async fn reject(&self) -> Option<String> {
        if let Some(held) = self.held.lock().await.as_mut() {
            held.is_rejected = true;
            cache::forget(held.credentials.access_key_id());
        }
        self.source().ok().map(|source| source.how_to_renew())
    }

    pub fn describe_source(&self) -> Result<String, Failure> {
        Ok(self.source()?.to_string())
    }

    pub fn identity(&self) -> Result<Option<String>, Failure> {
        Ok(self.source()?.identity().map(|identity| identity.to_string()))
    }

    /// The files are read anew each time, since renewing credentials often means rewriting them.
    fn source(&self) -> Result<Source, Failure> {
        Source::choose(&self.settings, &Files::read(&self.settings)?)
    }

    async fn load(&self, rejected: Option<&str>, has_no_keys: bool) -> Result<Credentials, Failure> {
        let source = self.source()?;
        debug!("getting credentials from {source}");
        let Self { config, network, kept_name, .. } = self;
        Fetcher { config, network, kept_name, rejected, has_no_keys, may_prompt: self.may_prompt }
            .fetch(&source)
            .await
    }
}

impl Held {
    fn new(credentials: Credentials, now: SystemTime) -> Self {
        let ahead =
            |expiry: SystemTime| REFRESH_AHEAD.min(expiry.duration_since(now).unwrap_or_default() / 2);
        Self {
            refresh_at: credentials.expiry().map(|expiry| expiry - ahead(expiry)),
            credentials,
            is_rejected: false,
        }
    }

    fn is_usable(&self, now: SystemTime) -> bool {
        !self.is_rejected && self.credentials.expiry().is_none_or(|expiry| now < expiry)
    }
}
