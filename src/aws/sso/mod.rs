//! IAM Identity Center: logging in, keeping the login fresh, and trading it for a role's keys.

mod browser;
mod callback;
mod errors;
mod login;
mod oidc;
mod portal;
mod profiles;
mod roles;
mod token;

use aws_config::SdkConfig;

use super::net::Network;
use super::{Aws, Settings, endpoints};
use crate::base::failure::Failure;
pub use login::LoginOptions;
pub use portal::Portal;
pub use profiles::NewProfiles;
pub use roles::{AssignedRole, SsoRole};
pub(super) use token::remove_logins;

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
        Self { portal, config: config.clone(), network: network.clone() }
    }

    /// The portal, in the region that its start URL turned out to lead to.
    pub fn portal(&self) -> &Portal {
        &self.portal
    }

    /// Follows the start URL, moves to the region that it leads to, and returns the URL as AWS knows it.
    async fn follow_start_url(&mut self) -> Result<String, Failure> {
        let issuer = self.portal.issuer(&self.network).await?;
        self.portal.region = issuer.region;
        Ok(issuer.url)
    }

    /// The URL of `path` in the service that settings for endpoints call `id`, and whose hosts start with `host`.
    async fn url(&self, id: &str, host: &str, path: &str) -> Result<String, Failure> {
        let endpoint = match endpoints::configured_endpoint(&self.config, id) {
            Some(url) => url,
            None => endpoints::public_endpoint(&self.config, host, &self.portal.region).await?,
        };
        Ok(format!("{}{path}", endpoint.trim_end_matches('/')))
    }
}
