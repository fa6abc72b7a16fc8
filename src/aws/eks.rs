//! EKS clusters, and their tokens: a presigned `GetCallerIdentity`, which the cluster sends to STS to learn who we are.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::Value;

use super::api::Call;
use super::sign::{Signer, escape};
use super::{Aws, Token};
use crate::failure::{Failure, Kind};

/// The session name that the AWS CLI gives a role assumed for a token. Trust policies can depend on it.
pub const ROLE_SESSION_NAME: &str = "EKSGetTokenAuth";

/// EKS ignores the URL's own lifetime and accepts a token for 15 minutes. We claim one less, for clock skew.
const LIFETIME: Duration = Duration::from_secs(14 * 60);
const URL_LIFETIME: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Cluster {
    pub arn: String,
    pub id: Option<String>,
    pub status: String,
    pub endpoint: Option<String>,
    /// PEM, in base64.
    pub certificate_authority: Option<String>,
    /// Whether it is the kind of cluster on an Outpost whose tokens name its id.
    pub is_on_outpost: bool,
}

impl Aws {
    /// `cluster` is a [name](crate::parse::word), or the id of a local cluster on an Outpost. This makes no request of its own.
    pub async fn eks_token(&self, cluster: &str) -> Result<Token, Failure> {
        // Endpoint overrides don't apply: the cluster makes this request, and only to a public host.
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
        Ok(Token::new(
            format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(url.expose())).into(),
            now + LIFETIME,
            &credentials,
        ))
    }

    pub async fn describe_cluster(&self, name: &str) -> Result<Cluster, Failure> {
        let (path, region) = (&format!("/clusters/{}", escape(name)), self.region()?);
        let endpoint = self.inner.settings.endpoint_url.as_deref();
        let failed =
            |failure: Failure| failure.context(format_args!("can't describe the cluster {name} in {region}"));
        let call = Call { action: "eks:DescribeCluster", endpoint, path, headers: &[], body: None };
        let answer: Value =
            serde_json::from_slice(&self.call(call).await.map_err(failed)?).unwrap_or_default();

        let text = |path| answer["cluster"].pointer(path).and_then(Value::as_str).map(str::to_owned);
        let outpost = &answer["cluster"]["outpostConfig"];
        Ok(Cluster {
            arn: text("/arn").ok_or_else(|| failed(Kind::Other.because("the answer names no cluster")))?,
            id: text("/id"),
            status: text("/status").unwrap_or_default(),
            endpoint: text("/endpoint"),
            certificate_authority: text("/certificateAuthority/data"),
            is_on_outpost: outpost.is_object() && outpost.get("etcdInstanceType").is_none(),
        })
    }
}
