//! What the metadata services of instances and containers have in common: their requests, and their form of keys.

use std::time::Duration;

use aws_credential_types::Credentials;
use bytes::Bytes;
use http::{Response, request};
use serde::Deserialize;
use tokio::time::timeout;

use crate::aws::net::Network;
use crate::aws::timestamp::parse_time;
use crate::base::failure::{Failure, Kind};

/// A role's keys, or the reason why there are none.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct MachineKeys {
    access_key_id: Option<String>,
    secret_access_key: Option<String>,
    #[serde(alias = "SessionToken")]
    token: Option<String>,
    expiration: Option<String>,
    #[serde(alias = "code")]
    code: Option<String>,
    #[serde(alias = "message")]
    message: Option<String>,
}

/// Makes one request with no body, within `time_limit`.
pub async fn ask(
    network: &Network,
    request: request::Builder,
    time_limit: Duration,
) -> Result<Response<Bytes>, Failure> {
    // The error doesn't quote the header.
    let request = request
        .body("".into())
        .map_err(|error| Kind::Credentials.because(format!("its URL or its token is not usable: {error}")))?;
    match timeout(time_limit, network.fetch(request)).await {
        Ok(outcome) => outcome,
        Err(_) => Err(Kind::Unreachable.because(format!("it gave no answer in {} s", time_limit.as_secs()))),
    }
}

/// Reads the keys in an answer. Their expiry may have any usual form, as other programs stand in for these services.
pub fn read_keys(response: &Response<Bytes>) -> Result<Credentials, Failure> {
    // The parser's error is dropped, because it may quote a key.
    let answer: MachineKeys = serde_json::from_slice(response.body()).unwrap_or_default();
    let status = response.status();
    if status.is_success()
        && answer.code.as_deref().is_none_or(|code| code == "Success")
        && let Some(id) = answer.access_key_id
        && let Some(secret) = answer.secret_access_key
        && let Some(expiry) = answer.expiration.as_deref().and_then(parse_time)
    {
        let token = answer.token.filter(|token| !token.is_empty());
        return Ok(Credentials::new(id, secret, token, Some(expiry), "the machine's role"));
    }
    let why = match (answer.message, answer.code) {
        (Some(message), Some(code)) => format!("{message} ({code})"),
        _ if status.is_success() => "its answer has no keys with a time of expiry".to_owned(),
        _ => format!("it answered {status}"),
    };
    let kind = match status.as_u16() {
        429 => Kind::Throttled,
        500.. => Kind::Unreachable,
        _ => Kind::Credentials,
    };
    Err(kind.because(why))
}
