//! The calls to Identity Center's token service, which speaks OAuth.

use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use http::Request;
use http::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Sso;
use super::errors::{SERVICE, classify_login, classify_use};
use crate::aws::Secret;
use crate::aws::api::{fetch, from_json, unusable_endpoint};
use crate::aws::call::{Repeat, send};
use crate::aws::errors::ErrorAnswer;
use crate::aws::timestamp::format_time;
use crate::base::failure::{Failure, Kind};

const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";

/// The registration of a program with a portal, which each request for a token presents.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClientRegistration {
    pub client_id: String,
    client_secret: Secret,
    registration_expires_at: String,
}

/// The answer to `RegisterClient`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RegisterClient {
    client_id: String,
    client_secret: Secret,
    #[serde(default)]
    client_secret_expires_at: i64,
}

/// A request to log in that the user can allow on any device.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeviceAuthorization {
    device_code: Secret,
    pub user_code: String,
    pub verification_uri_complete: String,
    /// The seconds to leave between polls.
    pub interval: Option<u32>,
}

/// The state of a [`DeviceAuthorization`].
pub enum DevicePoll {
    Allowed(IssuedTokens),
    Pending,
    SlowDown,
}

/// The answer to `CreateToken`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IssuedTokens {
    pub access_token: Secret,
    pub refresh_token: Option<Secret>,
    /// The seconds for which the access token lasts.
    #[serde(default)]
    pub expires_in: u32,
}

impl Sso {
    /// Registers this program. `input` has the parameters that depend on the way of logging in.
    pub(super) async fn register_client(&self, mut input: Value) -> Result<ClientRegistration, Failure> {
        input["clientName"] = "ssm-tunnel".into();
        input["clientType"] = "public".into();
        let answer = self.call_oidc("/client/register", &input, Repeat::Briefly, classify_login).await?;
        let registered: RegisterClient = from_json("RegisterClient", &answer)?;
        let seconds = u32::try_from(registered.client_secret_expires_at).unwrap_or(u32::MAX);
        Ok(ClientRegistration {
            client_id: registered.client_id,
            client_secret: registered.client_secret,
            registration_expires_at: format_time(UNIX_EPOCH + Duration::from_secs(seconds.into())),
        })
    }

    /// Trades the code that the browser has brought back for tokens.
    pub(super) async fn redeem_code(
        &self,
        client: &ClientRegistration,
        code: &str,
        redirect_uri: &str,
        verifier: &str,
    ) -> Result<IssuedTokens, Failure> {
        let input = client.added_to(json!({
            "grantType": "authorization_code", "code": code, "redirectUri": redirect_uri, "codeVerifier": verifier,
        }));
        from_json("CreateToken", &self.call_oidc("/token", &input, Repeat::Briefly, classify_login).await?)
    }

    /// Spends a refresh token on new tokens.
    pub(super) async fn redeem_refresh_token(
        &self,
        client: &ClientRegistration,
        token: &Secret,
        repeat: Repeat,
    ) -> Result<IssuedTokens, Failure> {
        let input = client.added_to(json!({ "grantType": "refresh_token", "refreshToken": token }));
        from_json("CreateToken", &self.call_oidc("/token", &input, repeat, classify_use).await?)
    }

    pub(super) async fn start_device_authorization(
        &self,
        client: &ClientRegistration,
        issuer: &str,
    ) -> Result<DeviceAuthorization, Failure> {
        let input = client.added_to(json!({ "startUrl": issuer }));
        let answer = self.call_oidc("/device_authorization", &input, Repeat::Briefly, classify_login).await?;
        from_json("StartDeviceAuthorization", &answer)
    }

    /// Asks whether the user has allowed the login yet.
    pub(super) async fn poll_device(
        &self,
        client: &ClientRegistration,
        device: &DeviceAuthorization,
    ) -> Result<DevicePoll, Failure> {
        let input = client.added_to(json!({ "grantType": DEVICE_GRANT, "deviceCode": device.device_code }));
        let attempt = || async {
            let failure = match self.post_to_oidc("/token", &input).await? {
                Ok(answer) => return from_json("CreateToken", &answer).map(DevicePoll::Allowed),
                Err(answer) if answer.short_code() == "AuthorizationPending" => {
                    return Ok(DevicePoll::Pending);
                }
                Err(answer) => classify_login(answer),
            };
            if failure.kind == Kind::Throttled { Ok(DevicePoll::SlowDown) } else { Err(failure) }
        };
        send(Repeat::Briefly, None, attempt).await
    }

    pub(super) async fn oidc_url(&self, path: &str) -> Result<String, Failure> {
        self.url("SSO OIDC", "oidc", path).await
    }

    async fn call_oidc(
        &self,
        path: &str,
        input: &Value,
        repeat: Repeat,
        classify: fn(ErrorAnswer) -> Failure,
    ) -> Result<Bytes, Failure> {
        send(repeat, None, || async { self.post_to_oidc(path, input).await?.map_err(classify) }).await
    }

    async fn post_to_oidc(&self, path: &str, input: &Value) -> Result<Result<Bytes, ErrorAnswer>, Failure> {
        let request = Request::post(self.oidc_url(path).await?)
            .header(CONTENT_TYPE, "application/json")
            .body(input.to_string().into())
            .map_err(|error| unusable_endpoint(SERVICE, &error))?;
        fetch(&self.network, request).await
    }
}

impl ClientRegistration {
    /// Adds the client's id and secret to the input of a call.
    fn added_to(&self, mut input: Value) -> Value {
        input["clientId"] = json!(self.client_id);
        input["clientSecret"] = json!(self.client_secret);
        input
    }
}
