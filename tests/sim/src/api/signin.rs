//! AWS Sign-In, which refreshes the keys of an `aws login`.

use std::time::Duration;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::{ApiError, json_response, perform};
use crate::logins::{Grant, HOUR, SIGN_IN_CLIENT};
use crate::server::{Request, Response, header};
use crate::world::World;
use crate::{Action, Identity};

pub const PATH: &str = "/v1/token";

const KEY_LIFETIME: Duration = Duration::from_secs(15 * 60);

pub async fn answer(world: &World, request: &Request) -> Response {
    let input: Value = serde_json::from_slice(request.body()).unwrap_or_default();
    let act = |_: &_| {
        if input["clientId"] != SIGN_IN_CLIENT || input["grantType"] != "refresh_token" {
            return Err(ApiError::invalid("The client or the grant type is not supported"));
        }
        let grant = world.logins.lock().spend(input["refreshToken"].as_str());
        let Some(Grant::SignInRefresh { arn, public_key }) = &grant else {
            return Err(ApiError::new(401, "AccessDeniedException", "The refresh token has expired"));
        };
        check_proof(request, public_key).ok_or_else(|| ApiError::invalid("The DPoP proof is invalid"))?;
        let key = world.issue_key(Identity::new(arn.clone()), KEY_LIFETIME);
        Ok(json!({
            "accessToken": {
                "accessKeyId": key.access_key,
                "secretAccessKey": key.secret_key,
                "sessionToken": key.token,
            },
            "tokenType": "aws_sigv4",
            "expiresIn": KEY_LIFETIME.as_secs(),
            "refreshToken": grant.map(|grant| world.logins.lock().issue(grant, HOUR)),
        }))
    };
    json_response(perform(world, request, Action::CreateOAuth2Token, &input, act).await)
}

/// A refresh token is good only with a JWT that the login's own key has signed.
fn check_proof(request: &Request, public_key: &[u8]) -> Option<()> {
    let (signed, signature) = header(request, "dpop")?.rsplit_once('.')?;
    let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
    UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, public_key).verify(signed.as_bytes(), &signature).ok()
}
