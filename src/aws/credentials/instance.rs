//! The role and the region of the EC2 instance that we run on.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{Request, Response, StatusCode, Uri};
use tracing::debug;

use super::keys::Keys;
use super::machine::{ask, read_keys};
use crate::aws::Secret;
use crate::aws::config::Profile;
use crate::aws::net::Network;
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::base::os::variable;

const ROLES: &str = "meta-data/iam/security-credentials/";
const TOKEN_SECONDS: u32 = 300;
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(2);
/// How much longer expired keys are used. While the service can't get new ones, AWS goes on accepting the old.
const EXTENSION: Duration = Duration::from_secs(10 * 60);

/// The instance metadata service, of which only version 2 is used.
///
/// Its requests are never repeated, since off EC2 each would add to the time that "no credentials" takes to say.
pub struct InstanceMetadata {
    network: Network,
    endpoint: String,
    /// The time limit on each request.
    time_limit: Duration,
}

impl InstanceMetadata {
    pub fn new(network: &Network, profile: &Profile) -> Result<Self, Failure> {
        let mode = profile.variable_or_key("ec2_metadata_service_endpoint_mode")?.unwrap_or_default();
        let usual = if mode.eq_ignore_ascii_case("ipv6") {
            "http://[fd00:ec2::254]"
        } else {
            "http://169.254.169.254"
        };
        let endpoint = profile.variable_or_key("ec2_metadata_service_endpoint")?.unwrap_or(usual.into());
        if endpoint.parse::<Uri>().is_err() {
            return Err(Kind::Usage.because(format!("{endpoint:?} is not a metadata service's URL")));
        }
        let seconds = profile.variable_or_key("metadata_service_timeout")?.unwrap_or_default();
        let time_limit = match seconds.parse::<u16>() {
            Ok(seconds) => Duration::from_secs(seconds.into()),
            Err(_) => DEFAULT_TIME_LIMIT,
        };
        Ok(Self { network: network.without_proxy(), endpoint, time_limit })
    }

    /// The region that this machine is in, if it is an EC2 instance. It fails only if the service gives no token.
    pub async fn region(&self) -> Result<Option<String>, Failure> {
        let Some(token) = self.token().await? else { return Ok(None) };
        match self.get("meta-data/placement/region", &token).await {
            Ok(response) if response.status().is_success() => Ok(Some(text_of(&response))),
            _ => Ok(None),
        }
    }

    /// The keys of the instance's role. `in_context` words a failure of a service that is there and may have a role.
    pub async fn keys(&self, in_context: impl Fn(Failure) -> Failure) -> Result<Credentials, Failure> {
        let Some(token) = self.token().await? else { return Err(no_credentials()) };
        let listing = self.get(ROLES, &token).await.map_err(&in_context)?;
        match listing.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND => return Err(no_credentials()),
            status => return Err(in_context(Kind::Credentials.because(format!("it answered {status}")))),
        }
        let answer = self.get(&format!("{ROLES}{}", text_of(&listing)), &token).await.map_err(&in_context)?;
        read_keys(&answer).map(extend_if_expired).map_err(in_context)
    }

    /// Gets the token that other requests need, or `None` if the service is disabled or isn't there.
    async fn token(&self) -> Result<Option<Secret>, Failure> {
        if variable("AWS_EC2_METADATA_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
            return Ok(None);
        }
        let request = Request::put(self.url("api/token"))
            .header("x-aws-ec2-metadata-token-ttl-seconds", TOKEN_SECONDS)
            .header(CONTENT_LENGTH, 0);
        match ask(&self.network, request, self.time_limit).await {
            Ok(response) if response.status().is_success() => return Ok(Some(text_of(&response).into())),
            Ok(response) => debug!("the instance metadata service answered {}", response.status()),
            Err(failure) => debug!("the instance metadata service can't be reached: {failure}"),
        }
        // Only the answer with a token has a limit on its hops, which by default keeps it from containers.
        if !self.answers_without_token().await {
            return Ok(None);
        }
        Err(Kind::Credentials.because("the instance metadata service gives no token for its version 2").hint(
            "in a container, raise the instance's hop limit (HttpPutResponseHopLimit) to 2; \
             version 1 of the service is not used",
        ))
    }

    async fn answers_without_token(&self) -> bool {
        match ask(&self.network, Request::get(self.url("meta-data/")), self.time_limit / 4).await {
            Ok(response) => matches!(response.status(), StatusCode::OK | StatusCode::UNAUTHORIZED),
            Err(_) => false,
        }
    }

    async fn get(&self, path: &str, token: &Secret) -> Result<Response<Bytes>, Failure> {
        let request = Request::get(self.url(path)).header("x-aws-ec2-metadata-token", token.expose());
        ask(&self.network, request, self.time_limit).await
    }

    fn url(&self, path: &str) -> String {
        format!("{}/latest/{path}", self.endpoint.trim_end_matches('/'))
    }
}

fn text_of(response: &Response<Bytes>) -> String {
    String::from_utf8_lossy(response.body()).trim().to_owned()
}

fn extend_if_expired(credentials: Credentials) -> Credentials {
    let now = SystemTime::now();
    if credentials.expiry().is_none_or(|expiry| expiry > now) {
        return credentials;
    }
    debug!("the instance's keys have expired, and are used all the same");
    Credentials::from(&Keys { expiration: Some(now + EXTENSION), ..Keys::from(&credentials) })
}

fn no_credentials() -> Failure {
    Kind::Credentials
        .because("no AWS credentials were found")
        .caused_by(Cause::NoCredentials { profiles: None })
}
