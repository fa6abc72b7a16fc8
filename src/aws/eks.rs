//! EKS clusters, and their tokens: a presigned `GetCallerIdentity`, which the cluster sends to STS to learn who we are.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::Deserialize;

use super::api::ApiRequest;
use super::call::Repeat;
use super::endpoints::public_endpoint;
use super::sign::{Signer, escape};
use super::{Aws, Token};
use crate::base::failure::{Failure, Kind};

/// The session name that the AWS CLI gives a role assumed for a token. Trust policies can depend on it.
pub const ROLE_SESSION_NAME: &str = "EKSGetTokenAuth";

/// A token's stated lifetime. EKS ignores the URL's and allows 15 minutes, and we take one off for clock skew.
const LIFETIME: Duration = Duration::from_secs(14 * 60);
const URL_LIFETIME: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct DescribeCluster {
    cluster: Cluster,
}

/// A cluster, as `DescribeCluster` gives it.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cluster {
    pub arn: String,
    pub id: Option<String>,
    #[serde(default)]
    pub status: String,
    pub endpoint: Option<String>,
    certificate_authority: Option<Certificate>,
    outpost_config: Option<OutpostConfig>,
    resources_vpc_config: Option<VpcConfig>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct VpcConfig {
    endpoint_public_access: Option<bool>,
}

#[derive(Debug, Deserialize)]
struct Certificate {
    data: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct OutpostConfig {
    etcd_instance_type: Option<String>,
}

impl Cluster {
    /// The certificate of its authority, as PEM in base64.
    pub fn certificate_authority(&self) -> Option<&str> {
        self.certificate_authority.as_ref()?.data.as_deref()
    }

    /// Whether its API server can be reached only from its VPC's network.
    pub fn is_private(&self) -> bool {
        self.resources_vpc_config.as_ref().is_some_and(|vpc| vpc.endpoint_public_access == Some(false))
    }

    /// Whether it is the kind of cluster on an Outpost whose tokens name its id.
    pub fn is_on_outpost(&self) -> bool {
        self.outpost_config.as_ref().is_some_and(|outpost| outpost.etcd_instance_type.is_none())
    }
}

impl Aws {
    /// Signs a token, with no request of its own. `cluster` is a [name](crate::base::parse::word), or an Outpost
    /// cluster's id.
    pub async fn eks_token(&self, cluster: &str) -> Result<Token, Failure> {
        // Endpoint overrides don't apply: the cluster makes this request, and only to a public host.
        let (endpoint, region) = match self.region_of("sts") {
            Ok("aws-global") | Err(_) => ("https://sts.amazonaws.com".to_owned(), "us-east-1"),
            Ok(region) => (public_endpoint(&self.inner.config, "sts", region).await?, region),
        };
        let signer = Signer::new(self.checked_credentials().await?, region, "sts");
        let url = format!("{endpoint}/?Action=GetCallerIdentity&Version=2011-06-15");
        let url = signer.presign(&url, &[("x-k8s-aws-id", cluster)], URL_LIFETIME)?;
        let secret = format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(url.expose())).into();
        Ok(Token { secret, expires_at: signer.expiry(LIFETIME) })
    }

    pub async fn describe_cluster(&self, name: &str) -> Result<Cluster, Failure> {
        let region = self.region()?;
        let path = format!("/clusters/{}", escape(name));
        let endpoint = self.inner.settings.endpoint_url.as_deref();
        let failed =
            |failure: Failure| failure.context(format_args!("can't describe the cluster {name} in {region}"));
        let request = ApiRequest::get("eks:DescribeCluster", endpoint, &path);
        let answer = self.call_api(request, Repeat::Briefly).await.map_err(failed)?;
        match serde_json::from_slice(&answer) {
            Ok(DescribeCluster { cluster }) => Ok(cluster),
            Err(_) => Err(failed(Kind::Other.because("the answer names no cluster"))),
        }
    }
}
