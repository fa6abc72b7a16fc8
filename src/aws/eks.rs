//! Tokens for EKS: a presigned `GetCallerIdentity`, which the cluster sends to STS to learn who we are.

use std::time::{Duration, SystemTime};

use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::Aws;
use super::sign::Signer;
use crate::failure::{Failure, Kind, root_cause};

/// The session name that the AWS CLI gives a role assumed for a token. Trust policies can depend on it.
pub const ROLE_SESSION_NAME: &str = "EKSGetTokenAuth";

/// EKS ignores the URL's own lifetime and accepts a token for 15 minutes. We claim one less, for clock skew.
const LIFETIME: Duration = Duration::from_secs(14 * 60);
const URL_LIFETIME: Duration = Duration::from_secs(60);

pub struct Token {
    pub secret: String,
    pub expires_at: SystemTime,
}

impl Aws {
    /// `cluster` is a [name](crate::parse::word), or the id of a local cluster on an Outpost. This makes no request of its own.
    pub async fn eks_token(&self, cluster: &str) -> Result<Token, Failure> {
        let (endpoint, region) = match self.region() {
            Ok("aws-global") | Err(_) => ("https://sts.amazonaws.com".to_owned(), "us-east-1"),
            Ok(region) => (self.public_sts_endpoint(region).await?, region),
        };
        let credentials = self.credentials().await?;
        let now = SystemTime::now();
        let url = Signer { credentials: &credentials, region, service: "sts", time: now }.presign(
            &format!("{endpoint}/?Action=GetCallerIdentity&Version=2011-06-15"),
            &[("x-k8s-aws-id", cluster)],
            URL_LIFETIME,
        )?;
        Ok(Token {
            secret: format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(url)),
            expires_at: credentials.expiry().into_iter().fold(now + LIFETIME, SystemTime::min),
        })
    }

    /// Endpoint overrides don't apply: the cluster makes this request, and only to a public host.
    async fn public_sts_endpoint(&self, region: &str) -> Result<String, Failure> {
        let unknown =
            |why: String| Kind::Usage.because(format!("there is no STS endpoint for {region}: {why}"));
        let parameters = Params::builder()
            .region(region)
            .use_fips(self.config.use_fips().unwrap_or_default())
            .use_dual_stack(self.config.use_dual_stack().unwrap_or_default())
            .build()
            .map_err(|error| unknown(error.to_string()))?;
        let endpoint =
            DefaultResolver::new().resolve_endpoint(&parameters).await.map(|it| it.url().to_owned());
        endpoint.map_err(|error| unknown(root_cause(&*error)))
    }
}
