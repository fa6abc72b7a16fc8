//! Logging out of IAM Identity Center.

use super::Settings;
use super::credentials::evict_sso_roles;
use super::sso::{Portal, remove_logins};
use crate::base::failure::Failure;

/// Ends the login at one portal, or else every login, and returns how many there were. The cached keys of SSO roles go
/// too. It fails if AWS could not be told, but only after all of that is removed.
pub async fn log_out(only: Option<Portal>, settings: &Settings) -> Result<usize, Failure> {
    let removed = remove_logins(only.as_ref()).await?;
    evict_sso_roles();

    let mut outcome = Ok(removed.len());
    for login in removed {
        if let Err(failure) = login.revoke(settings).await {
            outcome =
                Err(failure.context("the login is gone from this machine, but AWS may still accept it"));
        }
    }
    outcome
}
