//! The role of the container or the instance that we run on.

use std::time::Duration;

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::client::error::ImdsError;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::imds::region::ImdsRegionProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, imds};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use http::{Request, StatusCode};
use serde_json::Value;
use tokio::time::timeout;

use super::keys::{format_time, parse_time};
use crate::aws::config::Profile;
use crate::aws::net::Network;
use crate::aws::variable;
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind, causes};

/// The instance metadata service, of which only version 2 is used.
pub struct Metadata {
    network: Network,
    endpoint: String,
    /// Off EC2 the service is silent, so this decides how long "no credentials" takes to say.
    time_limit: Duration,
}

/// A connector that respells the expiry in an answer. aws-config takes one form of time, and the programs that stand
/// in for these services write others.
#[derive(Debug)]
struct AnyExpiry(SharedHttpConnector);

pub async fn container_keys(network: &Network) -> Result<Credentials, CredentialsError> {
    EcsCredentialsProvider::builder().configure(&local_config(network)).build().provide_credentials().await
}

impl Metadata {
    pub fn new(network: &Network, profile: &Profile) -> Result<Self, Failure> {
        let setting = |key| profile.variable_or_key(key);
        let is_ipv6 = setting("ec2_metadata_service_endpoint_mode")?
            .is_some_and(|mode| mode.eq_ignore_ascii_case("ipv6"));
        let usual = if is_ipv6 { "http://[fd00:ec2::254]" } else { "http://169.254.169.254" };
        let seconds = setting("metadata_service_timeout")?.and_then(|text| text.parse::<u16>().ok());
        Ok(Self {
            network: network.without_proxy(),
            endpoint: setting("ec2_metadata_service_endpoint")?.unwrap_or(usual.into()),
            time_limit: Duration::from_secs(seconds.unwrap_or(2).into()),
        })
    }

    /// The region that this machine is in, if it is an EC2 instance.
    pub async fn region(&self) -> Result<Option<String>, Failure> {
        let provider = ImdsRegionProvider::builder().imds_client(self.client()?).build();
        Ok(provider.region().await.map(|region| region.to_string()))
    }

    /// The keys of the instance's role. `failed` converts an error from a service that has one.
    pub async fn keys(
        &self,
        failed: impl FnOnce(CredentialsError) -> Failure,
    ) -> Result<Credentials, Failure> {
        let provider = ImdsCredentialsProvider::builder().imds_client(self.client()?).build();
        let error = match provider.provide_credentials().await {
            Ok(keys) => return Ok(keys),
            Err(error) => error,
        };
        match self.explain_missing_token().await {
            Some(failure) => Err(failure),
            None if has_no_instance_role(&error) => Err(Kind::Credentials
                .because("no AWS credentials were found")
                .caused_by(Cause::NoCredentials { profiles: None })),
            None => Err(failed(error)),
        }
    }

    /// The error for a service that answers a plain request, but not one for version 2's token. That answer alone has
    /// a limit on its hops, which by default keeps it from containers.
    pub async fn explain_missing_token(&self) -> Option<Failure> {
        if variable("AWS_EC2_METADATA_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
            return None;
        }
        let url = |path| format!("{}/latest/{path}", self.endpoint.trim_end_matches('/'));
        let token = Request::put(url("api/token")).header("x-aws-ec2-metadata-token-ttl-seconds", 1);
        let is_there = matches!(
            self.status(Request::get(url("meta-data/"))).await?,
            StatusCode::OK | StatusCode::UNAUTHORIZED
        );
        (is_there && self.status(token).await != Some(StatusCode::OK)).then(|| {
            Kind::Credentials.because("the instance metadata service gives no token for its version 2").hint(
                "in a container, raise the instance's hop limit (HttpPutResponseHopLimit) to 2; \
                 version 1 of the service is not used",
            )
        })
    }

    async fn status(&self, request: http::request::Builder) -> Option<StatusCode> {
        let response = timeout(self.time_limit / 4, self.network.fetch(request.body("".into()).ok()?)).await;
        Some(response.ok()?.ok()?.status())
    }

    /// A client with an explicit endpoint. Without one it would parse the files again, strictly.
    fn client(&self) -> Result<imds::Client, Failure> {
        let Self { network, endpoint, time_limit } = self;
        let builder = imds::Client::builder().configure(&local_config(network)).max_attempts(1);
        let builder =
            builder.operation_timeout(*time_limit).operation_attempt_timeout(*time_limit).endpoint(endpoint);
        Ok(builder
            .map_err(|_| Kind::Usage.because(format!("{endpoint:?} is not a metadata service's URL")))?
            .build())
    }
}

/// Whether this is an instance with no role, or no instance: off EC2 the metadata service refuses or is silent.
fn has_no_instance_role(error: &CredentialsError) -> bool {
    let is_unanswered = |error: &ImdsError| !matches!(error, ImdsError::ErrorResponse(_));
    matches!(error, CredentialsError::CredentialsNotLoaded(_))
        || causes(error).filter_map(|cause| cause.downcast_ref()).any(is_unanswered)
}

fn local_config(network: &Network) -> ProviderConfig {
    let network = network.without_proxy();
    let client = http_client_fn(move |settings, components| {
        SharedHttpConnector::new(AnyExpiry(network.http_connector(settings, components)))
    });
    ProviderConfig::without_region()
        .with_http_client(client)
        .with_behavior_version(Some(BehaviorVersion::latest()))
}

impl HttpConnector for AnyExpiry {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let respell = |body: &[u8]| {
            let mut keys: Value = serde_json::from_slice(body).ok()?;
            keys["Expiration"] = format_time(parse_time(keys.get("Expiration")?.as_str()?)?).into();
            Some(keys.to_string())
        };
        let response = self.0.call(request);
        HttpConnectorFuture::new(async move {
            let mut response = response.await?;
            if let Some(body) = response.body().bytes().and_then(respell) {
                response.headers_mut().remove("content-length");
                *response.body_mut() = body.into();
            }
            Ok(response)
        })
    }
}
