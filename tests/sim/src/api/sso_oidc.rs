//! IAM Identity Center's token service, and the two pages at which a user allows a login.
//!
//! Getting a page stands for the user allowing it, and adding `&deny` to its URL for the user refusing.

use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{ApiError, json_response, perform, query_input, required};
use crate::Action;
use crate::logins::{Grant, HOUR, REGIONAL_START_URL, SSO_CLIENT, START_URL};
use crate::server::{Request, Response, header, redirect};
use crate::world::{World, random_hex};

const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The programs that have registered, and the logins that they have asked for.
#[derive(Default)]
pub struct Authorizations {
    /// The request with which each client registered, by its id.
    clients: HashMap<String, Value>,
    /// The query with which each authorization code was asked for.
    codes: HashMap<String, Value>,
    devices: HashMap<String, Device>,
}

struct Device {
    user_code: String,
    expires: Instant,
    last_poll: Option<Instant>,
    is_allowed: Option<bool>,
}

/// Answers a request, if its path is one of this service's.
pub async fn answer(world: &World, request: &Request) -> Option<Response> {
    let input: Value = serde_json::from_slice(request.body()).unwrap_or_default();
    let (action, act): (_, fn(&World, &Request, &Value) -> _) = match request.uri().path() {
        "/client/register" => (Action::RegisterClient, register),
        "/device_authorization" => (Action::StartDeviceAuthorization, start_device),
        "/token" => (Action::CreateToken, create_token),
        "/authorize" => {
            return Some(
                authorize(world, query_input(request)).map_or_else(|it| json_response(Err(it)), redirect),
            );
        }
        "/device" => return Some(json_response(allow_device(world, &query_input(request)))),
        // A start URL on a company's own domain.
        "/portal" => return Some(redirect(format!("{START_URL}/"))),
        "/regional-portal" => return Some(redirect(format!("{REGIONAL_START_URL}/"))),
        _ => return None,
    };
    Some(match perform(world, request, action, &input, |_| act(world, request, &input)).await {
        Ok(output) => json_response(Ok(output)),
        Err(error) => error.oauth_response(),
    })
}

fn register(world: &World, _: &Request, input: &Value) -> Result<Value, ApiError> {
    let uses_code = has(&input["grantTypes"], "authorization_code");
    if input["clientType"] != "public" || (uses_code && !is_portal(&input["issuerUrl"])) {
        return Err(refuse("InvalidRequest", "Invalid client type or issuer URL"));
    }
    let id = format!("client-{}", random_hex(16));
    world.logins.lock().authorizations.clients.insert(id.clone(), input.clone());
    let expiry = (SystemTime::now() + 90 * 24 * HOUR).duration_since(UNIX_EPOCH).unwrap_or_default();
    Ok(json!({ "clientId": id, "clientSecret": SSO_CLIENT.1, "clientSecretExpiresAt": expiry.as_secs() }))
}

/// Returns where the browser is sent next.
fn authorize(world: &World, query: Value) -> Result<String, ApiError> {
    let (client, uri) = (client(world, required(&query, "client_id")?)?, required(&query, "redirect_uri")?);
    let path = uri
        .strip_prefix("http://127.0.0.1:")
        .map(|rest| rest.trim_start_matches(|it: char| it.is_ascii_digit()));
    let is_registered =
        path.is_some_and(|path| has(&client["redirectUris"], &format!("http://127.0.0.1{path}")));
    let has_scopes = required(&query, "scopes")?.split(' ').all(|scope| has(&client["scopes"], scope));
    if !is_registered
        || !has_scopes
        || query["response_type"] != "code"
        || query["code_challenge_method"] != "S256"
    {
        return Err(refuse("InvalidRequest", "Invalid redirect, scopes, response type or challenge"));
    }
    let back = format!("{uri}?state={}", utf8_percent_encode(required(&query, "state")?, NON_ALPHANUMERIC));
    if query.get("deny").is_some() {
        return Ok(format!("{back}&error=access_denied"));
    }
    let code = random_hex(24);
    world.logins.lock().authorizations.codes.insert(code.clone(), query.clone());
    Ok(format!("{back}&code={code}"))
}

