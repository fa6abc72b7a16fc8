//! The calls to the access portal: listing the roles that a login is good for, getting their keys, and logging out.

use std::time::{Duration, UNIX_EPOCH};

use aws_credential_types::Credentials;
use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use http::header::CONTENT_LENGTH;
use http::{Method, Request};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Sso;
use super::errors::{SERVICE, classify_use};
use crate::aws::Secret;
use crate::aws::api::{fetch, from_json, unusable_endpoint};
use crate::aws::call::{Repeat, send};
use crate::aws::quota::PORTAL_LISTINGS;
use crate::aws::sign::escape;
use crate::base::failure::Failure;

/// How many accounts are asked for their roles at once, which is enough to use the quota far from the portal.
const PARALLEL_CALLS: usize = 8;
/// The largest page that the portal gives.
const PAGE_SIZE: usize = 100;

/// A login's accounts, and the means to list their roles.
pub struct AssignedAccounts<'a> {
    sso: &'a Sso,
    token: Secret,
    accounts: Vec<AccountInfo>,
}

/// A permission set in one account.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SsoRole {
    pub account_id: String,
    pub name: String,
}

/// A role that the user may take, with the name of its account.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct AssignedRole {
    pub account_name: String,
    pub role: SsoRole,
}

/// One page of a listing.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PortalPage<T> {
    #[serde(rename = "accountList", alias = "roleList")]
    items: Option<Vec<T>>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AccountInfo {
    account_id: String,
    account_name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RoleInfo {
    role_name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GetRoleCredentials {
    role_credentials: RoleCredentials,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RoleCredentials {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    /// The time of expiry, in milliseconds since 1970.
    expiration: u64,
}

impl Sso {
    pub(in crate::aws) async fn role_keys(&self, role: &SsoRole) -> Result<Credentials, Failure> {
        let token = self.access_token().await?;
        let path = format!(
            "/federation/credentials?role_name={}&account_id={}",
            escape(&role.name),
            escape(&role.account_id)
        );
        let answer = send(Repeat::Briefly, None, || self.ask_portal(Method::GET, &path, &token)).await?;
        let GetRoleCredentials { role_credentials: keys } = from_json("GetRoleCredentials", &answer)?;
        let expiry = UNIX_EPOCH.checked_add(Duration::from_millis(keys.expiration));
        Ok(Credentials::new(keys.access_key_id, keys.secret_access_key, keys.session_token, expiry, SERVICE))
    }

    /// Lists the accounts in which the user has roles.
    pub async fn accounts(&self) -> Result<AssignedAccounts<'_>, Failure> {
        let token = self.access_token().await?;
        let path = format!("/assignment/accounts?max_result={PAGE_SIZE}");
        let accounts = self.list_in_portal("ListAccounts", &path, &token).await?;
        Ok(AssignedAccounts { sso: self, token, accounts })
    }

    /// Tells the portal to accept a token no longer.
    pub(super) async fn revoke(&self, token: &Secret) -> Result<(), Failure> {
        send(Repeat::Briefly, None, || self.ask_portal(Method::POST, "/logout", token)).await?;
        Ok(())
    }

    /// The items on every page of a listing, whose first page is at `first_path`.
    async fn list_in_portal<T: DeserializeOwned>(
        &self,
        operation: &str,
        first_path: &str,
        token: &Secret,
    ) -> Result<Vec<T>, Failure> {
        let mut items = Vec::new();
        let mut path = first_path.to_owned();
        loop {
            let attempt = || self.ask_portal(Method::GET, &path, token);
            let answer = send(Repeat::Patiently, Some(&PORTAL_LISTINGS), attempt).await?;
            let page: PortalPage<T> = from_json(operation, &answer)?;
            items.extend(page.items.unwrap_or_default());
            match page.next_token {
                Some(next) if !next.is_empty() => path = format!("{first_path}&next_token={}", escape(&next)),
                _ => return Ok(items),
            }
        }
    }

    async fn ask_portal(&self, method: Method, path: &str, token: &Secret) -> Result<Bytes, Failure> {
        let mut request = Request::builder()
            .uri(self.url("SSO", "portal.sso", path).await?)
            .header("x-amz-sso_bearer_token", token.expose());
        if method == Method::POST {
            request = request.header(CONTENT_LENGTH, 0);
        }
        let request =
            request.method(method).body("".into()).map_err(|error| unusable_endpoint(SERVICE, &error))?;
        fetch(&self.network, request).await?.map_err(classify_use)
    }
}

impl AssignedAccounts<'_> {
    pub fn count(&self) -> usize {
        self.accounts.len()
    }

    /// Lists every role in every account, in order, and calls `on_account` as each account is done.
    pub async fn roles(&self, on_account: impl Fn()) -> Result<Vec<AssignedRole>, Failure> {
        let listings = stream::iter(&self.accounts).map(|account| self.roles_in(account));
        let mut listings = listings.buffer_unordered(PARALLEL_CALLS);
        let mut roles = Vec::new();
        while let Some(listing) = listings.next().await {
            roles.extend(listing?);
            on_account();
        }
        roles.sort();
        Ok(roles)
    }

    async fn roles_in(&self, account: &AccountInfo) -> Result<Vec<AssignedRole>, Failure> {
        let path =
            format!("/assignment/roles?max_result={PAGE_SIZE}&account_id={}", escape(&account.account_id));
        let listed: Vec<RoleInfo> = self.sso.list_in_portal("ListAccountRoles", &path, &self.token).await?;
        let assigned = |role: RoleInfo| AssignedRole {
            account_name: account.account_name.clone().unwrap_or_default(),
            role: SsoRole { account_id: account.account_id.clone(), name: role.role_name },
        };
        Ok(listed.into_iter().map(assigned).collect())
    }
}
