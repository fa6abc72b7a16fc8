//! RDS databases: where they are, and IAM passwords for them.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::api::{ApiRequest, from_xml};
use super::call::{Repeat, without_evicting};
use super::sign::escape;
use super::{Aws, Token};
use crate::aws::net::host_and_port;
use crate::base::failure::{Failure, Kind};

const LIFETIME: Duration = Duration::from_secs(15 * 60);

/// An instance, or a cluster's writer.
#[derive(Debug, Clone)]
pub struct Database {
    pub host: String,
    pub port: u16,
    engine: String,
    pub allows_iam: bool,
}

/// The answer to a `Describe` call that names one instance or cluster.
#[derive(Deserialize)]
struct DescribeAnswer<Endpoint> {
    #[serde(rename = "DescribeDBInstancesResult", alias = "DescribeDBClustersResult")]
    result: DescribeResult<Endpoint>,
}

#[derive(Deserialize)]
struct DescribeResult<Endpoint> {
    #[serde(rename = "DBInstances", alias = "DBClusters")]
    list: Descriptions<Endpoint>,
}

#[derive(Deserialize)]
struct Descriptions<Endpoint> {
    #[serde(rename = "DBInstance", alias = "DBCluster")]
    only: Description<Endpoint>,
}

/// An instance or a cluster. A cluster's `Endpoint` is a host, with the port beside it.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Description<Endpoint> {
    endpoint: Option<Endpoint>,
    port: Option<u16>,
    engine: String,
    #[serde(alias = "DBInstanceStatus")]
    status: String,
    #[serde(default, rename = "IAMDatabaseAuthenticationEnabled")]
    allows_iam: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct InstanceEndpoint {
    address: Option<String>,
    port: Option<u16>,
}

impl Database {
    /// Whether it speaks MySQL's protocol.
    pub fn is_mysql(&self) -> bool {
        matches!(self.engine.as_str(), "mysql" | "mariadb" | "aurora-mysql" | "aurora")
    }
}

/// Whether a host is an endpoint of RDS Proxy, such as `NAME.proxy-ID.REGION.rds.amazonaws.com`.
pub fn is_proxy(host: &str) -> bool {
    let host = host.to_ascii_lowercase();
    host.split_once(".proxy-").is_some_and(|(_, rest)| rest.contains(".rds."))
}

impl Description<InstanceEndpoint> {
    fn into_instance(mut self) -> Result<Database, Failure> {
        match self.endpoint.take() {
            Some(InstanceEndpoint { address, port }) => self.at(address, port),
            None => self.at(None, None),
        }
    }
}

impl Description<String> {
    fn into_cluster(mut self) -> Result<Database, Failure> {
        let host = self.endpoint.take();
        let port = self.port;
        self.at(host, port)
    }
}

impl<Endpoint> Description<Endpoint> {
    fn at(self, host: Option<String>, port: Option<u16>) -> Result<Database, Failure> {
        let Some((host, port)) = host.zip(port) else {
            let why = format!("it has no endpoint, and its status is {}", self.status);
            return Err(Kind::Destination.because(why).hint("try again once it is available"));
        };
        Ok(Database { host, port, engine: self.engine, allows_iam: self.allows_iam })
    }
}

impl Aws {
    /// Finds the instance with this identifier, or else the cluster. Permission to describe its own kind is enough.
    pub async fn find_database(&self, name: &str) -> Result<Database, Failure> {
        let location = self.location()?;
        let found = self.find_instance_or_cluster(name).await;
        found.map_err(|failure| failure.context(format_args!("can't find the database {name} in {location}")))
    }

    async fn find_instance_or_cluster(&self, name: &str) -> Result<Database, Failure> {
        let no_instance = match without_evicting(self.describe_in_rds("DBInstance", name)).await {
            Ok(instance) => return Description::into_instance(instance),
            Err(failure) if matches!(failure.kind, Kind::Destination | Kind::Denied) => failure,
            Err(failure) => return Err(failure),
        };
        match self.describe_in_rds::<String>("DBCluster", name).await {
            Ok(cluster) => cluster.into_cluster(),
            Err(failure) if failure.kind != Kind::Destination => Err(failure),
            Err(_) if no_instance.kind == Kind::Denied => Err(no_instance),
            Err(_) => Err(Kind::Destination
                .because("no instance or cluster has that identifier")
                .hint("check the name, the region and the profile. For an RDS Proxy, give its host instead")),
        }
    }

    async fn describe_in_rds<Endpoint: DeserializeOwned>(
        &self,
        kind: &str,
        name: &str,
    ) -> Result<Description<Endpoint>, Failure> {
        let form = format!("Action=Describe{kind}s&Version=2014-10-31&{kind}Identifier={}", escape(name));
        let action = format!("rds:Describe{kind}s");
        let answer = self.call_api(ApiRequest::query(&action, form), Repeat::Briefly).await?;
        let answer: DescribeAnswer<Endpoint> = from_xml(&format!("Describe{kind}s"), &answer)?;
        Ok(answer.result.list.only)
    }

    /// Signs a password, with no request of its own. `host` and `port` are the database's, never a tunnel's.
    pub async fn rds_token(&self, host: &str, port: u16, user: &str) -> Result<Token, Failure> {
        let signer = self.signer("rds-db").await?;
        // The AWS CLI signs the host in lower case, however it was typed.
        let address = host_and_port(&host.to_ascii_lowercase(), port);
        let url = format!("https://{address}/?Action=connect&DBUser={}", escape(user));
        let secret = signer.presign(&url, &[], LIFETIME)?.expose().trim_start_matches("https://").into();
        Ok(Token { secret, expires_at: signer.expiry(LIFETIME) })
    }
}
