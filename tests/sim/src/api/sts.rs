//! The Security Token Service.

use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::error::elements;
use super::{ApiError, Dialect, perform, required};
use crate::server::{Request, Response};
use crate::world::{World, random_hex};
use crate::{Action, Identity, Key};

const NAMESPACE: &str = "https://sts.amazonaws.com/doc/2011-06-15/";

type Reply = Result<String, ApiError>;
type Handler = fn(&World, &Identity, &Value) -> Reply;

pub async fn answer(world: &World, request: &Request, input: &Value) -> Response {
    let name = input["Action"].as_str().unwrap_or_default();
    let (action, handler): (_, Handler) = match name {
        "AssumeRole" => (Action::AssumeRole, assume_role),
        "AssumeRoleWithWebIdentity" => (Action::AssumeRoleWithWebIdentity, assume_role),
        "GetCallerIdentity" => (Action::GetCallerIdentity, get_caller_identity),
        _ => return ApiError::unknown_operation(name).response(Dialect::Xml),
    };
    match perform(world, request, action, input, |caller| handler(world, caller, input)).await {
        Ok(output) => {
            let result = format!("<{name}Result>{output}</{name}Result>");
            Dialect::Xml
                .response(200, format!("<{name}Response xmlns=\"{NAMESPACE}\">{result}</{name}Response>"))
        }
        Err(error) => error.response(Dialect::Xml),
    }
}

fn get_caller_identity(_: &World, caller: &Identity, _: &Value) -> Reply {
    Ok(elements(&[("Arn", &caller.arn), ("UserId", &user_id(caller)), ("Account", caller.account())]))
}

fn assume_role(world: &World, caller: &Identity, input: &Value) -> Reply {
    let role_arn = required(input, "RoleArn")?;
    let source_identity = input["SourceIdentity"].as_str().map(String::from);
    let identity = Identity {
        arn: session_arn(role_arn, required(input, "RoleSessionName")?)?,
        role_arn: Some(role_arn.into()),
        assumed_by: Some(caller.arn.clone()),
        source_identity: caller.source_identity.clone().or(source_identity),
    };
    let asked = lifetime(caller, input)?;
    let expires = SystemTime::now() + world.settings.lock().role_lifetime.unwrap_or(asked);
    let access_key = format!("ASIA{}", random_hex(16).to_uppercase());
    // Real tokens hold these characters, and a signer must escape them.
    let (secret_key, token) = (random_hex(40), format!("sim/{}+token==", random_hex(64)));

    let credentials = elements(&[
        ("AccessKeyId", &access_key),
        ("SecretAccessKey", &secret_key),
        ("SessionToken", &token),
        ("Expiration", &humantime::format_rfc3339_seconds(expires).to_string()),
    ]);
    let user = elements(&[("Arn", &identity.arn), ("AssumedRoleId", &user_id(&identity))]);
    let key = Key { access_key, secret_key, token: Some(token), expires: Some(expires), identity };
    world.keys.lock().add(key);
    Ok(format!("<Credentials>{credentials}</Credentials><AssumedRoleUser>{user}</AssumedRoleUser>"))
}

fn session_arn(role_arn: &str, session: &str) -> Result<String, ApiError> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_+=,.@-".contains(c);
    if !(2..=64).contains(&session.len()) || !session.chars().all(allowed) {
        return Err(invalid(format!("Value '{session}' at 'roleSessionName' failed to satisfy constraint")));
    }
    match *role_arn.split(':').collect::<Vec<_>>() {
        ["arn", partition, "iam", "", account, resource] if resource.starts_with("role/") => {
            let role = resource.rsplit('/').next().unwrap_or_default();
            Ok(format!("arn:{partition}:sts::{account}:assumed-role/{role}/{session}"))
        }
        _ => Err(invalid(format!("{role_arn} is invalid"))),
    }
}

fn lifetime(caller: &Identity, input: &Value) -> Result<Duration, ApiError> {
    // AWS limits a chained role to an hour.
    let longest = if caller.role_arn.is_some() { 3600 } else { 43_200 };
    match input["DurationSeconds"].as_str().unwrap_or("3600").parse() {
        Ok(seconds) if (900..=longest).contains(&seconds) => Ok(Duration::from_secs(seconds)),
        _ => Err(invalid(format!("DurationSeconds must be from 900 to {longest}"))),
    }
}

fn user_id(identity: &Identity) -> String {
    match identity.role_arn {
        Some(_) => format!("AROASIMULATOREXAMPLE:{}", identity.name()),
        None => "AIDASIMULATOREXAMPLE".into(),
    }
}

fn invalid(message: String) -> ApiError {
    ApiError::new(400, "ValidationError", message)
}