fn start_device(world: &World, request: &Request, input: &Value) -> Result<Value, ApiError> {
    authenticate(world, input)?;
    if !is_portal(&input["startUrl"]) {
        return Err(refuse("InvalidRequest", "Invalid start URL"));
    }
    let (code, user_code) = (random_hex(24), random_hex(8).to_uppercase());
    let lifetime = world.settings.lock().device_code_lifetime;
    let scheme = if world.options.tls { "https" } else { "http" };
    let page = format!("{scheme}://{}/device", header(request, "host").unwrap_or_default());
    let output = json!({
        "deviceCode": code,
        "userCode": user_code,
        "verificationUri": page,
        "verificationUriComplete": format!("{page}?user_code={user_code}"),
        "expiresIn": lifetime.as_secs(),
        "interval": POLL_INTERVAL.as_secs(),
    });
    let device = Device { user_code, expires: Instant::now() + lifetime, last_poll: None, is_allowed: None };
    world.logins.lock().authorizations.devices.insert(code, device);
    Ok(output)
}

fn allow_device(world: &World, query: &Value) -> Result<Value, ApiError> {
    let devices = &mut world.logins.lock().authorizations.devices;
    let device = devices.values_mut().find(|device| query["user_code"] == device.user_code);
    device.ok_or(refuse("InvalidRequest", "Unknown code"))?.is_allowed = Some(query.get("deny").is_none());
    Ok(json!({}))
}

fn create_token(world: &World, _: &Request, input: &Value) -> Result<Value, ApiError> {
    let (client, mut logins) = (authenticate(world, input)?, world.logins.lock());
    let is_granted = match required(input, "grantType")? {
        "refresh_token" => logins.spend(input["refreshToken"].as_str()) == Some(Grant::SsoRefresh),
        "authorization_code" => {
            let hash = digest(&SHA256, required(input, "codeVerifier")?.as_bytes());
            logins.authorizations.codes.remove(required(input, "code")?).is_some_and(|asked| {
                asked["code_challenge"] == BASE64_URL_SAFE_NO_PAD.encode(hash)
                    && (&asked["redirect_uri"], &asked["client_id"])
                        == (&input["redirectUri"], &input["clientId"])
            })
        }
        DEVICE_GRANT => {
            let (devices, code) = (&mut logins.authorizations.devices, required(input, "deviceCode")?);
            devices.get_mut(code).map(Device::poll).transpose()?;
            devices.remove(code).is_some()
        }
        _ => false,
    };
    if !is_granted {
        return Err(refuse("InvalidGrant", "Invalid grant"));
    }
    Ok(json!({
        "accessToken": logins.issue(Grant::SsoAccess, HOUR),
        // Only a client with scopes may refresh.
        "refreshToken": client.get("scopes").map(|_| logins.issue(Grant::SsoRefresh, HOUR)),
        "tokenType": "Bearer",
        "expiresIn": HOUR.as_secs(),
    }))
}

impl Device {
    fn poll(&mut self) -> Result<(), ApiError> {
        let is_early =
            self.last_poll.replace(Instant::now()).is_some_and(|last| last.elapsed() < POLL_INTERVAL);
        match self.is_allowed {
            _ if self.expires <= Instant::now() => Err(refuse("ExpiredToken", "The device code has expired")),
            Some(true) => Ok(()),
            Some(false) => Err(refuse("AccessDenied", "The user refused")),
            None if is_early => Err(refuse("SlowDown", "Slow down")),
            None => Err(refuse("AuthorizationPending", "Authorization is still pending")),
        }
    }
}

fn authenticate(world: &World, input: &Value) -> Result<Value, ApiError> {
    let id = required(input, "clientId")?;
    client(world, if input["clientSecret"] == SSO_CLIENT.1 { id } else { "" })
}

/// The request with which a client registered.
fn client(world: &World, id: &str) -> Result<Value, ApiError> {
    let built_in = (id == SSO_CLIENT.0).then(|| json!({ "scopes": ["sso:account:access"] }));
    let found = built_in.or_else(|| world.logins.lock().authorizations.clients.get(id).cloned());
    found.ok_or(ApiError::new(401, "InvalidClientException", "Invalid client"))
}

fn is_portal(url: &Value) -> bool {
    url == START_URL || url == REGIONAL_START_URL
}

fn has(list: &Value, item: &str) -> bool {
    list.as_array().is_some_and(|list| list.iter().any(|it| it == item))
}

fn refuse(code: &str, message: &str) -> ApiError {
    ApiError::new(400, &format!("{code}Exception"), message)
}
