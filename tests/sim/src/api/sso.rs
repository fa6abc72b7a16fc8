//! IAM Identity Center's portal, which lists a login's roles and trades it for their keys.

use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::{ApiError, json_response, page, perform, query_input, required};
use crate::Action;
use crate::logins::Grant;
use crate::server::{Request, Response, header};
use crate::world::World;

const MAX_PAGE_SIZE: usize = 100;

/// An account in which the user has roles.
#[derive(Debug, Clone)]
pub struct SsoAccount {
    pub id: &'static str,
    pub name: &'static str,
    pub roles: &'static [&'static str],
}

/// Answers a request, if its path is one of this service's.
pub async fn answer(world: &World, request: &Request) -> Option<Response> {
    let (input, token) = (query_input(request), header(request, "x-amz-sso_bearer_token"));
    let (action, act): (_, fn(&World, &Value) -> _) = match request.uri().path() {
        "/federation/credentials" => (Action::GetRoleCredentials, role_keys),
        "/assignment/accounts" => (Action::ListAccounts, list_accounts),
        "/assignment/roles" => (Action::ListAccountRoles, list_roles),
        "/logout" => (Action::Logout, |_, _| Ok(json!({}))),
        _ => return None,
    };
    let act = |_: &_| {
        let grant = match action {
            Action::Logout => world.logins.lock().spend(token),
            _ => world.logins.lock().grant(token),
        };
        match grant {
            Some(Grant::SsoAccess) => act(world, &input),
            _ => Err(ApiError::new(401, "UnauthorizedException", "Session token not found or invalid")),
        }
    };
    Some(json_response(perform(world, request, action, &input, act).await))
}

fn role_keys(world: &World, input: &Value) -> Result<Value, ApiError> {
    let key = world.issue_role_key(required(input, "account_id")?, required(input, "role_name")?);
    let expiration = key.expires.and_then(|at| at.duration_since(UNIX_EPOCH).ok());
    Ok(json!({ "roleCredentials": {
        "accessKeyId": key.access_key,
        "secretAccessKey": key.secret_key,
        "sessionToken": key.token,
        "expiration": expiration.map(|since| since.as_millis()),
    }}))
}

fn list_accounts(world: &World, input: &Value) -> Result<Value, ApiError> {
    let accounts = world.settings.lock().sso_accounts.clone();
    let accounts = accounts.iter().map(|it| json!({ "accountId": it.id, "accountName": it.name })).collect();
    let (accounts, next) = page(accounts, &input["next_token"], page_size(world, input)?)?;
    Ok(json!({ "accountList": accounts, "nextToken": next }))
}

fn list_roles(world: &World, input: &Value) -> Result<Value, ApiError> {
    let (accounts, id) = (world.settings.lock().sso_accounts.clone(), required(input, "account_id")?);
    let roles = accounts.iter().filter(|account| account.id == id).flat_map(|account| account.roles);
    let roles = roles.map(|name| json!({ "accountId": id, "roleName": name })).collect();
    let (roles, next) = page(roles, &input["next_token"], page_size(world, input)?)?;
    Ok(json!({ "roleList": roles, "nextToken": next }))
}

fn page_size(world: &World, input: &Value) -> Result<usize, ApiError> {
    let most = world.settings.lock().sso_page_size;
    match input["max_result"].as_str().map(str::parse) {
        None => Ok(most),
        Some(Ok(asked @ 1..=MAX_PAGE_SIZE)) => Ok(most.min(asked)),
        Some(_) => Err(ApiError::new(400, "InvalidRequestException", "max_result is out of range")),
    }
}
