//! IAM Identity Center: logging in, keeping the login fresh, and trading it for a role's keys.

mod browser;
mod callback;
mod login;
mod portal;
mod profiles;
mod roles;
mod token;

use std::error::Error;
use std::sync::Once;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::{Region, SdkConfig};
use aws_sdk_sso::error::{ProvideErrorMetadata, SdkError};
use tokio::time::{Instant, sleep};
use tracing::info;

use super::{Aws, Settings, endpoints, errors};
use crate::aws::net::Network;
use crate::base::backoff::Backoff;
use crate::base::failure::{Failure, Kind};
pub use login::LoginOptions;
pub use portal::Portal;
pub use profiles::NewProfiles;
pub use roles::{AssignedRole, SsoRole};
pub use token::log_out;

/// The ids of the two services, as settings for endpoints spell them.
const OIDC: &str = "SSO OIDC";
const PORTAL: &str = "SSO";

/// How long a call that the user is waiting for is repeated while AWS throttles it, and when that is mentioned.
const THROTTLED_RETRY: Duration = Duration::from_secs(60);
const MENTION_THROTTLING_AFTER: Duration = Duration::from_secs(5);

/// A client for one portal's login. None of its calls is signed.
pub struct Sso {
    portal: Portal,
    config: SdkConfig,
    network: Network,
}

impl Sso {
    /// Makes a client with the endpoints, proxies and certificates that `settings` lead to.
    pub async fn load(portal: Portal, settings: &Settings) -> Result<Self, Failure> {
        // With no region at all, the instance metadata would be asked for one.
        let aws = Aws::load(Settings { region: Some(portal.region.clone()), ..settings.clone() }).await?;
        Ok(Self::new(portal, &aws.inner.config, &aws.inner.network))
    }

    pub(super) fn new(portal: Portal, config: &SdkConfig, network: &Network) -> Self {
        let region = Region::new(portal.region.clone());
        let config = config.to_builder().region(region).retry_config(RetryConfig::standard()).build();
        Self { portal, config, network: network.clone() }
    }

    /// The portal, in the region that its start URL turned out to lead to.
    pub fn portal(&self) -> &Portal {
        &self.portal
    }

    /// Follows the start URL, moves to the region that it leads to, and returns the URL as AWS knows it.
    async fn follow_start_url(&mut self) -> Result<String, Failure> {
        let issuer = self.portal.issuer(&self.network).await?;
        let portal = Portal { region: issuer.region, ..self.portal.clone() };
        *self = Self::new(portal, &self.config, &self.network);
        Ok(issuer.url)
    }

    fn oidc_client(&self) -> aws_sdk_ssooidc::Client {
        aws_sdk_ssooidc::Client::new(&endpoints::prefer_endpoint_override(self.config.clone(), OIDC))
    }

    fn portal_client(&self) -> aws_sdk_sso::Client {
        aws_sdk_sso::Client::new(&endpoints::prefer_endpoint_override(self.config.clone(), PORTAL))
    }
}

/// Repeats a call while it is throttled, and for `fault_time` while AWS can't be reached.
async fn patiently<T>(
    fault_time: Duration,
    call: impl AsyncFn() -> Result<T, Failure>,
) -> Result<T, Failure> {
    static MENTION: Once = Once::new();
    let start = Instant::now();
    let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(5));
    loop {
        match call().await {
            Err(failure) if failure.kind == Kind::Throttled && start.elapsed() < THROTTLED_RETRY => {
                if start.elapsed() > MENTION_THROTTLING_AFTER {
                    MENTION.call_once(|| info!("Waiting: {failure}"));
                }
            }
            Err(failure) if failure.kind == Kind::Unreachable && start.elapsed() < fault_time => {}
            outcome => return outcome,
        }
        sleep(backoff.pause()).await;
    }
}

/// Converts an error of either service. Only what a new login would mend is put down to the credentials.
fn classify<E: ProvideErrorMetadata + Error + 'static>(error: SdkError<E>) -> Failure {
    let failure = errors::classify("IAM Identity Center", &error);
    match error.code().unwrap_or_default().trim_end_matches("Exception") {
        "Unauthorized" | "InvalidGrant" | "InvalidClient" | "ExpiredToken" | "AccessDenied" => expired(),
        "Forbidden" => Kind::Denied
            .because(format!("access denied: {}", failure.message))
            .hint("check sso_account_id and sso_role_name, and that you are assigned to them"),
        _ => failure,
    }
}

fn expired() -> Failure {
    Kind::Credentials.because("the login has expired")
}

/// Unwraps a field of an answer. AWS's model makes every one optional.
fn required<T>(field: Option<T>) -> Result<T, Failure> {
    field.ok_or_else(|| Kind::Other.because("IAM Identity Center's answer was incomplete"))
}
