//! The roles that a login is good for.

use std::error::Error;
use std::time::{Duration, UNIX_EPOCH};

use aws_config::retry::RetryConfig;
use aws_credential_types::Credentials;
use aws_sdk_sso::Client;
use aws_sdk_sso::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_sso::types::AccountInfo;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::Mutex;
use tokio::time::{Interval, MissedTickBehavior, interval};

use super::{Sso, classify, patiently, required};
use crate::aws::Secret;
use crate::base::failure::Failure;

/// The time between calls. The portal allows 20 a second, and they bunch up on their way.
const CALL_INTERVAL: Duration = Duration::from_millis(55);
/// How many accounts are asked for their roles at once, which is enough to keep that pace far from the portal.
const PARALLEL_CALLS: usize = 8;
/// The largest page that the portal gives.
const PAGE_SIZE: i32 = 100;
/// How long a call is repeated after faults, since one failure loses the whole listing.
const FAULT_RETRY: Duration = Duration::from_secs(15);

/// A login's accounts, and the means to list their roles.
pub struct Accounts {
    client: Client,
    token: Secret,
    turns: Mutex<Interval>,
    listed: Vec<AccountInfo>,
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

impl Sso {
    pub(in crate::aws) async fn role_keys(&self, role: &SsoRole) -> Result<Credentials, Failure> {
        let call =
            self.portal_client().get_role_credentials().account_id(&role.account_id).role_name(&role.name);
        let output = call.access_token(self.access_token().await?.expose()).send().await.map_err(classify)?;
        let keys = required(output.role_credentials)?;
        let expiry =
            keys.expiration.try_into().ok().and_then(|it| UNIX_EPOCH.checked_add(Duration::from_millis(it)));
        let (id, secret) = (required(keys.access_key_id)?, required(keys.secret_access_key)?);
        Ok(Credentials::new(id, secret, keys.session_token, expiry, "IAM Identity Center"))
    }

    /// Lists the accounts in which the user has roles.
    pub async fn accounts(&self) -> Result<Accounts, Failure> {
        let mut turns = interval(CALL_INTERVAL);
        turns.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // The SDK's own retries would not wait for a turn.
        let config = self.portal_client().config().to_builder().retry_config(RetryConfig::disabled());
        let mut accounts = Accounts {
            client: Client::from_conf(config.build()),
            token: self.access_token().await?,
            turns: Mutex::new(turns),
            listed: Vec::new(),
        };
        let call =
            accounts.client.list_accounts().access_token(accounts.token.expose()).max_results(PAGE_SIZE);
        let mut next = None;
        loop {
            let page = accounts.paced(|| call.clone().set_next_token(next.clone()).send()).await?;
            accounts.listed.extend(page.account_list.unwrap_or_default());
            next = page.next_token.filter(|token| !token.is_empty());
            if next.is_none() {
                return Ok(accounts);
            }
        }
    }
}

impl Accounts {
    pub fn count(&self) -> usize {
        self.listed.len()
    }

    /// Lists every role in every account, in order, and calls `on_account` as each account is done.
    pub async fn roles(&self, on_account: impl Fn()) -> Result<Vec<AssignedRole>, Failure> {
        let listings = stream::iter(&self.listed).map(|account| self.roles_in(account));
        let mut roles =
            listings.buffer_unordered(PARALLEL_CALLS).inspect_ok(|_| on_account()).try_concat().await?;
        roles.sort();
        Ok(roles)
    }

    async fn roles_in(&self, account: &AccountInfo) -> Result<Vec<AssignedRole>, Failure> {
        let account_id = required(account.account_id())?;
        let call = self.client.list_account_roles().account_id(account_id);
        let call = call.access_token(self.token.expose()).max_results(PAGE_SIZE);
        let mut roles = Vec::new();
        let mut next = None;
        loop {
            let page = self.paced(|| call.clone().set_next_token(next.clone()).send()).await?;
            for name in page.role_list().iter().filter_map(|role| role.role_name()) {
                roles.push(AssignedRole {
                    account_name: account.account_name().unwrap_or_default().into(),
                    role: SsoRole { account_id: account_id.into(), name: name.into() },
                });
            }
            next = page.next_token.filter(|token| !token.is_empty());
            if next.is_none() {
                return Ok(roles);
            }
        }
    }

    /// Makes a call in its turn. It may be throttled all the same, since others use the portal too.
    async fn paced<T, E, Call>(&self, call: impl Fn() -> Call) -> Result<T, Failure>
    where
        Call: Future<Output = Result<T, SdkError<E>>>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        let attempt = async || {
            self.turns.lock().await.tick().await;
            call().await.map_err(classify)
        };
        patiently(FAULT_RETRY, attempt).await
    }
}
