//! The one source of credentials behind every call and signature.
//!
//! `source` decides where they come from, in the AWS CLI's order, `fetch` gets them, and `renewal` decides when.
//! aws-config speaks to `aws login`. The rest is here because it would fall short of the CLI.

mod cache;
mod console;
mod container;
mod fetch;
mod instance;
mod keys;
mod machine;
mod process;
mod renewal;
mod roles;
mod session_name;
mod source;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use aws_config::SdkConfig;
use aws_credential_types::Credentials;
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use tracing::debug;

use super::Settings;
use super::config::ConfigFiles;
use super::threads::on_own_thread;
use crate::aws::net::Network;
use crate::base::failure::Failure;
use crate::base::os;
pub use cache::evict_sso_roles;
use fetch::Fetcher;
pub use instance::InstanceMetadata;
pub use keys::Keys;
use renewal::{RenewalProgress, RenewalRequest, Renewer, Standing};
pub use roles::{Role, SessionOptions, WebIdentity, WebToken};
use session_name::PinnedName;
pub use session_name::SessionName;
use source::CredentialSource;

/// How long a failed call waits for the disk, to tidy the caches or to word its hint.
const DISK_TIME: Duration = Duration::from_secs(2);
/// The most threads that get credentials for one identity. One that is stuck on a disk outlasts its time limit.
const MAX_THREADS: usize = 4;

tokio::task_local! {
    static UNATTENDED: ();
}

/// Runs `task` with no prompt for an MFA code or a login, even in a process that has a terminal.
pub fn unattended<T>(task: impl Future<Output = T>) -> impl Future<Output = T> {
    UNATTENDED.scope((), task)
}

/// Holds the credentials in use, and renews them when they near expiry or are rejected.
#[derive(Debug)]
pub struct CredentialProvider {
    loader: Arc<Loader>,
    renewer: Renewer,
    may_prompt: bool,
    /// The keys that AWS turned down for a call that was needed, and how, until a connection has been made.
    refusal: Mutex<Option<(Keys, Failure)>>,
}

/// What every attempt to get credentials needs.
#[derive(Debug)]
struct Loader {
    settings: Settings,
    network: Network,
    config: SdkConfig,
    pinned_name: PinnedName,
    offers_login: AtomicBool,
    threads: Arc<Semaphore>,
}

impl CredentialProvider {
    /// Creates a provider. A worker's starts with the `handed_keys` of its parent, and never prompts.
    pub fn new(settings: Settings, network: Network, config: SdkConfig, handed_keys: Option<Keys>) -> Self {
        let loader = Loader {
            pinned_name: PinnedName::new(settings.session_name.clone()),
            offers_login: (settings.offers_login && handed_keys.is_none()).into(),
            threads: Semaphore::new(MAX_THREADS).into(),
            settings,
            network,
            config,
        };
        Self {
            loader: loader.into(),
            renewer: Renewer::new(handed_keys.as_ref().map(Credentials::from)),
            may_prompt: handed_keys.is_none(),
            refusal: Mutex::default(),
        }
    }

    /// The role session name that renewed keys must have, if there is one yet.
    pub fn session_name(&self) -> Option<SessionName> {
        self.loader.pinned_name.get()
    }

    /// Stops asking the user to log in. Once a session is running, its resumes must not wait for a browser.
    pub fn stop_offering_login(&self) {
        self.loader.offers_login.store(false, Ordering::Relaxed);
    }

    pub async fn get(&self) -> Result<Credentials, Failure> {
        let may_prompt = self.may_prompt && UNATTENDED.try_get().is_err();
        self.renewer
            .get(may_prompt, |request, progress| self.loader.clone().load(request, progress).boxed())
            .await
    }

    pub async fn check_source(&self, deadline: Instant) -> Result<(), Failure> {
        self.renewer.check_source(deadline).await
    }

    pub fn hold_up(&self) -> Option<Failure> {
        self.renewer.hold_up()
    }

    /// Records that AWS rejected `keys`. Those in a file carry no expiry, so this is how we learn to look for new ones.
    /// Returns what the user can do about it.
    pub async fn mark_rejected(&self, keys: &Credentials) -> Option<String> {
        self.evict(keys).await;
        self.renewer.demote(keys, Standing::Rejected);
        let source = timeout(DISK_TIME, self.source()).await.ok()?.ok()?;
        Some(source.how_to_renew())
    }

    /// Records that `keys` may have been revoked. They are replaced if that needs no prompt, and otherwise kept.
    pub fn mark_doubtful(&self, keys: &Credentials) {
        self.renewer.demote(keys, Standing::Doubted);
    }

    /// Takes `keys` out of the caches.
    pub async fn evict(&self, keys: &Credentials) {
        let access_key = keys.access_key_id().to_owned();
        let _ = timeout(DISK_TIME, os::off_thread(move || cache::evict(&access_key))).await;
    }

    /// Remembers how AWS turned `keys` down, since their source may give the same ones again.
    pub fn record_refusal(&self, keys: &Credentials, failure: &Failure) {
        *self.refusal.lock() = Some((keys.into(), failure.clone()));
    }

    pub fn forget_refusal(&self) {
        *self.refusal.lock() = None;
    }

    pub fn refusal_of(&self, keys: &Credentials) -> Option<Failure> {
        let (refused, failure) = self.refusal.lock().clone()?;
        if refused.are(keys) { Some(failure) } else { None }
    }

    pub async fn source(&self) -> Result<CredentialSource, Failure> {
        let loader = self.loader.clone();
        os::off_thread(move || loader.source()).await
    }
}

impl Loader {
    /// Chooses the source, reading the files anew each time, since renewing credentials often means rewriting them.
    fn source(&self) -> Result<CredentialSource, Failure> {
        CredentialSource::choose(&self.settings, &ConfigFiles::read(&self.settings)?)
    }

    /// Makes one attempt. It has a thread of its own, so the code under it is free to block on files.
    async fn load(
        self: Arc<Self>,
        request: RenewalRequest,
        progress: Arc<RenewalProgress>,
    ) -> Result<Credentials, Failure> {
        let permit = self.threads.clone().acquire_owned().await;
        on_own_thread(async move || {
            let _permit = permit;
            let source = self.source()?;
            debug!("getting credentials from {source}");
            progress.source.get_or_init(|| source.to_string());
            let network = self.network.for_another_runtime();
            let fetcher = Fetcher {
                config: &self.config.to_builder().http_client(network.clone()).build(),
                network: &network,
                pinned_name: &self.pinned_name,
                rejected: request.rejected.as_deref(),
                lacks_usable_keys: request.lacks_usable_keys,
                may_prompt: request.may_prompt,
                offers_login: &self.offers_login,
                progress: &progress,
            };
            fetcher.fetch(&source).await
        })
        .await
    }
}
