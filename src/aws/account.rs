//! Which account the credentials are in, and refusing any but the one that the user has named.

use std::fmt::{self, Display};

use aws_credential_types::Credentials;
use serde::{Deserialize, Serialize};

use super::Aws;
use super::api::{ApiRequest, from_xml};
use super::call::{Repeat, send};
use crate::base::failure::{Failure, Kind};

const ID_DIGITS: usize = 12;

/// The id of an AWS account.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AccountId(String);

/// Who a request is from, as STS says.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Caller {
    pub arn: String,
    pub account: AccountId,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct GetCallerIdentity {
    get_caller_identity_result: Caller,
}

/// What is known of an identity's account.
#[derive(Debug, Default)]
pub(super) struct AccountCheck {
    /// The id of the access key that was last found to be in the named account. It is locked during a check, so that
    /// calls that start together make one. Renewed keys are checked again, since a file may have been given another's.
    passed: tokio::sync::Mutex<Option<String>>,
    last_seen: parking_lot::Mutex<Option<AccountId>>,
}

impl AccountId {
    /// Parses an id, which may have the hyphens that the console shows it with.
    pub fn parse(text: &str) -> Result<Self, String> {
        let digits = text.replace('-', "");
        if digits.len() == ID_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(Self(digits));
        }
        Err(format!("{text:?} is not an account's id, which has {ID_DIGITS} digits"))
    }
}

impl Display for AccountId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Aws {
    /// The caller's account, if the user has named it or STS has been asked already.
    pub fn known_account(&self) -> Option<AccountId> {
        self.inner.settings.account.clone().or(self.inner.account.last_seen.lock().clone())
    }

    /// The id of the caller's account. A run may depend on the answer, so faults are retried.
    pub async fn account(&self) -> Result<AccountId, Failure> {
        Ok(self.caller_identity(Repeat::Briefly).await?.account)
    }

    /// Returns the credentials, once they are known to be in any account that the user has named. Every call checks
    /// that by itself, so this is for keys that are used in another way.
    pub async fn checked_credentials(&self) -> Result<Credentials, Failure> {
        if self.inner.settings.account.is_none() {
            return self.credentials().await;
        }
        let attempt = |keys: Credentials| async move {
            self.check_account(&keys).await?;
            Ok(keys)
        };
        self.with_keys(attempt).await
    }

    /// Fails unless the credentials are in the account that the user has named. If there is none, they aren't needed.
    pub async fn require_account(&self) -> Result<(), Failure> {
        if self.inner.settings.account.is_some() {
            self.checked_credentials().await?;
        }
        Ok(())
    }

    /// Fails unless `keys` are in the account that the user has named. If there is none, nothing is asked.
    pub(super) async fn check_account(&self, keys: &Credentials) -> Result<(), Failure> {
        let Some(wanted) = &self.inner.settings.account else { return Ok(()) };
        let mut passed = self.inner.account.passed.lock().await;
        if passed.as_deref() == Some(keys.access_key_id()) {
            return Ok(());
        }
        let caller = send(Repeat::Briefly, None, || self.ask_who_has(keys.clone())).await;
        let Caller { account, .. } = caller
            .map_err(|failure| failure.context(format_args!("can't check for the account {wanted}")))?;
        if account != *wanted {
            return Err(Kind::WrongAccount
                .because(format!("the credentials are for the account {account}, and not for {wanted}"))
                .hint(format!("they are from {}", self.credentials_source().await?)));
        }
        *passed = Some(keys.access_key_id().to_owned());
        Ok(())
    }

    pub(super) async fn caller_identity(&self, repeat: Repeat) -> Result<Caller, Failure> {
        self.call_in_any_account("sts", repeat, |keys| self.ask_who_has(keys)).await
    }

    async fn ask_who_has(&self, keys: Credentials) -> Result<Caller, Failure> {
        let request =
            ApiRequest::query("sts:GetCallerIdentity", "Action=GetCallerIdentity&Version=2011-06-15".into());
        let answer = self.sign_and_fetch(&request, keys).await?;
        let answer: GetCallerIdentity = from_xml("GetCallerIdentity", &answer)?;
        let caller = answer.get_caller_identity_result;
        *self.inner.account.last_seen.lock() = Some(caller.account.clone());
        Ok(caller)
    }
}
