//! IAM Identity Center's token service, as far as refreshing a login.

use serde_json::{Value, json};

use super::{ApiError, json_response, perform};
use crate::Action;
use crate::logins::{Grant, HOUR, SSO_CLIENT};
use crate::server::{Request, Response};
use crate::world::World;

pub const PATH: &str = "/token";

pub async fn answer(world: &World, request: &Request) -> Response {
    let input: Value = serde_json::from_slice(request.body()).unwrap_or_default();
    let act = |_: &_| {
        if input["clientId"] != SSO_CLIENT.0 || input["clientSecret"] != SSO_CLIENT.1 {
            return Err(ApiError::new(401, "InvalidClientException", "Invalid client"));
        }
        let mut logins = world.logins.lock();
        if input["grantType"] != "refresh_token"
            || logins.spend(input["refreshToken"].as_str()) != Some(Grant::SsoRefresh)
        {
            return Err(ApiError::new(400, "InvalidGrantException", "Invalid refresh token"));
        }
        Ok(json!({
            "accessToken": logins.issue(Grant::SsoAccess, HOUR),
            "refreshToken": logins.issue(Grant::SsoRefresh, HOUR),
            "tokenType": "Bearer",
            "expiresIn": HOUR.as_secs(),
        }))
    };
    json_response(perform(world, request, Action::CreateToken, &input, act).await)
}
