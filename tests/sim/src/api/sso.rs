//! IAM Identity Center's portal, which trades a login for a role's keys.

use std::time::UNIX_EPOCH;

use serde_json::json;

use super::{ApiError, json_response, perform, query_input, required};
use crate::Action;
use crate::logins::Grant;
use crate::server::{Request, Response, header};
use crate::world::World;

pub const PATH: &str = "/federation/credentials";

pub async fn answer(world: &World, request: &Request) -> Response {
    let input = query_input(request);
    let act = |_: &_| {
        if world.logins.lock().grant(header(request, "x-amz-sso_bearer_token")) != Some(Grant::SsoAccess) {
            return Err(ApiError::new(401, "UnauthorizedException", "Session token not found or invalid"));
        }
        let key = world.issue_role_key(required(&input, "account_id")?, required(&input, "role_name")?);
        let expiration = key.expires.and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        Ok(json!({ "roleCredentials": {
            "accessKeyId": key.access_key,
            "secretAccessKey": key.secret_key,
            "sessionToken": key.token,
            "expiration": expiration.map(|since| since.as_millis()),
        }}))
    };
    json_response(perform(world, request, Action::GetRoleCredentials, &input, act).await)
}
